//! Every verdict of a comparison, in order.
//!
//! A million rows would take gigabytes, so only their verdicts are held. A row is worked out again
//! when it is asked for.

use super::catalog::Name;
use super::evidence::Outlook;
use super::notes::Remarks;
use super::pairing::Pairs;
use super::rows::Pair;
use super::series::{Side, metric_keys};
use super::sides::Sides;
use super::tally::Tally;
use super::{Comparison, Evidence, Gate, Row, Verdict};
use crate::analysis::stats::inference::q_values;
use crate::support::{Error, Result, counted, parallel, some_of};

/// How many tests or rows one thread takes at a time.
const BLOCK: usize = 256;

pub(crate) struct Judgement<'a> {
    pub(super) gate: &'a Gate,
    pub(crate) sides: &'a Sides,
    pub(super) pairs: Pairs,
    /// The worst first.
    pub(crate) verdicts: Vec<Judged>,
    /// How many rows a statistical test decides.
    tested: usize,
    /// The false-discovery rate of each direction.
    rate: f64,
    pub(crate) notes: Vec<String>,
    pub(crate) tally: Tally,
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

/// Gives `take` what `work` makes of each number below `count`, in order.
fn in_blocks<T>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut starts = (0..count).step_by(BLOCK);
    parallel::in_order(
        |block: &mut (usize, Vec<Result<T>>)| starts.next().map(|next| block.0 = next).is_some(),
        |(start, made)| made.extend((*start..count.min(*start + BLOCK)).map(&work)),
        |(_, made)| made.drain(..).try_for_each(|one| take(one?)),
    )
}

impl Gate {
    pub(crate) fn judge<'a>(&'a self, sides: &'a Sides) -> Result<Judgement<'a>> {
        sides.gate.as_ref().unwrap_or(self).judge_alone(sides)
    }

    fn judge_alone<'a>(&'a self, sides: &'a Sides) -> Result<Judgement<'a>> {
        let (pairs, mut verdicts, mut tested) = (sides.pairs(), Vec::new(), Vec::new());
        // A paired run ends on a change in either direction, so the two share the rate.
        let rate = self.false_discovery_rate / if sides.new.is_paired { 2.0 } else { 1.0 };
        let (mut remarks, mut removed) = (Remarks::new(), [0, 0]);
        let measure = |index| {
            let pair = Pair::new(self, sides, &pairs, index);
            let ((keys, removed), mut rows) = (pair.keys(), Vec::new());
            for key in keys {
                let pending = pair.row(key, false)?;
                rows.push((key, pending.outlook(rate), pending.remarks));
            }
            Ok((index as u32, pair.test.last().name, rows, removed))
        };
        in_blocks(pairs.tests.len(), measure, |(pair, name, rows, [by_flags, by_rules])| {
            removed = [removed[0] + by_flags, removed[1] + by_rules];
            for (key, Outlook { verdict, evidence, worsening, test }, own_remarks) in rows {
                for remark in own_remarks {
                    remarks
                        .entry(remark)
                        .or_default()
                        .insert(key.filter(|_| remark.is_about_metrics()).unwrap_or(name));
                }
                let (order, q_value, is_significant) = (verdicts.len() as u32, 1.0, false);
                tested.extend(test.map(|test| (verdicts.len(), test)));
                let judged = Judged {
                    pair,
                    key,
                    order,
                    worsening,
                    q_value,
                    is_significant,
                    verdict,
                    evidence,
                };
                verdicts.push(judged);
            }
            Ok(())
        })?;
        let obstacle = self.obstacle(sides, &pairs, &verdicts, removed[0] + removed[1])?;

        let p_values =
            |way: usize| Vec::from_iter(tested.iter().map(|(_, test)| test.p_values[way]));
        let q_values = [q_values(&p_values(0)), q_values(&p_values(1))];
        for (index, (row, test)) in tested.iter().enumerate() {
            let judged = &mut verdicts[*row];
            judged.q_value = q_values[0][index];
            if q_values[usize::from(test.is_better)][index] <= rate {
                (judged.is_significant, judged.verdict) = (true, test.if_significant);
            }
        }
        verdicts.sort_unstable_by(|left, right| {
            let sign = if left.verdict == Verdict::Improved { -1.0 } else { 1.0 };
            let urgency = (sign * right.worsening).total_cmp(&(sign * left.worsening));
            left.verdict.cmp(&right.verdict).then(urgency).then(left.order.cmp(&right.order))
        });
        let rows = verdicts.iter().map(|row| (row.pair as usize, row.verdict, row.evidence));
        let (tally, tested) = (Tally::new(rows, pairs.tests.len(), obstacle), tested.len());
        let judgement = Judgement {
            gate: self,
            sides,
            pairs,
            verdicts,
            tested,
            rate,
            notes: Vec::new(),
            tally,
        };
        Ok(Judgement { notes: judgement.overall_notes(&remarks, removed), ..judgement })
    }

