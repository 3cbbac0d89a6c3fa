//! JUnit XML: a suite for each run, with metrics as properties and regressions as failures.

use std::collections::HashMap;

use crate::formats::rabbit::cell_text;
use crate::model::{Outcome, PerfResult, Run};
use crate::support::escaped;

fn attribute(name: &str, value: &str) -> String {
    format!(
        r#" {name}="{}""#,
        escaped(value).replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;")
    )
}

/// The element that says why a test did not pass, and its message.
fn ending(
    result: &PerfResult,
    regressions: Option<&Vec<String>>,
) -> Option<(&'static str, String)> {
    let reason = |default: &str| result.reason.clone().unwrap_or(default.to_owned());
    match result.outcome {
        Some(outcome @ (Outcome::Skipped | Outcome::ExpectedFailure | Outcome::Running)) => {
            Some(("skipped", reason(outcome.as_str())))
        }
        _ if !result.is_valid() => {
            Some(("failure", reason(result.state.map_or("failed", |state| state.as_str()))))
        }
        _ => regressions.map(|lines| ("failure", lines.join("\n"))),
    }
}

fn case(result: &PerfResult, ending: Option<&(&str, String)>, with_properties: bool) -> String {
    let whole = &result.perf_case_name;
    let (class, name) = whole[..whole.find('[').unwrap_or(whole.len())]
        .rfind("::")
        .map_or(("", &**whole), |at| (&whole[..at], &whole[at + 2..]));
    let seconds = result
        .total_time
        .map(|time| time.as_f64())
        .or(result.perf_time.map(|time| time.as_f64() / 1e3));
    let time = seconds
        .filter(|seconds| seconds.is_finite())
        .map_or(String::new(), |seconds| attribute("time", &format!("{seconds:.3}")));
    let mut text = format!(
        "    <testcase{}{}{time}>\n",
        attribute("classname", class),
        attribute("name", name)
    );
    let mut properties = String::new();
    for metric in result.figures().filter(|_| with_properties) {
        let fields = [
            ("", Some(cell_text(&metric.value.into()))),
            (".unit", metric.unit.clone()),
            (".better", metric.better.map(|better| better.as_str().to_owned())),
        ];
        for (suffix, value) in
            fields.into_iter().filter_map(|(suffix, value)| Some((suffix, value?)))
        {
            properties += &format!(
                "        <property{}{}/>\n",
                attribute("name", &format!("{}{suffix}", metric.name)),
                attribute("value", &value)
            );
        }
    }
    text.extend(
        (!properties.is_empty())
            .then(|| format!("      <properties>\n{properties}      </properties>\n")),
    );
    text.extend(ending.map(|(element, message)| {
        format!("      <{element}{}/>\n", attribute("message", message))
    }));
    text + "    </testcase>\n"
}

/// For each test's name and rank, a line for each metric that regressed.
pub(crate) type Regressions = HashMap<(String, Option<u32>), Vec<String>>;

pub(crate) fn junit(runs: &[Run], regressions: &Regressions, with_properties: bool) -> String {
    let mut text =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perfscribe\">\n".to_owned();
    for run in runs {
        let results = || run.results.iter().map(|test| &test.result);
        let endings = Vec::from_iter(results().map(|result| {
            ending(result, regressions.get(&(result.perf_case_name.clone(), result.rank)))
        }));
        let count =
            |kind: &str| endings.iter().flatten().filter(|(element, _)| *element == kind).count();
        let host = run
            .sessions
            .first()
            .and_then(|session| session.hostname.as_ref())
            .map_or(String::new(), |host| attribute("hostname", host));
        let counts = format!(
            r#"tests="{}" failures="{}" errors="0" skipped="{}""#,
            endings.len(),
            count("failure"),
            count("skipped")
        );
        text += &format!("  <testsuite{}{host} {counts}>\n", attribute("name", &run.run_id));
        text.extend(
            results()
                .zip(&endings)
                .map(|(result, ending)| case(result, ending.as_ref(), with_properties)),
        );
        text += "  </testsuite>\n";
    }
    text + "</testsuites>\n"
}
