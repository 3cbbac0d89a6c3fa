//! Every verdict of a comparison, in order.
//!
//! A million rows would take gigabytes, so only their verdicts are held. A row is worked out again
//! when it is asked for.

use super::catalog::Name;
use super::pairing::Pairs;
use super::rows::Pair;
use super::series::Side;
use super::sides::Sides;
use super::{Comparison, Evidence, Gate, Row, Tally, Verdict};
use crate::analysis::stats::inference::q_values;
use crate::support::{Error, Result, counted, parallel, some_of};

/// How many tests or rows one thread takes at a time.
const BLOCK: usize = 256;

pub(crate) struct Judgement<'a> {
    pub(super) gate: &'a Gate,
    pub(super) sides: &'a Sides,
    pub(super) pairs: Pairs,
    /// The worst first.
    pub(crate) verdicts: Vec<Judged>,
    /// How many rows a statistical test decides.
    tested: usize,
    pub(crate) notes: Vec<String>,
}

/// What is held of a row.
pub(crate) struct Judged {
    pub(super) pair: u32,
    pub(super) key: Option<Name>,
    /// Its place before sorting.
    order: u32,
    worsening: f64,
    q_value: f64,
    is_significant: bool,
    pub(crate) verdict: Verdict,
    pub(crate) evidence: Option<Evidence>,
}

/// A row whose verdict waits for the false-discovery rate.
struct Tested {
    /// For a change to the worse, and for one to the better.
    p_values: [f64; 2],
    is_better: bool,
    if_significant: Verdict,
}

/// Gives `take` what `work` makes of each number below `count`, in order.
fn in_blocks<T>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut starts = (0..count).step_by(BLOCK);
    parallel::in_order(
        |(start, _): &mut (usize, Vec<Result<T>>)| {
            starts.next().map(|next| *start = next).is_some()
        },
        |(start, made)| made.extend((*start..count.min(*start + BLOCK)).map(&work)),
        |(_, made)| made.drain(..).try_for_each(|one| take(one?)),
    )
}

impl Gate {
    pub(crate) fn judge<'a>(&'a self, sides: &'a Sides) -> Result<Judgement<'a>> {
        let (verdicts, notes) = Default::default();
        let mut judgement =
            Judgement { gate: self, sides, pairs: sides.pairs(), verdicts, tested: 0, notes };
        let (mut verdicts, mut tested) = (Vec::new(), Vec::new());
        in_blocks(
            judgement.pairs.tests.len(),
            |pair| judgement.measure(pair),
            |rows| {
                for (judged, test) in rows {
                    tested.extend(test.map(|test| (verdicts.len(), test)));
                    verdicts.push(Judged { order: verdicts.len() as u32, ..judged });
                }
                Ok(())
            },
        )?;
        if verdicts.iter().all(|judged| matches!(judged.verdict, Verdict::New | Verdict::Missing)) {
            let [base, new] = [&sides.base, &sides.new].map(|side| describe(side, sides));
            return Err(Error::Usage(format!(
                "the sides have no test and metric in common: the base has {base}, and the new has {new}"
            )));
        }

        let q_values = [0, 1].map(|way| {
            q_values(&Vec::from_iter(tested.iter().map(|(_, test)| test.p_values[way])))
        });
        for (index, (row, test)) in tested.iter().enumerate() {
            let judged = &mut verdicts[*row];
            judged.q_value = q_values[0][index];
            judged.is_significant =
                q_values[usize::from(test.is_better)][index] <= self.false_discovery_rate;
            judged.verdict =
                if judged.is_significant { test.if_significant } else { judged.verdict };
        }
        let urgency = |judged: &Judged| {
            if judged.verdict == Verdict::Improved { -judged.worsening } else { judged.worsening }
        };
        verdicts.sort_unstable_by(|left, right| {
            left.verdict
                .cmp(&right.verdict)
                .then(urgency(right).total_cmp(&urgency(left)))
                .then(left.order.cmp(&right.order))
        });
        (judgement.verdicts, judgement.tested) = (verdicts, tested.len());
        judgement.notes = judgement.overall_notes();
        Ok(judgement)
    }
}

impl Judgement<'_> {
    pub(super) fn pair(&self, index: usize) -> Pair<'_> {
        Pair::new(self.gate, self.sides, &self.pairs.tests[index], self.pairs.ambiguous.get(&index))
    }

    /// The rows of one pair, with the verdicts that they have unless they are significant.
    fn measure(&self, index: usize) -> Result<Vec<(Judged, Option<Tested>)>> {
        let (pair, rate) = (self.pair(index), self.gate.false_discovery_rate);
        let judged = |key| {
            let pending = pair.row(key, false)?;
            let tested = pending.p_values().map(|p_values| Tested {
                p_values,
                is_better: pending.row.verdict == Verdict::Improved,
                if_significant: pending.verdict(true, rate),
            });
            let (worsening, verdict, evidence) =
                (pending.row.worsening(), pending.verdict(false, rate), pending.row.evidence);
            Ok((
                Judged {
                    pair: index as u32,
                    key,
                    order: 0,
                    worsening,
                    q_value: 1.0,
                    is_significant: false,
                    verdict,
                    evidence,
                },
                tested,
            ))
        };
        pair.keys().into_iter().map(judged).collect()
    }

    /// Gives `take` what `format` makes of each of the first `count` rows.
    pub(crate) fn each_row<T>(
        &self,
        count: usize,
        format: impl Fn(Row) -> T + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        in_blocks(count.min(self.verdicts.len()), |index| self.row(index, false).map(&format), take)
    }

    fn row(&self, index: usize, keeps_samples: bool) -> Result<Row> {
        let Judged { pair, key, q_value, is_significant, .. } = self.verdicts[index];
        let pending = self.pair(pair as usize).row(key, keeps_samples)?;
        Ok(pending.settle(q_value, is_significant, self.gate.false_discovery_rate, self.tested))
    }

    /// The first `count` rows. `keeps_samples` also fetches the base's samples, for charts.
    pub(crate) fn comparison(&self, count: usize, keeps_samples: bool) -> Result<Comparison> {
        let count = count.min(self.verdicts.len());
        let mut rows = Vec::with_capacity(count);
        in_blocks(
            count,
            |index| self.row(index, keeps_samples),
            |row| {
                rows.push(row);
                Ok(())
            },
        )?;
        Ok(Comparison { rows, notes: self.notes.clone(), warnings: self.sides.warnings.clone() })
    }

    pub(crate) fn tally(&self) -> Tally {
        self.verdicts.iter().map(|judged| judged.verdict).collect()
    }
}

/// A side's first test, to show why it has no counterpart.
fn describe(side: &Side, sides: &Sides) -> String {
    let tests = side.tests(&sides.catalog);
    let Some(first) = tests.first().map(|id| side.test(id, &sides.catalog)) else {
        return "no result".to_owned();
    };
    let gpu =
        first.latest().machine.as_ref().map_or(String::new(), |machine| format!(" on {machine}"));
    let mut keys = Vec::new();
    first.add_keys(&mut keys, &mut Default::default());
    let metrics = some_of(&Vec::from_iter(keys.iter().map(|key| sides.catalog.text(*key))), 3);
    let metrics = if keys.is_empty() { "no metric" } else { &metrics };
    format!(
        "{}, such as {:?}{gpu} with {metrics}",
        counted(tests.len() as u64, "test"),
        first.join_name()
    )
}
