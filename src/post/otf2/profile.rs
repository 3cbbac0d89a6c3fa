//! The flat profile of a whole trace, and its metrics.

use super::rank::{Counts, Rank};
use super::trace::Trace;
use crate::formats::rabbit::spreadsheet;
use crate::model::{Better, Metric};
use crate::support::counted;

const MOST_LOSSES_NAMED: usize = 10;
const MOST_FUNCTIONS_SHOWN: usize = 25;

/// Where a trace's time went. Times are in seconds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Profile {
    /// Each function that was called, summed over the ranks, by falling exclusive time.
    pub functions: Vec<FunctionProfile>,
    /// Each rank.
    pub ranks: Vec<RankProfile>,
    /// Why the figures may be too low.
    pub(super) problem: Option<String>,
}

/// The calls of one function.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FunctionProfile {
    /// Its name.
    pub name: String,
    /// How many calls ended.
    pub calls: u64,
    /// The time within them, counting a recursive call once.
    pub inclusive: f64,
    /// That less the time in the functions that they called.
    pub exclusive: f64,
}

/// The calls of one rank.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RankProfile {
    /// Its MPI world rank.
    pub rank: u32,
    /// How many calls ended.
    pub calls: u64,
    /// The exclusive time of all its functions.
    pub exclusive: f64,
    /// How many of them were MPI calls, whatever the function filter says.
    pub mpi_calls: u64,
    /// The time within those.
    pub mpi_time: f64,
    /// From the first to the last event of its main thread, the one with most time in MPI.
    pub time: f64,
    /// That less the thread's time in MPI.
    pub work: f64,
    /// The bytes of its point-to-point sends.
    pub bytes_sent: u64,
}

impl RankProfile {
    /// The percentage of its time that its main thread spent in MPI.
    pub fn mpi_share(&self) -> Option<f64> {
        (self.time > 0.0).then(|| 100.0 * (self.time - self.work) / self.time)
    }
}

impl Profile {
    /// The time in MPI, summed over the ranks.
    pub fn mpi_time(&self) -> f64 {
        self.sum(|rank| rank.mpi_time)
    }

    /// The percentage of all ranks' time that they spent in MPI.
    pub fn mpi_share(&self) -> Option<f64> {
        let (work, time) = (self.sum(|rank| rank.work), self.sum(|rank| rank.time));
        RankProfile { work, time, ..RankProfile::default() }.mpi_share()
    }

    /// By how many percent the longest time outside MPI exceeds the ranks' mean.
    pub fn load_imbalance(&self) -> Option<f64> {
        let work = |rank: &RankProfile| rank.work;
        let (most, all) = (self.ranks.iter().map(work).fold(0.0, f64::max), self.sum(work));
        (all > 0.0).then(|| (100.0 * (most * self.ranks.len() as f64 / all - 1.0)).max(0.0))
    }

    fn sum(&self, of: impl Fn(&RankProfile) -> f64) -> f64 {
        self.ranks.iter().map(of).fold(0.0, |sum, value| sum + value)
    }

    /// The functions with most time, as CSV.
    pub(super) fn top_functions(&self) -> Vec<u8> {
        let all: f64 = self.functions.iter().map(|function| function.exclusive).sum();
        let mut table = b"function,calls,inclusive__sec,exclusive__sec,share__pct\n".to_vec();
        for function in self.functions.iter().take(MOST_FUNCTIONS_SHOWN) {
            let FunctionProfile { name, calls, inclusive, exclusive } = function;
            let share = if all > 0.0 { 100.0 * exclusive / all } else { 0.0 };
            spreadsheet::write_cell(name.as_bytes(), &mut table);
            table.extend(format!(",{calls},{inclusive:?},{exclusive:?},{share:?}\n").bytes());
        }
        table
    }

    pub(super) fn metrics(&self) -> Vec<Metric> {
        let values = [
            ("mpi_time", Some(self.mpi_time()), "s"),
            ("mpi_share", self.mpi_share(), "%"),
            ("load_imbalance", self.load_imbalance(), "%"),
        ];
        let metric =
            |name, value: f64, unit| Metric::new(name, value).unit(unit).better(Better::Lower);
        values
            .into_iter()
            .filter_map(|(name, value, unit)| Some(metric(name, value?, unit)))
            .collect()
    }
}

