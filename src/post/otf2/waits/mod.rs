//! Wait states: the time that a rank spent in MPI only because another came late.

mod clocks;
mod gather;
mod matching;
mod replay;
mod totals;

use serde::Serialize;

pub(super) use self::clocks::{Clocks, Shift};
use self::gather::Gathered;
use self::replay::{Replayed, Wait, replay};
pub use self::totals::WaitState;
use super::trace::Trace;
use crate::post::sorter::Sorted;
use crate::support::{Result, counted, in_time};

/// Shares of the time in exchanges.
const MOST_UNKNOWN_IN_SILENCE: f64 = 0.01;
const MOST_UNKNOWN_FOR_METRICS: f64 = 0.1;

/// Why a rank waited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitKind {
    /// A receive waited for its send to begin.
    LateSender,
    /// A send waited for its receive to be posted.
    LateReceiver,
    /// A collective waited for a rank that it depends on.
    Collective,
}

impl WaitKind {
    pub(super) const ALL: [Self; 3] = [Self::LateSender, Self::LateReceiver, Self::Collective];

    /// Its name in files and metrics, such as `late_sender`.
    pub fn as_str(self) -> &'static str {
        ["late_sender", "late_receiver", "collective"][self as usize]
    }
}

/// A rank, its thread, and an aligned time.
pub(super) type Place = (u32, u32, i64);

pub(super) struct Waits {
    gathered: Gathered,
    waits: Sorted<Wait>,
    pub(super) clocks: Clocks,
    /// By how many seconds the clocks disagreed, if they were aligned.
    pub(super) clock_spread: Option<f64>,
    /// Whether so much time is in calls without a known partner that the totals say little.
    is_partial: bool,
    pub(super) warnings: Vec<String>,
}

impl Waits {
    /// `None` if the trace records no message and no collective.
    pub(super) fn find(trace: &Trace) -> Result<Option<Self>> {
        if trace.archive.definitions().communicators.is_empty() {
            return Ok(None);
        }
        let (gathered, mut clocks) = (gather::gather(trace)?, Clocks::default());
        if gathered.sends.is_empty() && gathered.receives.is_empty() && gathered.parts.is_empty() {
            return Ok(None);
        }
        let mut replayed = replay(trace, &gathered, &clocks)?;
        let (mut warnings, mut clock_spread) = (Vec::new(), None);
        if let Some(sign) = replayed.evidence.sign_of_disagreement(trace) {
            let Replayed { evidence, waits, .. } = replayed;
            drop(waits);
            clocks = evidence.clocks(trace.rank_count);
            replayed = replay(trace, &gathered, &clocks)?;
            let spread = *clock_spread.insert(trace.seconds(clocks.spread(evidence.latest)));
            let means = if evidence.has_collectives() { "collectives" } else { "messages" };
            let rest = match replayed.evidence.impossible {
                (0, _) => String::new(),
                (count, ticks) => format!(
                    ". {count} are still out of order by up to {}, and a wait may be wrong by as much",
                    in_time(trace.seconds(ticks))
                ),
            };
            warnings.push(format!(
                "the ranks' clocks disagree by up to {}: {sign}. Waits and pictures use clocks aligned on the {means}{rest}",
                in_time(spread)
            ));
        }
        warnings.extend(left_out(&gathered, &replayed));
        let (share, warning) = without_partners(trace, &gathered).unzip();
        warnings.extend(warning);
        let is_partial = share > Some(MOST_UNKNOWN_FOR_METRICS);
        Ok(Some(Self {
            gathered,
            waits: replayed.waits,
            clocks,
            clock_spread,
            is_partial,
            warnings,
        }))
    }

    /// Gives `take` the longest wait of each call, by rank, thread and time.
    pub(super) fn each(&self, mut take: impl FnMut(&Wait) -> Result<()>) -> Result<()> {
        let (mut waits, call) = (self.waits.read()?, |it: &Wait| (it.rank, it.thread, it.start));
        while let Some(wait) = waits.next()? {
            while waits.next_if(|shorter| call(shorter) == call(&wait))?.is_some() {}
            take(&wait)?;
        }
        Ok(())
    }

    /// Gives `take` the two ends of each message that passes the filters.
    pub(super) fn messages(
        &self,
        trace: &Trace,
        mut take: impl FnMut([Place; 2]) -> Result<()>,
    ) -> Result<()> {
        let draw = |send: &gather::End, receive: &gather::End| {
            let ([receiver, sender, ..], call) = (send.channel, receive.call);
            let arrival = call.enter.max(call.leave - 1);
            let ends =
                [(sender, send.post.thread, send.post.time), (receiver, call.thread, arrival)];
            let is_shown =
                |(rank, _, time): &Place| trace.is_chosen(*rank) && trace.window.contains(time);
            if !ends.iter().all(is_shown) {
                return Ok(());
            }
            take(ends.map(|(rank, thread, time)| (rank, thread, self.clocks.aligned(rank, time))))
        };
        self.gathered.messages(draw).map(drop)
    }
}

/// The share of the exchanges' time that is in calls which name no partner, and a warning, unless it is tiny.
fn without_partners(trace: &Trace, gathered: &Gathered) -> Option<(f64, String)> {
    let ticks = &gathered.gaps.ticks;
    let [known, unknown] =
        [0, 1].map(|at| ticks.values().map(|it| trace.seconds(it[at])).sum::<f64>());
    let share =
        Some(unknown / (known + unknown)).filter(|share| *share > MOST_UNKNOWN_IN_SILENCE)?;
    let name = trace.functions[*ticks.iter().max_by_key(|(_, it)| it[1])?.0 as usize].name;
    let rest =
        if share > MOST_UNKNOWN_FOR_METRICS { ", and there are no metrics of waits" } else { "" };
    let time = in_time(unknown);
    Some((
        share,
        format!(
            "the trace names no partner for {time} of calls, mostly of {name}, so the waits in those are not known{rest}"
        ),
    ))
}

fn left_out(gathered: &Gathered, replayed: &Replayed) -> Option<String> {
    let gaps = &gathered.gaps;
    let parts = [
        (gaps.blind_receives.values().sum(), "non-blocking receive", "whose end is not recorded"),
        (replayed.unmatched, "message", "whose other side is not known"),
        (replayed.incomplete_collectives, "collective", "whose other ranks' calls are not known"),
        (gaps.unknown_peers, "call", "on an undefined communicator or between two groups"),
    ];
    let parts = parts.iter().filter(|(count, ..)| *count > 0);
    let parts =
        Vec::from_iter(parts.map(|(count, noun, why)| format!("{} {why}", counted(*count, noun))));
    (!parts.is_empty()).then(|| format!("the waits leave out {}", parts.join(", and ")))
}
