//! The suites and cases of a JUnit file, as it states them.

use std::collections::HashMap;

use indexmap::IndexMap;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::formats::json::lenient::{cut_off_warning, read_before_hole};
use crate::formats::text_input::TextFile;
use crate::model::{Outcome, SessionProperties};
use crate::support::{Error, Result, line_at};

/// A `testsuite`, or the `testsuites` around them.
#[derive(Default)]
pub(super) struct Suite {
    pub(super) name: Option<String>,
    /// The index of the `testsuite` that holds it.
    pub(super) parent: Option<usize>,
    pub(super) file: Option<String>,
    pub(super) hostname: Option<String>,
    pub(super) time: Option<String>,
    /// How many tests it says it has.
    pub(super) tests: Option<usize>,
    pub(super) is_pytest: bool,
    is_root: bool,
    counts_failures: bool,
    /// How many failures the document had shown when it began.
    failures_before: usize,
}

#[derive(Default)]
pub(super) struct Case {
    pub(super) suite: usize,
    pub(super) class: Option<String>,
    /// `None` without the attribute, which is not the same as an empty one.
    pub(super) name: Option<String>,
    pub(super) file: Option<String>,
    pub(super) time: Option<String>,
    pub(super) outcome: Option<Outcome>,
    pub(super) reason: Option<String>,
    pub(super) properties: IndexMap<String, Vec<String>>,
    pub(super) output: [String; 2],
    /// The stream that the current element's text belongs to.
    stream: Option<usize>,
    /// An element has told of a failure, whose message counts for more than an attribute.
    has_failure: bool,
    /// It stands for an error outside any case, and ends with that element.
    is_loose: bool,
}

#[derive(Default)]
pub(super) struct Document {
    pub(super) session: SessionProperties,
    pub(super) suites: Vec<Suite>,
    pub(super) cases: Vec<Case>,
    open_suites: Vec<usize>,
    case: Option<Case>,
    failures: usize,
    /// The index of each failed case, by its suite, class and name.
    failed: HashMap<(usize, Option<String>, Option<String>), usize>,
}

fn raw_attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.try_get_attribute(name).ok()??;
    Some(found.normalized_value(XmlVersion::default()).unwrap_or(found.value.clone()).into_owned())
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    raw_attribute(element, name).filter(|value| !value.is_empty())
}

impl Case {
    fn new(element: &BytesStart, suite: usize) -> Self {
        let get = |name| attribute(element, name);
        // GoogleTest and CTest say in attributes that a test did not run.
        let stated = ["status", "result"].into_iter().find_map(|key| {
            let word = get(key)?.to_lowercase();
            let outcome = match word.as_str() {
                "disabled" | "notrun" | "suppressed" | "skipped" | "ignored" | "pending"
                | "untested" => Outcome::Skipped,
                "fail" | "failed" | "failure" | "error" => Outcome::Failed,
                _ => return None,
            };
            Some((outcome, format!("its {key} is {word}")))
        });
        let (outcome, reason) = stated.unzip();
        let (class, name) = (get("classname"), raw_attribute(element, "name"));
        let (file, time) = (get("file"), get("time"));
        Self { suite, class, name, file, time, outcome, reason, ..Self::default() }
    }

    pub(super) fn failed_on_teardown(&self) -> bool {
        self.reason.as_ref().is_some_and(|reason| {
            reason.starts_with("failed on teardown") || reason == "test teardown failure"
        })
    }

    /// A result for what went wrong in a suite outside its cases.
    fn of_suite(suite: usize) -> Self {
        Self { suite, name: Some(String::new()), is_loose: true, ..Self::default() }
    }
}

