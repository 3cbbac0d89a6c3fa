//! The 19 columns of `perf_script_test_results`: one row for each metric.

use super::layout::{Layout, Row, time_as_text};
use super::python;
use crate::model::{Metric, Number, PerfResult, State, TestName, Value};

pub(super) const COLUMNS: [&str; 19] = [
    "network_name",
    "network_hash",
    "sm_clk",
    "mem_clk",
    "gpu_idx",
    "device_subtype",
    "hostname",
    "perf_case_name",
    "test_name",
    "original_test_name",
    "perf_metric",
    "total_time__sec",
    "start_timestamp",
    "end_timestamp",
    "state",
    "command",
    "threshold",
    "absolute_threshold",
    "metric_type",
];
/// How many of the columns are `test_description` in YAML.
pub(super) const DESCRIPTION_COLUMNS: usize = 7;
const RANK_MARK: &str = "@rank";

/// A baseline joins on the name, so only one rank's row may have the plain one.
pub(crate) fn rank_suffix(result: &PerfResult) -> String {
    result.rank.filter(|rank| *rank > 0).map_or(String::new(), |rank| format!("{RANK_MARK}{rank}"))
}

/// A metric's row and the key of its YAML entry.
pub(super) fn metric_row(
    result: &PerfResult,
    metric: &Metric,
    layout: &Layout,
) -> (String, Row<'static>) {
    let name @ TestName { path, function, label } = TestName::parse(&result.perf_case_name);
    let rank = rank_suffix(result);
    let test_name = [function, "_metric_", &metric.identity(), label, &rank].concat();
    let prefix = layout.test_prefix.as_deref().map(|prefix| prefix.trim_end_matches('/'));
    let prefix = prefix.filter(|text| !text.is_empty());
    let prefix = prefix.map_or(String::new(), |prefix| format!("{prefix}/"));
    let values: [Value; 19] = [
        result.network_name.as_deref().or(name.parameters()).into(),
        test_name.as_str().into(),
        result.sm_clk.into(),
        result.mem_clk.into(),
        gpu_list(&result.gpu_idx),
        result.device_subtype.as_deref().into(),
        result.hostname.as_deref().into(),
        [&prefix, path, &test_name].concat().into(),
        test_name.as_str().into(),
        result.perf_case_name.as_str().into(),
        metric.value.into(),
        result.total_time.into(),
        time_as_text(result.start_time.into()),
        time_as_text(result.end_time.into()),
        State::Valid.as_str().into(),
        layout.command(result),
        metric.signed_threshold().into(),
        metric.absolute_threshold.unwrap_or(Number::Int(0)).into(),
        metric.name.as_str().into(),
    ];
    (test_name, COLUMNS.into_iter().zip(values).collect())
}

/// The name of a metric's row, without a prefix.
#[cfg(feature = "read")]
pub(crate) fn row_name(result: &PerfResult, metric: &Metric) -> String {
    let TestName { path, .. } = TestName::parse(&result.perf_case_name);
    format!("{path}{}", metric_row(result, metric, Layout::standard()).0)
}

/// Undoes [`row_name`]: the test's name, the metric's in lower case, and the rank.
#[cfg(feature = "read")]
pub(crate) fn test_of_row<'a>(
    row: &'a str,
    metric_type: &str,
) -> (String, Option<&'a str>, Option<u32>) {
    let ranked =
        row.rsplit_once(RANK_MARK).and_then(|(row, rank)| Some((row, Some(rank.parse().ok()?))));
    let (row, rank) = ranked.unwrap_or((row, None));
    let TestName { path, function, label } = TestName::parse(row);
    // The function's own name may hold `_metric_` too, and so may the metric's.
    let known = format!("_metric_{}", metric_type.to_lowercase());
    let at = function.strip_suffix(&known).map(str::len).or(function.rfind("_metric_"));
    let metric = at.map(|at| &function[at + "_metric_".len()..]);
    (format!("{path}{}{label}", &function[..at.unwrap_or(function.len())]), metric, rank)
}

/// This file always has the indices as text, such as `0,1`.
fn gpu_list(indices: &Value) -> Value {
    let indices = match indices {
        Value::Null => return Value::Null,
        Value::List(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    indices.iter().map(python::cell_text).collect::<Vec<_>>().join(",").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_metric_goes_between_function_and_label() {
        for (name, prefix, row_name) in [
            ("p/t.py::test[a:1,2]", Some("Stage-1"), "Stage-1/p/t.py::test_metric_ttft[a:1,2]"),
            ("t.py::Suite::test[a::b[0]]", None, "t.py::Suite::test_metric_ttft[a::b[0]]"),
            ("run[2]/t.py::test[a]", Some("s/"), "s/run[2]/t.py::test_metric_ttft[a]"),
            ("sort", None, "sort_metric_ttft"),
        ] {
            let layout = Layout { test_prefix: prefix.map(str::to_owned), ..Layout::default() };
            let (_, row) = metric_row(&PerfResult::new(name), &Metric::new("TTFT", 1), &layout);
            assert_eq!(row[7], ("perf_case_name", row_name.into()));
        }
    }
}