/// Sums up the ranks as they come.
pub(super) struct Totals<'a> {
    trace: &'a Trace<'a>,
    profile: Profile,
    all: Counts,
    /// The processes without a rank that called MPI.
    extras: Vec<u32>,
}

impl<'a> Totals<'a> {
    pub(super) fn new(trace: &'a Trace) -> Self {
        let functions = vec![FunctionProfile::default(); trace.functions.len()];
        let profile = Profile { functions, ..Profile::default() };
        Self { trace, profile, all: Counts::default(), extras: Vec::new() }
    }

    pub(super) fn add(&mut self, rank: &mut Rank) {
        let (trace, counts) = (self.trace, &rank.counts);
        let mut own = RankProfile {
            rank: rank.number(),
            mpi_calls: counts.mpi_calls,
            mpi_time: trace.seconds(counts.mpi_ticks),
            time: trace.seconds(counts.main_thread.1),
            work: trace.seconds((counts.main_thread.1 - counts.main_thread.0).max(0)),
            bytes_sent: counts.sent.values().fold(0, |sum, sent| sent.bytes.saturating_add(sum)),
            ..RankProfile::default()
        };
        for &function in &rank.called {
            let (spent, total) =
                (rank.spent[function as usize], &mut self.profile.functions[function as usize]);
            total.calls += spent.calls;
            total.inclusive += trace.seconds(spent.inclusive);
            total.exclusive += trace.seconds(spent.exclusive);
            own.calls += spent.calls;
            own.exclusive += trace.seconds(spent.exclusive);
        }
        let is_extra = rank.process.is_some_and(|process| process.is_extra);
        self.extras.extend((is_extra && own.mpi_calls > 0).then_some(own.rank));
        // A process without a rank, such as a metric source or a GPU, must not count as an idle rank.
        if !is_extra || own.mpi_calls > 0 || trace.rank_count == 0 {
            self.profile.ranks.push(own);
        }
        self.all.unmatched_enters += counts.unmatched_enters;
        self.all.unmatched_leaves += counts.unmatched_leaves;
        self.all.unknown_peers += counts.unknown_peers;
        self.all.losses.append(&mut rank.counts.losses);
    }

    /// The profile, and the warnings.
    pub(super) fn finish(self) -> (Profile, Vec<String>) {
        let Self { trace, mut profile, all, extras } = self;
        for (total, function) in
            profile.functions.iter_mut().zip(&trace.functions).filter(|(total, _)| total.calls > 0)
        {
            total.name = function.name.to_owned();
        }
        profile.functions.retain(|function| function.calls > 0);
        profile.functions.sort_by(|left, right| right.exclusive.total_cmp(&left.exclusive));
        let (mut warnings, unknown_peers) = (all.losses, all.unknown_peers);
        let (enters, leaves) = (all.unmatched_enters, all.unmatched_leaves);
        profile.problem = (!warnings.is_empty())
            .then(|| format!("events of {} are lost", counted(warnings.len() as u64, "location")));
        if warnings.len() > MOST_LOSSES_NAMED {
            warnings.truncate(MOST_LOSSES_NAMED);
            warnings.extend(profile.problem.iter().map(|problem| format!("in all, {problem}")));
        }
        if enters + leaves > 0 {
            let (enters, leaves) =
                (counted(enters, "unmatched Enter"), counted(leaves, "unmatched Leave"));
            warnings.push(format!("{enters} and {leaves} have no partner, and are left out"));
        }
        if unknown_peers > 0 {
            warnings.push(format!("{} left out of the matrix, since the definitions give no world rank for the receiver", counted(unknown_peers, "send")));
        }
        if let Some(first) = extras.first() {
            warnings.push(format!(
                "{} without a rank called MPI; they are numbered from {first} on",
                counted(extras.len() as u64, "location group")
            ));
        }
        if profile.ranks.iter().all(|rank| rank.mpi_calls == 0) {
            let is_filtered =
                trace.window != (i64::MIN..i64::MAX) || !trace.options.ranks.is_empty();
            let which = if is_filtered { " that pass the filters" } else { "" };
            warnings.push(format!("the trace has no MPI calls{which}"));
        }
        (profile, warnings)
    }
}
