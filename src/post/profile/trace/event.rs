//! The events of a Chrome trace, as PyTorch's profiler writes them.

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::json::{Fault, Json, unescaped};
use crate::model::PartKind;
use crate::post::profile::timeline::{Event, NO_ID, Timeline, step_name};
use crate::post::scan::{digits, number};
use crate::support::Result;

/// Past so many, the events that have only begun are taken to have lost their ends.
const MOST_BEGUN: usize = 100_000;

/// The text of each field that counts. It is empty for one that is absent.
#[derive(Default)]
pub(super) struct Fields<'a> {
    phase: &'a [u8],
    category: &'a [u8],
    name: &'a [u8],
    process: &'a [u8],
    thread: &'a [u8],
    time: &'a [u8],
    duration: &'a [u8],
    correlation: &'a [u8],
    external_id: &'a [u8],
}

impl<'a> Fields<'a> {
    /// Also returns the position after the event.
    #[inline]
    pub(super) fn scan(json: Json<'a>, at: usize) -> Result<(Self, usize), Fault> {
        let mut fields = Self::default();
        let end = json.object(at, |key, at| match key {
            b"ph" => json.keep(at, &mut fields.phase),
            b"cat" => json.keep(at, &mut fields.category),
            b"name" => json.keep(at, &mut fields.name),
            b"pid" => json.keep(at, &mut fields.process),
            b"tid" => json.keep(at, &mut fields.thread),
            b"ts" => json.keep(at, &mut fields.time),
            b"dur" => json.keep(at, &mut fields.duration),
            b"args" if json.0[at] == b'{' => json.object(at, |key, at| match key {
                b"correlation" => json.keep(at, &mut fields.correlation),
                b"External id" | b"external id" => json.keep(at, &mut fields.external_id),
                _ => json.value(at),
            }),
            _ => json.value(at),
        })?;
        if fields.phase.is_empty() { Err(Fault::Invalid) } else { Ok((fields, end)) }
    }

    /// `None` for the events that only repeat or frame others.
    #[inline]
    fn kind(&self) -> Option<PartKind> {
        Some(match self.category {
            b"cpu_op" | b"Operator" | b"operator" => PartKind::Operator,
            b"python_function" | b"Python" | b"Runtime" | b"runtime" => PartKind::Function,
            b"kernel" | b"Kernel" => PartKind::Kernel,
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => PartKind::Copy,
            b"gpu_user_annotation" | b"Trace" | b"cuda_sync" | b"cuda_profiler_range" => {
                return None;
            }
            b"overhead" => return None,
            other if other.ends_with(b"_runtime") || other.ends_with(b"_driver") => {
                PartKind::Function
            }
            _ => PartKind::Region,
        })
    }
}

/// Microseconds as nanoseconds. A float would round away the fraction of a time since 1970.
#[inline]
fn nanoseconds(text: &[u8]) -> Option<i64> {
    let (whole, count) = digits(text);
    let fraction = match &text[count..] {
        [] => Some(&[][..]),
        [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => Some(fraction),
        _ => None,
    };
    match fraction {
        Some(fraction) if (1..=18).contains(&count) => {
            let digit = |at: usize| fraction.get(at).map_or(0, |digit| i64::from(digit - b'0'));
            let thousandths = 100 * digit(0) + 10 * digit(1) + digit(2) + i64::from(digit(3) >= 5);
            (whole as i64).checked_mul(1000)?.checked_add(thousandths)
        }
        _ => {
            let time = number(text)? * 1000.0;
            (time.abs() < i64::MAX as f64).then(|| time.round() as i64)
        }
    }
}

#[inline]
fn id(text: &[u8]) -> u64 {
    match digits(text) {
        (id, 1..) => id,
        _ => NO_ID,
    }
}

/// A built-in's name ends with the address of its object, which differs from call to call.
#[inline]
fn without_address(name: &[u8]) -> &[u8] {
    if !name.starts_with(b"<built-in") {
        return name;
    }
    memchr::memmem::rfind(name, b" at 0x").map_or(name, |end| &name[..end])
}

#[derive(Default)]
pub(super) struct Events {
    pub(super) timeline: Timeline,
    /// By thread, the events that a `B` has begun.
    begun: HashMap<u64, Vec<Option<Event>>>,
    begun_count: usize,
}

impl Events {
    /// Returns whether the event has the fields that it needs.
    #[inline]
    pub(super) fn add(&mut self, fields: &Fields) -> Result<bool> {
        let [phase @ (b'X' | b'B' | b'E')] = *fields.phase else { return Ok(true) };
        let Some(time) = nanoseconds(fields.time) else { return Ok(false) };
        let thread = xxh3_64_with_seed(fields.thread, xxh3_64(fields.process));
        let ended = match phase {
            b'X' => {
                let Some(duration) = nanoseconds(fields.duration) else { return Ok(false) };
                let end = time.saturating_add(duration);
                self.event(fields, thread, time).map(|event| Event { end, ..event })
            }
            b'B' => {
                if self.begun_count.max(self.begun.len()) >= MOST_BEGUN {
                    self.begun.clear();
                    self.begun_count = 0;
                }
                let event = self.event(fields, thread, time);
                self.begun.entry(thread).or_default().push(event);
                self.begun_count += 1;
                None
            }
            _ => {
                let begun = self.begun.get_mut(&thread).and_then(Vec::pop);
                self.begun_count -= usize::from(begun.is_some());
                begun.flatten().map(|event| Event { end: time, ..event })
            }
        };
        ended.map_or(Ok(()), |event| self.timeline.add(event))?;
        Ok(true)
    }

    #[inline]
    fn event(&mut self, fields: &Fields, thread: u64, start: i64) -> Option<Event> {
        let mut kind = fields.kind()?;
        let mut name = fields.name;
        if kind == PartKind::Function {
            name = without_address(name);
        } else if let Some(step) = step_name(name).filter(|_| !kind.is_on_gpu()) {
            kind = PartKind::Phase;
            name = step;
        }
        Some(Event {
            kind,
            label: self.timeline.tally.label_with(kind, name, unescaped),
            // A GPU is a process, and its streams are threads.
            lane: if kind.is_on_gpu() { xxh3_64(fields.process) } else { thread },
            start,
            end: start,
            launch: id(fields.correlation),
            operator: id(fields.external_id),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::nanoseconds;

    #[test]
    fn times_keep_their_nanoseconds() {
        for (text, expected) in [
            ("1682725899062838.123", Some(1_682_725_899_062_838_123)),
            ("1.5", Some(1500)),
            ("0.0999999", Some(100)),
            ("1e3", Some(1_000_000)),
            ("-2", Some(-2000)),
            ("99999999999999999", None),
            ("nan", None),
            ("", None),
        ] {
            assert_eq!(nanoseconds(text.as_bytes()), expected, "{text}");
        }
    }
}
