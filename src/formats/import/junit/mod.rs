//! JUnit XML.

mod document;

use std::collections::{HashMap, HashSet};

use self::document::{Case, Document, Suite};
use super::pytest::{rerun_warning, without_group};
use super::{CapturedOutput, Imported, about};
use crate::formats::names::label_repeats;
use crate::formats::text_input::{TextFile, number_readings};
use crate::formats::timings::in_seconds;
use crate::model::{Metric, Number, Outcome, PerfResult};
use crate::support::Result;

/// How many suites, from the innermost, may go into a test's name.
const DEEPEST: usize = 8;

pub(super) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Imported> {
    let Document { session, suites, mut cases, .. } = Document::read(file, warnings)?;
    let mut own = Vec::new();
    let times = cases.iter().map(|case| &case.time).chain(suites.iter().map(|suite| &suite.time));
    let marks = DecimalMarks::of(times.flatten(), &mut own);
    own.extend(rerun_warning(remove_failed_attempts(&mut cases, &suites)));

    let mut names = Vec::from_iter(cases.iter().map(|case| name(case, &suites[case.suite])));
    label_repeats(names.iter_mut().zip(cases.iter().map(|case| suite_path(case.suite, &suites))));
    let source = |case: &Case| case.file.clone().or(suites[case.suite].file.clone());
    label_repeats(names.iter_mut().zip(cases.iter().map(source)));
    let result = |(case, name): (Case, String)| {
        (result(name, &case, &suites[case.suite], marks), CapturedOutput(case.output))
    };
    let results = cases.into_iter().zip(names).map(result).collect();
    warnings.extend(about(&file.path, own));
    Ok(Imported { results, ..Imported::of("junit", session, []) })
}

/// Which decimal marks a file's times show. Java's tools write numbers in the machine's locale.
#[derive(Clone, Copy)]
struct DecimalMarks {
    point: bool,
    comma: bool,
}

impl DecimalMarks {
    fn of<'a>(times: impl Iterator<Item = &'a String>, warnings: &mut Vec<String>) -> Self {
        let (mut marks, mut unclear) = (Self { point: false, comma: false }, None);
        for time in times {
            match number_readings(time) {
                [Some(_), None] => marks.point = true,
                [None, Some(_)] => marks.comma = true,
                [Some(_), Some(_)] if time.contains(',') => unclear = unclear.or(Some(time)),
                _ => {}
            }
        }
        warnings.extend(unclear.filter(|_| marks.point == marks.comma).map(|time| {
            format!(
                "its other times do not show whether the comma in {time:?} is a decimal mark; it \
                 is read as one. Run the tests in an English locale to be sure"
            )
        }));
        marks
    }

    fn read(self, text: &str) -> Option<f64> {
        let [point, comma] = number_readings(text).map(|reading| reading?.as_f64());
        let is_comma = if self.point == self.comma { text.contains(',') } else { self.comma };
        if is_comma { comma.or(point) } else { point.or(comma) }
    }
}

/// Removes the attempts that pytest-rerunfailures repeated, and returns their tests' names.
///
/// Such an attempt looks like a pass. Only the suite's count of tests leaves it out.
fn remove_failed_attempts(cases: &mut Vec<Case>, suites: &[Suite]) -> Vec<String> {
    let (mut counted, mut distinct) = (vec![0; suites.len()], vec![0; suites.len()]);
    let (mut latest, mut pairs) = (HashMap::new(), Vec::new());
    for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.name.is_some()) {
        // pytest counts a pass with an error in its teardown twice.
        counted[case.suite] += 1 + usize::from(case.failed_on_teardown());
        match latest.insert((case.suite, &case.class, &case.name), index) {
            Some(earlier) => pairs.push([earlier, index]),
            None => distinct[case.suite] += 1,
        }
    }
    pairs.retain(|[earlier, later]| {
        let Case { suite, outcome, .. } = cases[*earlier];
        match suites[suite].tests {
            _ if outcome.is_none() && cases[*later].failed_on_teardown() => true,
            // Subtests add to the count, and then only a case without a verdict can be an attempt.
            Some(tests) if suites[suite].is_pytest => {
                counted[suite] > tests || (counted[suite] < tests && outcome.is_none())
            }
            // An older pytest whose suite was renamed.
            tests => tests == Some(distinct[suite]) && outcome.is_none(),
        }
    });
    // Each attempt lists the properties of those before it again.
    for &[earlier, later] in pairs.iter().rev() {
        let Ok([earlier, later]) = cases.get_disjoint_mut([earlier, later]) else { continue };
        for (name, old) in &earlier.properties {
            let values = later.properties.get_mut(name);
            if let Some(values) = values.filter(|it| it.len() > old.len() && it.starts_with(old)) {
                values.drain(..old.len());
            }
        }
    }
    let names = pairs.iter().map(|[_, later]| name(&cases[*later], &suites[cases[*later].suite]));
    let (names, removed) = (names.collect(), HashSet::<_>::from_iter(pairs.iter().map(|it| it[0])));
    let mut indices = 0..;
    cases.retain(|_| indices.next().is_some_and(|index| !removed.contains(&index)));
    names
}

