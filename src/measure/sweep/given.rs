//! Makes the results that a command gave into tests of its sweep.

use super::axes::labelled;
use crate::measure::command::Placeholders;
use crate::model::parameters::{label, typed};
use crate::model::{Derived, PerfResult};

/// `own` is the command's own result, whose measurement has ended.
pub(super) fn adopt(
    results: &mut [PerfResult],
    own: &PerfResult,
    values: &Placeholders,
    derived: &[Derived],
) {
    let is_only = results.len() == 1;
    for result in results {
        add_values(result, values);
        result.command_str = result.command_str.take().or_else(|| own.command_str.clone());
        result.start_time = result.start_time.or(own.start_time);
        result.end_time = result.end_time.or(own.end_time);
        result.host_usage = result.host_usage.take().or_else(|| own.host_usage.clone());
        // What the GPUs did for several tests is no figure of any one.
        if is_only && result.gpu_usage.is_empty() {
            result.gpu_usage.clone_from(&own.gpu_usage);
        }
        if result.is_valid() {
            result.derive(derived);
        }
    }
}

/// A value of the sweep takes the place of the parameter of its name, or else joins the others.
fn add_values(result: &mut PerfResult, values: &Placeholders) {
    let old_label = label(&result.parameters).map(|label| format!("[{label}]"));
    let kind =
        old_label.and_then(|label| result.perf_case_name.strip_suffix(&label).map(str::to_owned));
    result.parameters.extend(values.0.iter().map(|(name, value)| (name.clone(), typed(value))));
    result.perf_case_name = match kind {
        Some(kind) => format!("{kind}[{}]", label(&result.parameters).unwrap_or_default()),
        None => labelled(result.perf_case_name.clone(), values.0.iter()),
    };
}
