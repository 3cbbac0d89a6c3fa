//! The results that the commands of a sweep gave, as one table.

use crate::model::load::{latency_of, throughput_of};
use crate::model::{Metric, PerfResult};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::quantity;

/// A line for each result with its main figures, or nothing without a result.
pub(super) fn given_results<'a>(results: impl Iterator<Item = &'a PerfResult>) -> String {
    let mut results = results.peekable();
    let Some(first) = results.peek() else { return String::new() };
    let throughput = throughput_of(&first.metrics).map_or("throughput", |metric| &metric.name);
    let time = latency_of(&first.metrics).map_or("time", |metric| &metric.name);
    let mut table =
        Table::new(&[("test", Left), (throughput, Right), (time, Right), ("notes", Left)]);
    for result in results {
        let shown = |metric: Option<&Metric>| {
            let metric = metric.filter(|_| result.is_valid())?;
            Some(quantity(metric.value.as_f64(), metric.unit.as_deref().unwrap_or_default()))
        };
        let reason = result.reason.as_deref().and_then(|reason| reason.lines().next());
        let state = result.state_word().unwrap_or_default();
        let cells = [
            Some(result.perf_case_name.clone()),
            shown(throughput_of(&result.metrics)),
            shown(latency_of(&result.metrics)),
            reason.map(|reason| format!("{state}: {reason}")),
        ];
        table.add(cells.map(Option::unwrap_or_default));
    }
    format!("\n{}", table.render(2))
}
