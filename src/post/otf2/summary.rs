//! The flat profile of a whole trace, and its metrics.

use std::io::Write;

use indexmap::IndexMap;
use serde::Serialize;

use super::{CounterProfile, WaitKind, WaitState};
use crate::formats::rabbit::spreadsheet;
use crate::model::{Better, Metric, PartKind, Profile};
use crate::post::profile::Tally;
use crate::render::report::caption_row;

const MOST_WAITS_SHOWN: usize = 25;

/// Where a trace's time went. Times are in seconds.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Otf2Summary {
    /// Each function that was called, summed over the ranks, by falling exclusive time.
    pub functions: Vec<FunctionProfile>,
    /// Each rank.
    pub ranks: Vec<RankProfile>,
    /// The same for the calls on accelerators' streams alone, which `functions` includes.
    pub accelerator_functions: Vec<FunctionProfile>,
    /// The wait states, the longest first. `None` if they were not looked for, or cannot be told.
    pub waits: Option<Vec<WaitState>>,
    /// Whether over a tenth of the time in exchanges is in calls whose partners the trace does not name.
    pub are_waits_partial: bool,
    /// By how much the ranks' clocks disagreed, if they had to be aligned.
    pub clock_spread: Option<f64>,
    /// Each counter, over all locations.
    pub counters: Vec<CounterProfile>,
    /// Why the figures may be too low.
    #[serde(skip)]
    pub(super) problem: Option<String>,
}

/// The calls of one function.
#[derive(Debug, Clone, Default, Serialize)]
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
#[derive(Debug, Clone, Default, Serialize)]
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
    /// The part of `exclusive` that is on accelerators' streams.
    pub accelerator_time: f64,
    /// The part of `time` between `MPI_Init` and `MPI_Finalize`.
    pub time_init_to_finalize: f64,
    /// The part of that in MPI.
    pub mpi_time_init_to_finalize: f64,
    /// How long it waited for other ranks.
    pub waited: Option<f64>,
    /// How long other ranks waited for it, in all.
    pub caused: Option<f64>,
}

impl RankProfile {
    /// The percentage of its time that its main thread spent in MPI.
    pub fn mpi_share(&self) -> Option<f64> {
        (self.time > 0.0).then(|| 100.0 * (self.time - self.work) / self.time)
    }
}

impl Otf2Summary {
    /// The time in MPI, summed over the ranks.
    pub fn mpi_time(&self) -> f64 {
        self.sum(|rank| rank.mpi_time)
    }

    /// The percentage of all ranks' time that they spent in MPI.
    pub fn mpi_share(&self) -> Option<f64> {
        let (work, time) = (self.sum(|rank| rank.work), self.sum(|rank| rank.time));
        RankProfile { work, time, ..RankProfile::default() }.mpi_share()
    }

    /// The same between `MPI_Init` and `MPI_Finalize`.
    pub fn mpi_share_init_to_finalize(&self) -> Option<f64> {
        let time = self.sum(|rank| rank.time_init_to_finalize);
        (time > 0.0).then(|| 100.0 * self.sum(|rank| rank.mpi_time_init_to_finalize) / time)
    }

    /// The time in wait states of this kind, or of all, summed over the ranks. `None` if it is not known.
    pub fn waited(&self, kind: Option<WaitKind>) -> Option<f64> {
        let own = self
            .waits
            .as_ref()
            .filter(|_| !self.are_waits_partial)?
            .iter()
            .filter(|wait| kind.is_none_or(|it| it == wait.kind));
        Some(own.fold(0.0, |sum, wait| sum + wait.waited))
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

    /// Short tables for a page.
    pub(super) fn tables(&self) -> Vec<(&'static str, Vec<u8>)> {
        let waits = self.waits.as_deref().filter(|waits| !waits.is_empty()).map(|waits| {
            let mut table = b"function,kind,waited__sec,main_cause,caused__sec\n".to_vec();
            for WaitState { function, kind, waited, causing_rank, caused, .. } in
                waits.iter().take(MOST_WAITS_SHOWN)
            {
                spreadsheet::write_cell(function.as_bytes(), &mut table);
                let _ =
                    writeln!(table, ",{},{waited:?},rank {causing_rank},{caused:?}", kind.as_str());
            }
            let what = "Times are summed over all ranks.";
            table.extend(caption_row(MOST_WAITS_SHOWN, waits.len(), what).bytes());
            ("waits", table)
        });
        waits.into_iter().collect()
    }

    /// The functions on the host, and those on accelerators.
    pub(crate) fn functions_by_place(&self) -> [Vec<FunctionProfile>; 2] {
        let mut host: IndexMap<_, _> =
            self.functions.iter().map(|it| (&it.name, it.clone())).collect();
        for function in &self.accelerator_functions {
            let own = &mut host[&function.name];
            own.calls -= function.calls;
            own.inclusive -= function.inclusive;
            own.exclusive -= function.exclusive;
        }
        let mut host = Vec::from_iter(host.into_values().filter(|function| function.calls > 0));
        host.sort_by(|left, right| right.exclusive.total_cmp(&left.exclusive));
        [host, self.accelerator_functions.clone()]
    }

    pub(super) fn parts(&self) -> Profile {
        let mut tally = Tally::default();
        for (kind, functions) in
            [PartKind::Function, PartKind::Kernel].into_iter().zip(self.functions_by_place())
        {
            for function in functions {
                tally.add_named(kind, &function.name, function.calls, function.exclusive.max(0.0));
            }
        }
        tally.finish(1.0)
    }

    pub(crate) fn metrics(&self) -> Vec<Metric> {
        let longest = self.ranks.iter().map(|rank| rank.time_init_to_finalize).fold(0.0, f64::max);
        let values = [
            ("mpi_time", Some(self.mpi_time()), "s"),
            ("mpi_share", self.mpi_share(), "%"),
            ("load_imbalance", self.load_imbalance(), "%"),
            ("time_init_to_finalize", Some(longest).filter(|time| *time > 0.0), "s"),
            ("mpi_share_init_to_finalize", self.mpi_share_init_to_finalize(), "%"),
            ("wait_time", self.waited(None), "s"),
            ("late_sender_time", self.waited(Some(WaitKind::LateSender)), "s"),
            ("late_receiver_time", self.waited(Some(WaitKind::LateReceiver)), "s"),
            ("collective_wait_time", self.waited(Some(WaitKind::Collective)), "s"),
        ];
        let metric =
            |name, value: f64, unit| Metric::new(name, value).unit(unit).better(Better::Lower);
        values
            .into_iter()
            .filter_map(|(name, value, unit)| Some(metric(name, value?, unit)))
            .collect()
    }
}
