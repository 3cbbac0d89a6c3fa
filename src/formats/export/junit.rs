//! JUnit XML: a suite for each run, with metrics as properties and regressions as failures.

use std::collections::{HashMap, HashSet};

use super::{Named, named};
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
    regressions: Option<&Vec<(String, String)>>,
) -> Option<(&'static str, String)> {
    let reason = |default: &str| result.reason.clone().unwrap_or(default.to_owned());
    match result.outcome {
        Some(outcome @ (Outcome::Skipped | Outcome::ExpectedFailure | Outcome::Running)) => {
            Some(("skipped", reason(outcome.as_str())))
        }
        _ if !result.is_valid() => {
            Some(("failure", reason(result.state.map_or("failed", |state| state.as_str()))))
        }
        _ => {
            // Another harness may report other metrics of the same test.
            let own = HashSet::<_>::from_iter(result.figures().map(|metric| metric.identity()));
            // A tail such as `latency_p99` belongs to the result that has `latency`.
            let is_own = |name: &str| {
                own.contains(name)
                    || name.rsplit_once('_').is_some_and(|(start, _)| own.contains(start))
            };
            let lines = regressions?.iter().filter(|(name, _)| is_own(&name.to_lowercase()));
            let lines = Vec::from_iter(lines.map(|(_, line)| line.as_str()));
            (!lines.is_empty()).then(|| ("failure", lines.join("\n")))
        }
    }
}

fn case(test: &Named, ending: Option<&(&str, String)>, with_properties: bool) -> String {
    let Named { name: whole, result, .. } = test;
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
        metric.stated_direction().iter().for_each(|better| add(".better", better.as_str()));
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

/// A test's name, rank and kind of GPU.
type TestKey = (String, Option<u32>, Option<String>);

/// What a gate objects to.
#[derive(Default)]
pub(crate) struct Regressions {
    /// For each test, each metric that fails and a line about it.
    pub(crate) of_tests: HashMap<TestKey, Vec<(String, String)>>,
    /// What fails the gate and belongs to no test.
    pub(crate) obstacle: Option<String>,
}

/// A suite with one case that fails, since a reader of JUnit sees nothing but cases.
fn suite_of_gate(obstacle: &str) -> String {
    let start = r#"<testsuite name="perfscribe" tests="1" failures="1" errors="0" skipped="0">"#;
    let case = r#"<testcase classname="perfscribe" name="gate">"#;
    let message = attribute("message", obstacle);
    format!("  {start}\n    {case}\n      <failure{message}/>\n    </testcase>\n  </testsuite>\n")
}

pub(crate) fn junit(
    runs: &[Run],
    regressions: &Regressions,
    with_properties: bool,
    warnings: &mut Vec<String>,
) -> String {
    let mut text =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perfscribe\">\n".to_owned();
    let all = named(runs, |result| result.perf_case_name.clone(), warnings);
    for cases in all.chunk_by(|left, right| std::ptr::eq(left.run, right.run)) {
        let run = cases[0].run;
        let endings = Vec::from_iter(cases.iter().map(|Named { result, .. }| {
            let on =
                |gpu| regressions.of_tests.get(&(result.perf_case_name.clone(), result.rank, gpu));
            ending(result, on(result.device_subtype.clone()).or_else(|| on(None)))
        }));
        let count =
            |kind: &str| endings.iter().flatten().filter(|(element, _)| *element == kind).count();
        let host = run.sessions.first().and_then(|session| session.hostname.as_ref());
        let host = host.map_or(String::new(), |host| attribute("hostname", host));
        let (tests, failures, skipped) = (endings.len(), count("failure"), count("skipped"));
        let counts =
            format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}""#);
        text += &format!("  <testsuite{}{host} {counts}>\n", attribute("name", &run.run_id));
        for (test, ending) in cases.iter().zip(&endings) {
            text += &case(test, ending.as_ref(), with_properties);
        }
        text += "  </testsuite>\n";
    }
    text.extend(regressions.obstacle.as_deref().map(suite_of_gate));
    text + "</testsuites>\n"
}