/// pytest's dotted `classname` as the start of a node id, taking capitalised parts for classes.
fn node_id_start(classname: &str) -> String {
    let parts = Vec::from_iter(classname.split('.'));
    let module = parts.iter().rposition(|part| !part.starts_with(char::is_uppercase));
    let (path, classes) = parts.split_at(module.map_or(0, |at| at + 1));
    let file = (!path.is_empty()).then(|| format!("{}.py", path.join("/")));
    Vec::from_iter(file.as_deref().into_iter().chain(classes.iter().copied())).join("::")
}

fn is_interruption(case: &Case, suite: &Suite) -> bool {
    suite.is_pytest && case.name.is_none()
}

/// A case that has neither class nor name goes by its suite.
fn name(case: &Case, suite: &Suite) -> String {
    let is_dotted = suite.name.as_deref() == Some("pytest");
    let class =
        case.class.as_ref().map(|it| if is_dotted { node_id_start(it) } else { it.clone() });
    let own = case.name.as_deref().filter(|name| !name.is_empty());
    let own = own.map(|it| if suite.is_pytest { without_group(it) } else { it });
    match Vec::from_iter(class.as_deref().into_iter().chain(own)).join("::") {
        name if !name.is_empty() || is_interruption(case, suite) => name,
        _ => suite.name.clone().unwrap_or("unnamed".to_owned()),
    }
}

fn suite_path(index: usize, suites: &[Suite]) -> Option<String> {
    let outwards = std::iter::successors(Some(index), |index| suites[*index].parent).take(DEEPEST);
    let mut names = Vec::from_iter(outwards.filter_map(|index| suites[index].name.as_deref()));
    names.reverse();
    Some(names.join("/")).filter(|path| !path.is_empty())
}

fn result(name: String, case: &Case, suite: &Suite, marks: DecimalMarks) -> PerfResult {
    let mut result = PerfResult { hostname: suite.hostname.clone(), ..PerfResult::new(name) };
    let about = |name: &str, what: &str| case.properties.get(&format!("{name}.{what}"))?.last();
    let number = |text: &String| {
        text.trim().parse().ok().or_else(|| marks.read(text).filter(|_| marks.comma))
    };
    for (name, values) in &case.properties {
        // Only numbers are kept, but a message or a log may repeat any property.
        crate::secrets::known().learn_from_variables(values.iter().map(|value| (name, value)));
        let numbers = Vec::from_iter(values.iter().filter_map(number).map(Number::Float));
        let Some(last) = numbers.last() else { continue };
        let mut metric = Metric::new(name, *last);
        // The plugin also records the values of a repeated property as samples.
        metric.samples = if numbers.len() > 1 { numbers } else { Vec::new() };
        metric.unit = about(name, "unit").cloned();
        let _ = metric.set("better", about(name, "better").cloned());
        result.metrics.push(metric);
    }
    if let Some(time) = &case.time {
        match marks.read(time).filter(|seconds| (0.0..f64::INFINITY).contains(seconds)) {
            Some(seconds) => {
                result.total_time = Some(Number::Float(seconds));
                if result.metrics.iter().all(|metric| metric.name != "duration") {
                    result.metrics.insert(0, in_seconds(Metric::new("duration", seconds)));
                }
            }
            None => result.conclude(Outcome::Invalid, Some(format!("{time:?} is not a time"))),
        }
    }
    if let Some(outcome) = case.outcome {
        let first_line =
            case.output[1].trim().lines().next().filter(|_| outcome == Outcome::Failed);
        result.conclude(outcome, case.reason.clone().or(first_line.map(str::to_owned)));
    } else if is_interruption(case, suite) {
        let reason = "the run was interrupted in a test that the file does not name";
        result.conclude(Outcome::Interrupted, Some(reason.to_owned()));
    }
    result
}
