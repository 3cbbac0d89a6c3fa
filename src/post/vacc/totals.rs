//! The count and the times of the slices: by thread, by name and by process.

use foldhash::HashMap;

use super::THREADS;
use super::events::{Events, Key, Phase};
use super::nesting::Nesting;
use crate::model::{Better, Metric, PartKind, Profile};
use crate::post::profile::Tally;
use crate::post::{name_part, tell_apart};
use crate::support::natural;

/// Names that hold a counter would otherwise take memory without end.
const MOST_NAMES: usize = 50_000;
const LONGEST_NAME: usize = 200;
const MOST_THREADS: usize = 256;
const MOST_OPEN_SLICES: usize = 1024;

/// Its times are nanoseconds, as integers, so that a sum does not depend on which file was done first.
#[derive(Default, Clone, Copy)]
pub(crate) struct Total {
    pub(crate) count: u64,
    pub(crate) time: i128,
    /// That less the time of the slices within them.
    pub(crate) own: i128,
    /// The most time that one process has, and that process's place.
    pub(crate) most: (i128, usize),
}

impl Total {
    #[inline]
    fn add(&mut self, more: &Self) {
        (self.count, self.time, self.own) =
            (self.count + more.count, self.time + more.time, self.own + more.own);
    }
}

/// Totals by the hash of a name or a thread, each with its text.
#[derive(Default)]
struct Table {
    totals: HashMap<u64, (Total, String)>,
    /// It was full, and dropped the half with the least time.
    has_dropped: bool,
}

impl Table {
    #[inline]
    fn entry(&mut self, hash: u64, text: impl FnOnce() -> String, most: usize) -> &mut Total {
        if self.totals.len() == most && !self.totals.contains_key(&hash) {
            let mut all = Vec::from_iter(self.totals.drain());
            all.select_nth_unstable_by_key(most / 2, |(_, (total, _))| total.time);
            self.totals.extend(all.drain(most / 2..));
            self.has_dropped = true;
        }
        &mut self.totals.entry(hash).or_insert_with(|| (Total::default(), text())).0
    }

    fn absorb(&mut self, other: Self, process: usize, most: usize) {
        for (hash, (more, text)) in other.totals {
            let total = self.entry(hash, || text, most);
            total.add(&more);
            total.most = total.most.max((more.time, process));
        }
        self.has_dropped |= other.has_dropped;
    }
}

/// Takes JSON.
fn text_of(json: &[u8], hash: u64) -> String {
    if json.len() > LONGEST_NAME {
        return format!(
            "{}...{:08x}",
            String::from_utf8_lossy(&json[1..LONGEST_NAME]),
            hash as u32
        );
    }
    serde_json::from_slice(json).unwrap_or_else(|_| String::from_utf8_lossy(json).into_owned())
}

#[derive(Default)]
struct Thread {
    nesting: Nesting,
    /// The name, its hash and the time of the slices that have begun.
    open: Vec<(String, u64, i64)>,
}

/// Those of one process.
#[derive(Default)]
pub(super) struct Slices {
    threads: Table,
    names: Table,
    states: HashMap<u64, Thread>,
}

impl Slices {
    pub(super) fn add(&mut self, events: &Events) {
        let text = |key: &Key| text_of(&events.text[key.json.clone()], key.hash);
        for mark in &events.marks {
            let has_room =
                self.states.len() < MOST_THREADS || self.states.contains_key(&mark.thread.hash);
            let mut spare = None;
            let thread = if has_room {
                self.states.entry(mark.thread.hash).or_default()
            } else {
                spare.insert(Thread::default())
            };
            let (begun, name, start, time) = match mark.phase {
                Phase::Complete(time) => (None, mark.name.hash, mark.time, time),
                Phase::Begin => {
                    // The oldest are those whose end was lost.
                    thread
                        .open
                        .drain(..thread.open.len() / MOST_OPEN_SLICES * MOST_OPEN_SLICES / 2);
                    thread.open.push((text(&mark.name), mark.name.hash, mark.time));
                    continue;
                }
                Phase::End => match thread.open.pop() {
                    Some((text, name, start)) => {
                        (Some(text), name, start, mark.time.saturating_sub(start))
                    }
                    None => continue,
                },
            };
            let (own, parent) = thread.nesting.add(start, time.max(0), name);
            let slice =
                Total { count: 1, time: time.max(0).into(), own: own.into(), ..Total::default() };
            self.names
                .entry(name, || begun.unwrap_or_else(|| text(&mark.name)), MOST_NAMES)
                .add(&slice);
            if let Some((parent, _)) = parent.and_then(|parent| self.names.totals.get_mut(&parent))
            {
                parent.own -= slice.own;
            }
            let own = if parent.is_some() { 0 } else { slice.own };
            self.threads
                .entry(mark.thread.hash, || text(&mark.thread), MOST_THREADS)
                .add(&Total { own, ..slice });
        }
    }
}

