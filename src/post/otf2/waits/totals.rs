//! The waits summed up: by pair of ranks for a file, and by function and rank for the summary.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;

use foldhash::HashMap;
use serde::Serialize;

use super::{WaitKind, Waits};
use crate::formats::rabbit::{spreadsheet, write_float};
use crate::post::otf2::Otf2Summary;
use crate::post::otf2::trace::Trace;
use crate::support::{Pending, Result, in_time};

/// All waits of one kind in one function. It displays as a sentence.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WaitState {
    /// Why they waited.
    pub kind: WaitKind,
    /// Where they waited.
    pub function: String,
    /// The seconds, summed over the ranks.
    pub waited: f64,
    /// In how many messages or collectives a rank waited.
    pub occasions: u64,
    /// The rank that caused most of the time.
    pub causing_rank: u32,
    /// The seconds that it caused.
    pub caused: f64,
    /// In how many of the occasions it was the cause.
    pub caused_occasions: u64,
}

impl fmt::Display for WaitState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { function, causing_rank, caused_occasions, occasions, .. } = self;
        let (time, what) =
            (in_time(self.waited), ["sent late", "received late", "came last"][self.kind as usize]);
        write!(
            formatter,
            "{function}: {time} waited; rank {causing_rank} {what} in {caused_occasions} of {occasions}"
        )
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    calls: u64,
    occasions: u64,
    ticks: i64,
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        let (calls, occasions) = (self.calls + other.calls, self.occasions + other.occasions);
        Self { calls, occasions, ticks: self.ticks.saturating_add(other.ticks) }
    }
}

/// By kind, function and causing rank.
type Sums = HashMap<(WaitKind, u32, u32), Sum>;

impl Waits {
    /// Adds them to the profile, and writes their rows.
    pub(in crate::post::otf2) fn sum_up(
        &self,
        trace: &Trace,
        profile: &mut Otf2Summary,
        out: Option<&Pending>,
    ) -> Result<()> {
        let (mut all, mut own, mut rank) = (Sums::default(), Sums::default(), 0);
        let mut of_ranks = HashMap::<u32, [f64; 2]>::default();
        let mut conclude = |rank: u32, own: &mut Sums| {
            let (mut sums, mut rows) = (Vec::from_iter(own.drain()), Vec::new());
            sums.sort_unstable_by_key(|(key, _)| *key);
            for (key @ (kind, function, cause), sum) in sums {
                all.entry(key).and_modify(|known| *known = known.plus(sum)).or_insert(sum);
                let (function, seconds) =
                    (&trace.functions[function as usize], trace.seconds(sum.ticks));
                of_ranks.entry(rank).or_default()[0] += seconds;
                of_ranks.entry(cause).or_default()[1] += seconds;
                if function.is_listed && out.is_some() {
                    let _ = write!(rows, "{},", kind.as_str());
                    spreadsheet::write_cell(function.name.as_bytes(), &mut rows);
                    let _ = write!(rows, ",{rank},{cause},{},", sum.calls);
                    write_float(seconds, &mut rows);
                    rows.push(b'\n');
                }
            }
            out.map_or(Ok(()), |out| out.write(&rows))
        };
        self.each(|wait| {
            if wait.rank != rank {
                conclude(std::mem::replace(&mut rank, wait.rank), &mut own)?;
            }
            let sum = own.entry((wait.kind(), wait.function, wait.cause)).or_default();
            *sum = sum.plus(Sum {
                calls: 1,
                occasions: wait.occasions.into(),
                ticks: wait.end - wait.start,
            });
            Ok(())
        })?;
        conclude(rank, &mut own)?;

        for rank in &mut profile.ranks {
            [rank.waited, rank.caused] =
                of_ranks.get(&rank.rank).copied().unwrap_or_default().map(Some);
            // The waits of the other ranks are filtered out.
            rank.caused.take_if(|_| !trace.options.ranks.is_empty());
        }
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for ((kind, function, cause), sum) in all {
            by_function.entry((kind, function)).or_default().push((cause, sum));
        }
        let state = |((kind, function), causes): ((WaitKind, u32), Vec<(u32, Sum)>)| {
            let all = causes.iter().fold(Sum::default(), |all, (_, sum)| all.plus(*sum));
            let (causing_rank, own) =
                causes.into_iter().max_by_key(|(rank, sum)| (sum.ticks, !rank))?;
            Some(WaitState {
                kind,
                function: trace.functions[function as usize].name.to_owned(),
                waited: trace.seconds(all.ticks),
                occasions: all.occasions,
                causing_rank,
                caused: trace.seconds(own.ticks),
                caused_occasions: own.occasions,
            })
        };
        let mut states = Vec::from_iter(by_function.into_iter().filter_map(state));
        states.sort_by(|left, right| right.waited.total_cmp(&left.waited));
        profile.are_waits_partial = self.is_partial;
        (profile.waits, profile.clock_spread) = (Some(states), self.clock_spread);
        Ok(())
    }
}
