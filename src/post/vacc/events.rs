//! Finds and checks the events in a block of a vacc log.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::post::lines::Digest;

const TAG: &str = "LOG_TRACE:";
const SEPARATOR: &[u8] = b",\n";

static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(TAG));

/// The fields that the metrics need, of whatever type they are.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    ph: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
}

pub(super) enum Phase {
    /// With its duration.
    Complete(f64),
    /// With its time, as `End` is.
    Begin(f64),
    End(f64),
}

/// An event that makes a slice. Its name and thread are JSON within `Events::text`.
pub(super) struct Mark {
    pub(super) name: Range<usize>,
    pub(super) thread: Range<usize>,
    pub(super) phase: Phase,
}

#[derive(Default)]
pub(super) struct Events {
    /// Each event after a comma and a line end.
    pub(super) text: Vec<u8>,
    pub(super) marks: Vec<Mark>,
    /// How many lack what a viewer needs.
    pub(super) incomplete: u64,
}

impl Digest for Events {
    type Options = ();

    fn read(&mut self, lines: &[u8], (): &(), damaged: &mut dyn FnMut(usize, &str)) {
        self.text.clear();
        self.marks.clear();
        self.incomplete = 0;
        let mut end = 0;
        while let Some(start) = FINDER.find(&lines[end..]).map(|at| end + at) {
            let stop = memchr::memchr3(b'\n', b'\r', 0x1b, &lines[start..]).map(|at| start + at);
            end = stop.unwrap_or(lines.len());
            let line = if lines.get(end) == Some(&0x1b) {
                end =
                    memchr::memchr2(b'\n', b'\r', &lines[end..]).map_or(lines.len(), |at| end + at);
                without_colours(&lines[start..end])
            } else {
                Cow::from(&lines[start..end])
            };
            let text =
                str::from_utf8(&line).map_or_else(|_| String::from_utf8_lossy(&line), Cow::from);
            self.read_line(&text, &mut |cause| {
                damaged(start, &format!("a damaged event ({cause})"))
            });
        }
    }
}

fn without_colours(line: &[u8]) -> Cow<'_, [u8]> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\(B)").expect("the pattern is fixed")
    });
    CODE.replace_all(line, b"")
}

impl Events {
    /// `rest` begins with the tag.
    fn read_line(&mut self, mut rest: &str, damaged: &mut dyn FnMut(&str)) {
        while let Some(at) = FINDER.find(rest.as_bytes()) {
            rest = rest[at + TAG.len()..].trim_start();
            if !rest.starts_with('{') {
                damaged("no JSON object follows the tag");
            }
            while rest.starts_with('{') {
                let mut payloads = serde_json::Deserializer::from_str(rest).into_iter::<Payload>();
                match payloads.next() {
                    Some(Ok(payload)) => {
                        let (text, after) = rest.split_at(payloads.byte_offset());
                        self.add(text, &payload);
                        rest = after.trim_start_matches([',', ' ', '\t']);
                    }
                    Some(Err(error)) if !error.is_eof() => {
                        damaged(error.to_string().split(" at line").next().unwrap_or_default());
                        break;
                    }
                    _ => {
                        damaged("it is cut short");
                        break;
                    }
                }
            }
        }
    }

    fn add(&mut self, text: &str, payload: &Payload) {
        self.text.extend_from_slice(SEPARATOR);
        let base = self.text.len();
        self.text.extend_from_slice(text.as_bytes());
        let place = |value: Option<&RawValue>| {
            value.map_or(0..0, |value| {
                let start = base + (value.get().as_ptr().addr() - text.as_ptr().addr());
                start..start + value.get().len()
            })
        };
        // Perfetto takes numbers in quotes too.
        let number = |value: Option<&RawValue>| {
            value?.get().trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
        };
        let phase = match payload.ph.map(RawValue::get) {
            Some("\"M\"") => return,
            _ if payload.ts.is_none() => None,
            Some("\"X\"") => number(payload.dur).map(Phase::Complete),
            Some("\"B\"") => number(payload.ts).map(Phase::Begin),
            Some("\"E\"") => number(payload.ts).map(Phase::End),
            Some(_) => return,
            None => None,
        };
        self.incomplete += u64::from(phase.is_none());
        self.marks.extend(phase.map(|phase| Mark {
            name: place(payload.name),
            thread: place(payload.tid),
            phase,
        }));
    }

    pub(super) fn first(&self) -> Option<serde_json::Value> {
        let line = self.text.strip_prefix(SEPARATOR)?;
        Some(serde_json::Deserializer::from_slice(line).into_iter().next()?.unwrap_or_default())
    }
}