    /// Why the gate cannot pass although it has verdicts. It is an error if the sides have nothing in common.
    fn obstacle(
        &self,
        sides: &Sides,
        pairs: &Pairs,
        verdicts: &[Judged],
        removed: u64,
    ) -> Result<Option<String>> {
        if verdicts.iter().any(|judged| !matches!(judged.verdict, Verdict::New | Verdict::Missing))
        {
            let files = some_of(&sides.blank_files, 3);
            return Ok((!files.is_empty()).then(|| format!("nothing was written to {files}")));
        }
        if verdicts
            .iter()
            .any(|judged| Pair::new(self, sides, pairs, judged.pair as usize).skip().is_some())
        {
            return Ok(Some("none of the base's tests ran".to_owned()));
        }
        let [base, new] = [&sides.base, &sides.new].map(|side| describe(side, sides));
        let mut cause = format!("the base has {base}, and the new has {new}");
        if removed > 0 {
            cause +=
                &format!("; --only, --ignore and the config removed {}", counted(removed, "row"));
        }
        cause.extend(sides.notes.iter().map(|note| format!(". {}", note.trim_end_matches('.'))));
        Err(Error::Usage(format!("the sides have no test and metric in common: {cause}")))
    }
}

impl Judgement<'_> {
    pub(super) fn pair(&self, index: usize) -> Pair<'_> {
        Pair::new(self.gate, self.sides, &self.pairs, index)
    }

    /// Gives `take` what `format` makes of each of the first `count` rows.
    #[cfg(feature = "cli")]
    pub(crate) fn each_row<T>(
        &self,
        count: usize,
        format: impl Fn(Row) -> T + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        in_blocks(count.min(self.verdicts.len()), |index| self.row(index, false).map(&format), take)
    }

    fn row(&self, index: usize, keeps_values: bool) -> Result<Row> {
        let Judged { pair, key, q_value, is_significant, .. } = self.verdicts[index];
        let pending = self.pair(pair as usize).row(key, keeps_values)?;
        Ok(pending.settle(q_value, is_significant, self.rate, self.tested))
    }

    /// The first `count` rows. `keeps_values` also keeps what each verdict used, for pictures.
    pub(crate) fn comparison(&self, count: usize, keeps_values: bool) -> Result<Comparison> {
        let rows =
            parallel::map(0..count.min(self.verdicts.len()), |index| self.row(index, keeps_values));
        let rows = rows.into_iter().collect::<Result<_>>()?;
        let (notes, tally, runs) =
            (self.notes.clone(), self.tally.clone(), self.sides.used.clone());
        Ok(Comparison { rows, notes, runs, warnings: self.sides.warnings.clone(), tally })
    }

    /// Whether a test has a rank above 0.
    #[cfg(feature = "cli")]
    pub(crate) fn has_ranks(&self) -> bool {
        (0..self.pairs.tests.len()).any(|index| self.pair(index).test.latest().rank > Some(0))
    }

    /// How many rows come before those with this verdict.
    #[cfg(feature = "cli")]
    pub(crate) fn rows_before(&self, verdict: Verdict) -> usize {
        self.verdicts.partition_point(|judged| judged.verdict < verdict)
    }
}

/// A side's first test, to show why it has no counterpart.
fn describe(side: &Side, sides: &Sides) -> String {
    let tests = side.tests(&sides.catalog);
    let Some(first) = tests.first().map(|id| side.test(id, &sides.catalog)) else {
        return "no result".to_owned();
    };
    let machine = first.latest().machine.as_ref();
    let gpu = machine.map_or(String::new(), |machine| format!(" on {machine}"));
    let keys = Vec::from_iter(metric_keys([first]).into_iter().map(|key| sides.catalog.text(key)));
    let metrics = if keys.is_empty() { "no metric".to_owned() } else { some_of(&keys, 3) };
    let tests = counted(tests.len() as u64, "test");
    format!("{tests}, such as {:?}{gpu} with {metrics}", first.join_name())
}