/// Those of all processes.
#[derive(Default)]
pub(super) struct Totals {
    threads: Table,
    names: Table,
    /// Each with its place.
    processes: Vec<(usize, Total)>,
}

/// The totals, each with its name.
pub(crate) struct Summary {
    pub(crate) processes: Vec<(String, Total)>,
    pub(crate) threads: Vec<(String, Total)>,
    pub(crate) operations: Vec<(String, Total)>,
}

impl Totals {
    pub(super) fn absorb(&mut self, process: usize, slices: Slices) {
        let mut all = Total::default();
        slices.threads.totals.values().for_each(|(total, _)| all.add(total));
        self.processes.push((process, all));
        self.threads.absorb(slices.threads, process, MOST_THREADS);
        self.names.absorb(slices.names, process, MOST_NAMES);
    }

    pub(super) fn parts(&self) -> Profile {
        let mut tally = Tally::default();
        for (total, name) in self.names.totals.values() {
            tally.add_named(PartKind::Operator, name, total.count, total.own.max(0) as f64);
        }
        tally.finish(1e9)
    }

    pub(super) fn warning(&self) -> Option<String> {
        (self.threads.has_dropped || self.names.has_dropped).then(|| {
            format!("there are over {MOST_THREADS} threads or {MOST_NAMES} names, so the metrics of the rarer ones may be too low; the traces are whole")
        })
    }

    pub(super) fn summary(mut self, process_name: impl Fn(usize) -> String, top: usize) -> Summary {
        let named = |table: Table| {
            Vec::from_iter(table.totals.into_values().map(|(total, name)| (name, total)))
        };
        let (mut threads, mut operations) = (named(self.threads), named(self.names));
        threads.iter_mut().filter(|(tid, _)| tid.is_empty()).for_each(|(tid, _)| tid.push('0'));
        threads.sort_by_cached_key(|(tid, _)| natural(tid));
        for (tid, _) in &mut threads {
            let known = THREADS.iter().find(|(known, _)| known.to_string() == *tid);
            known.inspect(|(_, name)| *tid = (*name).to_owned());
        }
        operations.sort_by(|(left, first), (right, second)| {
            (second.time, left).cmp(&(first.time, right))
        });
        operations.truncate(top);
        self.processes.sort_by_key(|(place, _)| *place);
        let processes =
            self.processes.into_iter().map(|(place, total)| (process_name(place), total));
        Summary { processes: processes.collect(), threads, operations }
    }
}

impl Summary {
    pub(super) fn metrics(&self) -> Vec<Metric> {
        let time = |name: String, nanoseconds: i128| {
            Metric::new(name, nanoseconds.max(0) as f64 / 1e6).unit("ms").better(Better::Lower)
        };
        let kinds = [("thread", &self.threads), ("op", &self.operations)];
        let all = kinds.iter().flat_map(|(kind, own)| {
            own.iter().map(move |it| (format!("{kind}.{}", name_part(&it.0)), it.1))
        });
        let (mut metrics, are_several) = (Vec::new(), self.processes.len() > 1);
        for (name, total) in all {
            metrics.push(Metric::new(format!("{name}.count"), total.count as i64));
            metrics.push(time(format!("{name}.total_time"), total.time));
            metrics.push(time(format!("{name}.self_time"), total.own));
            metrics.extend(
                are_several.then(|| time(format!("{name}.slowest_process_time"), total.most.0)),
            );
        }
        let slowest =
            self.processes.iter().map(|(_, total)| total.own).max().filter(|_| are_several);
        metrics.extend(slowest.map(|own| time("slowest_process_time".to_owned(), own)));
        tell_apart(&mut metrics, Default::default());
        metrics
    }
}
