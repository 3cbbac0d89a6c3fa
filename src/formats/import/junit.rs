//! JUnit XML.

use indexmap::IndexMap;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{CapturedOutput, Imported, in_seconds};
use crate::formats::json::lenient::cut_off_warning;
use crate::formats::text_input::{TextFile, number_readings};
use crate::model::{Metric, Number, Outcome, PerfResult, SessionProperties};
use crate::support::{Error, Result, line_at};

#[derive(Default)]
struct Case {
    result: PerfResult,
    properties: IndexMap<String, Vec<String>>,
    output: [String; 2],
    /// The stream that the current element's text belongs to.
    stream: Option<usize>,
}

#[derive(Default)]
struct Document {
    session: SessionProperties,
    is_pytest: bool,
    case: Option<Case>,
    results: Vec<(PerfResult, CapturedOutput)>,
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.try_get_attribute(name).ok()??;
    let value = found.normalized_value(XmlVersion::default()).unwrap_or(found.value.clone());
    Some(value.into_owned()).filter(|value| !value.is_empty())
}

pub(super) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Imported> {
    let text = file.read_all(warnings)?;
    let (mut reader, mut document, mut depth) = (Reader::from_str(&text), Document::default(), 0);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    loop {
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
    Ok(Imported { results: document.results, ..Imported::of("junit", document.session, []) })
}

/// pytest's dotted `classname` as the start of a node id, taking capitalised parts for classes.
fn node_id_start(classname: &str) -> String {
    let parts = Vec::from_iter(classname.split('.'));
    let module = parts.iter().rposition(|part| !part.starts_with(char::is_uppercase));
    let (path, classes) = parts.split_at(module.map_or(0, |at| at + 1));
    let file = (!path.is_empty()).then(|| format!("{}.py", path.join("/")));
    Vec::from_iter(file.as_deref().into_iter().chain(classes.iter().copied())).join("::")
}

impl Case {
    fn new(element: &BytesStart, is_pytest: bool) -> Self {
        let get = |name| attribute(element, name);
        let class =
            get("classname").map(|name| if is_pytest { node_id_start(&name) } else { name });
        let name = Vec::from_iter(class.into_iter().chain(get("name"))).join("::");
        let mut result = PerfResult::new(name);
        let time = get("time").and_then(|time| number_readings(&time).into_iter().flatten().next());
        if let Some(seconds) = time.and_then(|time| time.as_f64()).filter(|time| *time >= 0.0) {
            result.total_time = Some(Number::Float(seconds));
            result.metrics.push(in_seconds(Metric::new("duration", seconds)));
        }
        if get("name").is_none() {
            let reason = "the run was interrupted in a test that the file does not name";
            result.conclude(Outcome::Interrupted, Some(reason.to_owned()));
        }
        Self { result, ..Self::default() }
    }
}

impl Document {
    fn open(&mut self, element: &BytesStart) {
        let get = |name| attribute(element, name);
        match (element.local_name().into_inner(), &mut self.case) {
            ("testsuite", None) => {
                self.is_pytest = get("name").is_some_and(|name| name == "pytest");
                self.session.hostname = self.session.hostname.take().or(get("hostname"));
                let time = get("timestamp").and_then(|time| time.parse().ok());
                self.session.start_timestamp = self.session.start_timestamp.or(time);
            }
            ("testcase", None) => self.case = Some(Case::new(element, self.is_pytest)),
            ("failure" | "error", Some(case)) => {
                let reason = case.result.reason.take().or(get("message")).or(get("type"));
                case.result.conclude(Outcome::Failed, reason);
                case.stream = Some(1);
            }
            ("skipped", Some(case)) if case.result.outcome.is_none() => {
                let is_expected = get("type").is_some_and(|kind| kind == "pytest.xfail");
                let outcome = if is_expected { Outcome::ExpectedFailure } else { Outcome::Skipped };
                case.result.conclude(outcome, get("message"));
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

    fn close(&mut self, name: &str) {
        if let Some(Case { stream, output, .. }) = &mut self.case
            && let Some(text) = stream.take().map(|stream| &mut output[stream])
            && !text.is_empty()
            && !text.ends_with('\n')
        {
            text.push('\n');
        }
        let Some(case) = self.case.take_if(|_| name == "testcase") else { return };
        let Case { mut result, properties, output, .. } = case;
        // pytest writes a second case for an error in the teardown of a test that failed.
        if result.reason.as_ref().is_some_and(|reason| reason.starts_with("failed on teardown"))
            && let Some((last, CapturedOutput([_, errors]))) = self.results.last_mut()
            && last.perf_case_name == result.perf_case_name
        {
            last.reason = last.reason.take().or(result.reason);
            return *errors += &output[1];
        }
        let about = |name: &str, what: &str| properties.get(&format!("{name}.{what}"))?.last();
        for (name, values) in &properties {
            let numbers = values.iter().filter_map(|value| value.trim().parse().ok());
            let numbers = Vec::from_iter(numbers.map(Number::Float));
            let Some(last) = numbers.last() else { continue };
            let mut metric = Metric::new(name, *last);
            // The plugin also records the values of a repeated property as samples.
            metric.samples = if numbers.len() > 1 { numbers } else { Vec::new() };
            metric.unit = about(name, "unit").cloned();
            let _ = metric.set("better", about(name, "better").cloned());
            result.metrics.retain(|other| name != "duration" || other.name != *name);
            result.metrics.push(metric);
        }
        self.results.push((result, CapturedOutput(output)));
    }
}
