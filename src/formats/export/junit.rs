//! JUnit XML: a suite for each run, with metrics as properties and regressions as failures.

use std::collections::HashMap;

use crate::formats::rabbit::cell_text;
use crate::model::{Number, Outcome, PerfResult, Run};
use crate::support::escaped;

fn attribute(name: &str, value: &str) -> String {
    let value = escaped(value).replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;");
    format!(r#" {name}="{value}""#)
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
    let (class, name) = (attribute("classname", class), attribute("name", name));
    let call_time = result.perf_time.map(|time| time.as_f64() / 1e3);
    let seconds = result.total_time.map(Number::as_f64).or(call_time).filter(|it| it.is_finite());
    let time = seconds.map_or(String::new(), |seconds| attribute("time", &format!("{seconds:.3}")));
    let mut properties = String::new();
    for metric in result.figures().filter(|_| with_properties) {
        let mut add = |suffix: &str, value: &str| {
            let name = attribute("name", &format!("{}{suffix}", metric.name));
            properties += &format!("        <property{name}{}/>\n", attribute("value", value));
        };
        add("", &cell_text(&metric.value.into()));
        metric.unit.iter().for_each(|unit| add(".unit", unit));
        metric.better.iter().for_each(|better| add(".better", better.as_str()));
    }
    let mut text = format!("    <testcase{class}{name}{time}>\n");
    if !properties.is_empty() {
        text += &format!("      <properties>\n{properties}      </properties>\n");
    }
    if let Some((element, message)) = ending {
        text += &format!("      <{element}{}/>\n", attribute("message", message));
    }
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
        let host = run.sessions.first().and_then(|session| session.hostname.as_ref());
        let host = host.map_or(String::new(), |host| attribute("hostname", host));
        let (tests, failures, skipped) = (endings.len(), count("failure"), count("skipped"));
        let counts =
            format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}""#);
        text += &format!("  <testsuite{}{host} {counts}>\n", attribute("name", &run.run_id));
        for (result, ending) in results().zip(&endings) {
            text += &case(result, ending.as_ref(), with_properties);
        }
        text += "  </testsuite>\n";
    }
    text + "</testsuites>\n"
}