impl Document {
    pub(super) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Self> {
        let text = read_before_hole(file, warnings)?;
        let (mut reader, mut document, mut depth) = (Reader::from_str(&text), Self::default(), 0);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        // The suite of any case that stands outside all suites.
        document.suites.push(Suite { is_root: true, ..Suite::default() });
        let limit = file.result_limit()?;
        loop {
            limit.check(document.cases.len().max(document.suites.len()), &file.path)?;
            match reader.read_event() {
                Ok(Event::Start(element)) => {
                    depth += 1;
                    document.open(&element);
                }
                Ok(Event::End(element)) => {
                    depth -= 1;
                    document.close(element.local_name().into_inner());
                }
                Ok(Event::Text(text)) => document.text(&text.xml10_content()),
                Ok(Event::CData(text)) => document.text(&text.xml10_content()),
                Ok(Event::GeneralRef(name)) => {
                    document.text(&unescape(&format!("&{};", &*name)).unwrap_or_default())
                }
                Ok(Event::Eof) if depth == 0 => break,
                Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_))
                    if reader.buffer_position() as usize + 2 >= text.len() =>
                {
                    warnings.push(cut_off_warning(&file.path));
                    break;
                }
                Err(error) => {
                    let line = line_at(&text, reader.error_position() as usize);
                    let reason = format!("line {line}: it is not XML: {error}");
                    return Err(Error::unusable(&file.path, reason));
                }
                Ok(Event::Eof) => break,
                Ok(_) => {}
            }
        }
        Ok(document)
    }

    fn open_suite(&mut self, element: &BytesStart, outer: usize) {
        let get = |name| attribute(element, name);
        let count = |name| get(name).and_then(|count| count.trim().parse::<usize>().ok());
        let is_root = element.local_name().into_inner() == "testsuites";
        if !is_root {
            self.session.hostname = self.session.hostname.take().or(get("hostname"));
            let time = get("timestamp").and_then(|time| time.parse().ok());
            self.session.start_timestamp = self.session.start_timestamp.or(time);
        }
        self.open_suites.push(self.suites.len());
        self.suites.push(Suite {
            name: get("name"),
            parent: (!self.suites[outer].is_root).then_some(outer),
            file: get("file").or(get("filepath")),
            hostname: get("hostname"),
            time: get("time"),
            tests: count("tests"),
            // `junit_suite_name` renames the suite, but not the root.
            is_pytest: self.suites[outer].is_pytest
                || matches!(get("name").as_deref(), Some("pytest" | "pytest tests")),
            is_root,
            counts_failures: count("errors").max(count("failures")) > Some(0),
            failures_before: self.failures,
        });
    }

    fn open(&mut self, element: &BytesStart) {
        let get = |name| attribute(element, name);
        let (tag, suite) = (element.local_name().into_inner(), self.open_suites.last().copied());
        let suite = suite.unwrap_or(0);
        if matches!(tag, "failure" | "error") && self.case.is_none() {
            self.case = Some(Case::of_suite(suite));
        }
        match (tag, &mut self.case) {
            ("testsuite" | "testsuites", None) => self.open_suite(element, suite),
            ("testcase", None) => self.case = Some(Case::new(element, suite)),
            // Surefire and nextest write `rerun…` for a test that never passed.
            ("failure" | "error" | "rerunFailure" | "rerunError", Some(case)) => {
                let earlier = case.reason.take().filter(|_| case.has_failure);
                case.reason = earlier.or(get("message")).or(get("type"));
                (case.outcome, case.stream, case.has_failure) =
                    (Some(Outcome::Failed), Some(1), true);
            }
            // They write `flaky…` for the failed attempts of one that passed, whose time it has.
            ("flakyFailure" | "flakyError", Some(_)) => self.failures += 1,
            ("skipped", Some(case)) if case.outcome != Some(Outcome::Failed) => {
                let is_expected = get("type").is_some_and(|kind| kind == "pytest.xfail");
                let outcome = if is_expected { Outcome::ExpectedFailure } else { Outcome::Skipped };
                (case.outcome, case.reason) =
                    (Some(outcome), get("message").or(case.reason.take()));
            }
            ("property", Some(case)) => {
                let name = get("name").unwrap_or_default();
                case.properties.entry(name).or_default().extend(get("value"));
            }
            ("system-out", Some(case)) => case.stream = Some(0),
            ("system-err", Some(case)) => case.stream = Some(1),
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        if let Some(Case { stream: Some(stream), output, .. }) = &mut self.case {
            output[*stream] += text;
        }
    }

    fn close(&mut self, tag: &str) {
        if let Some(Case { stream, output, .. }) = &mut self.case
            && let Some(text) = stream.take().map(|stream| &mut output[stream])
            && !text.is_empty()
            && !text.ends_with('\n')
        {
            text.push('\n');
        }
        let ends = |case: &mut Case| {
            if case.is_loose { matches!(tag, "failure" | "error") } else { tag == "testcase" }
        };
        if let Some(case) = self.case.take_if(ends) {
            self.add(case);
        } else if matches!(tag, "testsuite" | "testsuites")
            && self.case.is_none()
            && let Some(index) = self.open_suites.pop()
            && self.suites[index].counts_failures
            && self.suites[index].failures_before == self.failures
        {
            let reason = Some("the suite counts a failure that none of its cases has".to_owned());
            self.add(Case { outcome: Some(Outcome::Failed), reason, ..Case::of_suite(index) });
        }
    }

    fn add(&mut self, case: Case) {
        self.failures += usize::from(case.outcome == Some(Outcome::Failed));
        // pytest writes a second case for an error in the teardown of a test that failed.
        let key = (case.suite, case.class.clone(), case.name.clone());
        if case.failed_on_teardown()
            && let Some(index) = self.failed.remove(&key)
        {
            let last = &mut self.cases[index];
            last.reason = last.reason.take().or(case.reason);
            return last.output[1] += &case.output[1];
        } else if case.outcome == Some(Outcome::Failed) && !case.failed_on_teardown() {
            self.failed.insert(key, self.cases.len());
        }
        self.cases.push(case);
    }
}
