//! The count and total time of the slices, by thread and by name.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::THREADS;
use super::events::{Events, Phase};
use crate::model::{Better, Metric};
use crate::post::{name_part, tell_apart};
use crate::support::natural;

/// Names that hold a counter would otherwise take memory without end.
const MOST_NAMES: usize = 50_000;
const LONGEST_NAME: usize = 200;
const MOST_THREADS: usize = 256;
const MOST_OPEN_SLICES: usize = 1024;

#[derive(Default, Clone, Copy)]
struct Total {
    count: u64,
    /// An integer, so that the sum does not depend on which file was done first.
    nanoseconds: i128,
}

/// Totals by the JSON text of a name or a thread.
#[derive(Default)]
struct Table {
    totals: HashMap<Box<[u8]>, Total>,
    /// It was full, and dropped the half with the least time.
    has_dropped: bool,
}

impl Table {
    #[inline]
    fn add(&mut self, key: &[u8], more: Total, most: usize) {
        if let Some(total) = self.totals.get_mut(key) {
            total.count += more.count;
            total.nanoseconds += more.nanoseconds;
            return;
        } else if self.totals.len() == most {
            let mut all = Vec::from_iter(self.totals.drain());
            all.select_nth_unstable_by_key(most / 2, |(_, total)| total.nanoseconds);
            self.totals.extend(all.drain(most / 2..));
            self.has_dropped = true;
        }
        self.totals.insert(key.into(), more);
    }

    fn absorb(&mut self, other: &Self, most: usize) {
        other.totals.iter().for_each(|(key, total)| self.add(key, *total, most));
        self.has_dropped |= other.has_dropped;
    }

    fn named(&self) -> Vec<(String, Total)> {
        let text = |key: &[u8]| {
            serde_json::from_slice(key)
                .unwrap_or_else(|_| String::from_utf8_lossy(key).into_owned())
        };
        self.totals.iter().map(|(key, total)| (text(key), *total)).collect()
    }
}

#[derive(Default)]
pub(super) struct Totals {
    threads: Table,
    names: Table,
    /// For each thread, the name and time of the slices that have begun.
    open: HashMap<Box<[u8]>, Vec<Begun>>,
}

type Begun = (Box<[u8]>, f64);

impl Totals {
    pub(super) fn add(&mut self, events: &Events) {
        for mark in &events.marks {
            let (mut name, shortened) = (&events.text[mark.name.clone()], &mut Vec::new());
            if name.len() > LONGEST_NAME {
                *shortened =
                    [&name[1..LONGEST_NAME], format!("...{:08x}", xxh3_64(name) as u32).as_bytes()]
                        .concat();
                name = shortened;
            }
            let thread = match &events.text[mark.thread.clone()] {
                [] => b"0",
                [b'"', inner @ .., b'"'] => inner,
                thread => thread,
            };
            match mark.phase {
                Phase::Complete(micros) => self.count(thread, name, micros),
                Phase::Begin(time) => {
                    if self.open.len() < MOST_THREADS && !self.open.contains_key(thread) {
                        self.open.insert(thread.into(), Vec::new());
                    }
                    if let Some(open) = self.open.get_mut(thread) {
                        // The oldest are those whose end was lost.
                        open.drain(..open.len() / MOST_OPEN_SLICES * MOST_OPEN_SLICES / 2);
                        open.push((name.into(), time));
                    }
                }
                Phase::End(time) => {
                    if let Some((name, began)) = self.open.get_mut(thread).and_then(Vec::pop) {
                        self.count(thread, &name, time - began);
                    }
                }
            }
        }
    }

    fn count(&mut self, thread: &[u8], name: &[u8], micros: f64) {
        let slice = Total { count: 1, nanoseconds: ((micros * 1e3 + 0.5) as u64).into() };
        self.threads.add(thread, slice, MOST_THREADS);
        self.names.add(name, slice, MOST_NAMES);
    }

    pub(super) fn end_process(&mut self) {
        self.open.clear();
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.threads.absorb(&other.threads, MOST_THREADS);
        self.names.absorb(&other.names, MOST_NAMES);
    }

    pub(super) fn warning(&self) -> Option<String> {
        (self.threads.has_dropped || self.names.has_dropped).then(|| {
            format!("there are over {MOST_THREADS} threads or {MOST_NAMES} names, so the metrics of the rarer ones may be too low; the traces are whole")
        })
    }

    pub(super) fn metrics(&self, top: usize) -> Vec<Metric> {
        let (mut threads, mut names) = (self.threads.named(), self.names.named());
        threads.sort_by_cached_key(|(tid, _)| natural(tid));
        names.sort_by(|(left, first), (right, second)| {
            (second.nanoseconds, left).cmp(&(first.nanoseconds, right))
        });
        let thread_name = |tid: String| {
            let known = THREADS.iter().find(|(known, _)| known.to_string() == tid);
            known.map_or(tid, |(_, name)| (*name).to_owned())
        };
        let threads = threads.into_iter().map(|(tid, total)| ("thread", thread_name(tid), total));
        let names = names.into_iter().take(top).map(|(name, total)| ("op", name, total));
        let pair = |(kind, name, total): (&str, String, Total)| {
            let name = format!("{kind}.{}", name_part(&name));
            let time = Metric::new(format!("{name}.total_time"), total.nanoseconds as f64 / 1e6);
            let count = Metric::new(format!("{name}.count"), total.count as i64);
            [count, time.unit("ms").better(Better::Lower)]
        };
        let mut metrics: Vec<Metric> = threads.chain(names).flat_map(pair).collect();
        tell_apart(&mut metrics, Default::default());
        metrics
    }
}
