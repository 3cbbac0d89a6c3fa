//! Every verdict of a comparison, in order.
//!
//! A million rows would take gigabytes, so only their verdicts are held. A row is worked out again
//! when it is asked for.

use super::comparison::Comparison;
use super::draft::{PreliminaryVerdict, Tested, Topic};
use super::obstacles::Gaps;
use super::overall::Gathered;
use super::paired_test::FEWEST_ROUNDS;
use super::row::{Evidence, Row, Verdict};
use super::rows::{Matched, Removed};
use super::sides::Sides;
use super::tally::{Obstacle, Tally};
use crate::judge::explain::Explanation;
use crate::judge::gate::Gate;
use crate::judge::mirrors::is_rate;
use crate::judge::note::Note;
use crate::judge::remark::Remark;
use crate::judge::stats::inference::q_values;
use crate::model::Side;
use crate::support::{Error, Result, counted, parallel, some_of, texts_and_codes};

/// How many tests or rows one thread takes at a time.
const BLOCK: usize = 256;

pub(crate) struct Judgement<'a> {
    matched: Matched<'a>,
    pub(crate) sides: &'a Sides,
    /// The worst first.
    pub(crate) verdicts: Vec<HeldRow>,
    /// How many rows a statistical test decides.
    tested: usize,
    /// The false-discovery rate of each direction.
    rate: f64,
    pub(crate) notes: Vec<Note>,
    pub(crate) tally: Tally,
    /// What the profiles of a paired run showed after its verdict.
    pub(crate) profiled: Option<&'a Explanation>,
}

/// What is held of a row.
pub(crate) struct HeldRow {
    pair: u32,
    /// The key of its metric, or `None` for the state of its test.
    key: Option<u32>,
    worsening: f64,
    q_value: f64,
    is_significant: bool,
    verdict: Verdict,
    evidence: Option<Evidence>,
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
        let gate = sides.gate.as_ref().unwrap_or(self);
        let matched = Matched::new(gate, sides)?;
        // A paired run ends on a change in either direction, so the two share the rate.
        let rate = gate.false_discovery_rate / if sides.is_paired() { 2.0 } else { 1.0 };
        let (mut verdicts, tested, gathered) = preliminary_verdicts(&matched, rate)?;
        correct_for_false_discoveries(&mut verdicts, &tested, rate);
        let unsettled = sides
            .used
            .rounds
            .and_then(|rounds| obstacle_of_rounds(rounds, &verdicts, &tested, rate));
        verdicts.sort_unstable_by(|left, right| {
            let sign = if left.verdict == Verdict::Improved { -1.0 } else { 1.0 };
            let urgency = (sign * right.worsening).total_cmp(&(sign * left.worsening));
            let order_of_tests = || (left.pair, left.key).cmp(&(right.pair, right.key));
            left.verdict.cmp(&right.verdict).then(urgency).then_with(order_of_tests)
        });

        let rows = verdicts.iter().map(|row| (row.pair as usize, row.verdict, row.evidence));
        let mut tally = Tally::new(rows, matched.pairs.tests.len());
        tally.obstacle = obstacle(&matched, &gathered, &verdicts, tally.is_judged)?.or(unsettled);
        tally.is_paired = sides.is_paired();
        tally.is_judged &= !sides.is_own_base;
        let notes = gathered.notes(&matched);
        Ok(Judgement {
            matched,
            sides,
            verdicts,
            tested: tested.len(),
            rate,
            notes,
            tally,
            profiled: None,
        })
    }
}

/// The rows in the order of their tests; the statistical tests, each with the index of its row; and what the rows had to say.
type Preliminaries<'a> = (Vec<HeldRow>, Vec<(usize, Tested)>, Gathered<'a>);

fn preliminary_verdicts<'a>(matched: &'a Matched, rate: f64) -> Result<Preliminaries<'a>> {
    let judge_pair = |index: usize| {
        let pair = matched.pair(index);
        let test = pair.test.subject().name;
        let (mut rows, mut topics, mut removed) = (Vec::new(), Vec::new(), Removed::default());
        for key in pair.keys(&mut removed) {
            let draft = pair.draft(key, false)?;
            let metric = draft.measure.map_or(test, |measure| measure.name_for_people(test));
            topics.extend(
                draft
                    .topics
                    .iter()
                    .map(|topic| (*topic, if topic.is_about_metrics() { metric } else { test })),
            );
            rows.push((key, draft.preliminary(rate)));
        }
        Ok((index as u32, rows, topics, removed))
    };
    let (mut verdicts, mut tested, mut gathered) = (Vec::new(), Vec::new(), Gathered::default());
    // Nearly every series gets a row, and growing would copy them all.
    verdicts.reserve_exact(matched.sides.dataset().series.len());
    in_blocks(matched.pairs.tests.len(), judge_pair, |(pair, rows, topics, removed)| {
        gathered.removed.by_patterns += removed.by_patterns;
        gathered.removed.by_rules += removed.by_rules;
        for (topic, name) in topics {
            gathered.topics.entry(topic).or_default().insert(name);
        }
        for (key, PreliminaryVerdict { verdict, evidence, worsening, test }) in rows {
            gathered.thin +=
                usize::from(matches!(evidence, Some(Evidence::Samples | Evidence::Size)));
            gathered.by_thresholds += usize::from(evidence == Some(Evidence::Thresholds));
            gathered.failed_new_tests += usize::from(verdict == Verdict::New && key.is_none());
            tested.extend(test.map(|test| (verdicts.len(), test)));
            verdicts.push(HeldRow {
                pair,
                key,
                worsening,
                q_value: 1.0,
                is_significant: false,
                verdict,
                evidence,
            });
        }
        Ok(())
    })?;
    Ok((verdicts, tested, gathered))
}

fn correct_for_false_discoveries(verdicts: &mut [HeldRow], tested: &[(usize, Tested)], rate: f64) {
    let [of_worse, of_better] = [0, 1].map(|way| {
        q_values(&tested.iter().map(|(_, test)| test.p_values[way]).collect::<Vec<_>>())
    });
    for (index, (row, test)) in tested.iter().enumerate() {
        let row = &mut verdicts[*row];
        row.q_value = of_worse[index];
        row.is_significant =
            if test.is_better { of_better[index] } else { of_worse[index] } <= rate;
        if row.is_significant {
            row.verdict = test.if_significant;
        }
    }
}

/// Why a paired run of so many rounds cannot pass with the rows that it left unsettled.
fn obstacle_of_rounds(
    rounds: usize,
    verdicts: &[HeldRow],
    tested: &[(usize, Tested)],
    rate: f64,
) -> Option<Obstacle> {
    let is_open = |row: &HeldRow| row.verdict == Verdict::Inconclusive;
    // An exact metric needs no statistical test, and so no more rounds than one.
    if rounds < FEWEST_ROUNDS as usize && (!tested.is_empty() || verdicts.iter().any(is_open)) {
        return Some(Obstacle::TooFewRounds { rounds });
    }
    let level = rate / tested.len() as f64;
    let leaning =
        tested.iter().filter(|(row, test)| is_open(&verdicts[*row]) && test.leaning <= level);
    match leaning.count() {
        0 => None,
        metrics => Some(Obstacle::LeansWorse { metrics }),
    }
}

/// Why the gate cannot pass, whatever its verdicts. It is an error if the sides have nothing in common.
fn obstacle(
    matched: &Matched,
    gathered: &Gathered,
    verdicts: &[HeldRow],
    is_judged: bool,
) -> Result<Option<Obstacle>> {
    let Matched { sides, pairs, .. } = matched;
    if is_judged && !sides.blank_files.is_empty() {
        return Ok(Some(Obstacle::BlankFiles { names: sides.blank_files.clone() }));
    }
    let is_lacking = |row: &HeldRow| {
        let remark = pairs.remarks.get(&(row.pair as usize));
        let is_excused =
            matches!(remark, Some(Remark::TestDidNotRun { state, .. }) if state != "running");
        row.verdict == Verdict::Missing && !is_excused
    };
    let has_new_value = verdicts.iter().any(|row| row.verdict == Verdict::New && row.key.is_some());
    let gaps = Gaps { in_new: verdicts.iter().any(is_lacking), in_base: has_new_value };
    if let Some(obstacle) = sides.incomplete_run(gaps).filter(|_| is_judged || has_new_value) {
        return Ok(Some(obstacle));
    }
    if is_judged {
        let mixed = gathered.topics.get(&Topic::NotToldApart);
        return Ok(mixed.map(|names| Obstacle::NotToldApart {
            names: names.iter().map(ToString::to_string).collect(),
        }));
    }
    let was_skipped = |row: &HeldRow| {
        matches!(pairs.remarks.get(&(row.pair as usize)), Some(Remark::TestDidNotRun { .. }))
    };
    if verdicts.iter().any(was_skipped) {
        return Ok(Some(Obstacle::AllSkipped));
    }
    let has_both_sides = |row: &HeldRow| {
        row.verdict == Verdict::New && matched.pair(row.pair as usize).has_on_both_sides(row.key)
    };
    let lacks_base = !sides.has_base() || pairs.lacks_fit_base;
    if has_new_value && (lacks_base || verdicts.iter().any(has_both_sides)) {
        return Ok(None);
    }
    if !sides.has_base() {
        let message = "the new side has no value to judge; check --only, --ignore and the config";
        return Err(Error::refusal("nothing_to_judge", message));
    }

    let [base, new] = [Side::Base, Side::New].map(|side| describe(sides, side));
    let mut cause = format!("the base has {base}, and the new has {new}");
    let removed = gathered.removed.by_patterns + gathered.removed.by_rules;
    if removed > 0 {
        cause += &format!("; --only, --ignore and the config removed {}", counted(removed, "row"));
    }
    cause.extend(
        sides.notes.iter().map(|note| format!(". {}", note.to_string().trim_end_matches('.'))),
    );
    let code = if has_new_value { "nothing_in_common" } else { "nothing_to_judge" };
    Err(Error::refusal(code, format!("the sides have no test and metric in common: {cause}")))
}

/// A side's first test, to show why it has no counterpart.
fn describe(sides: &Sides, side: Side) -> String {
    let dataset = sides.dataset();
    let mut tests = dataset.tests().filter_map(|test| sides.test(test, side));
    let Some(first) = tests.next() else { return "no result".to_owned() };
    let machine = sides
        .shown_machine(first.context())
        .map_or(String::new(), |machine| format!(" on {machine}"));
    let names: Vec<&str> =
        first.metrics().filter_map(|(_, rows)| dataset.subject(&rows[0]).metric()).collect();
    let metrics = if names.is_empty() { "no metric".to_owned() } else { some_of(&names, 3) };
    let count = counted(1 + tests.count() as u64, "test");
    format!("{count}, such as {:?}{machine} with {metrics}", first.subject().join_name())
}

impl Judgement<'_> {
    /// Gives `take` what `format` makes of each of the first `count` rows.
    pub(crate) fn each_row<T>(
        &self,
        count: usize,
        format: impl Fn(Row) -> T + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        in_blocks(count.min(self.verdicts.len()), |index| self.row(index, false).map(&format), take)
    }

    fn row(&self, index: usize, keeps_values: bool) -> Result<Row> {
        let HeldRow { pair, key, q_value, is_significant, .. } = self.verdicts[index];
        let pair = self.matched.pair(pair as usize);
        let mut draft = pair.draft(key, keeps_values)?;
        let more_rounds = draft.settle(is_significant, self.rate, self.rate / self.tested as f64);
        let mut row = pair.row(draft, q_value, more_rounds);
        if matches!(row.verdict, Verdict::Regressed | Verdict::OutOfBounds) && row.change.is_some()
        {
            row.parts = pair.top_parts(key, &row.metric, row.runs.0);
            if let Some(profiled) = self
                .profiled
                .filter(|own| row.parts.is_empty() && own.is_about(&row.name, &row.metric))
            {
                row.parts = profiled.top_causes();
            }
        }
        Ok(row)
    }

    /// The first `count` rows. `keeps_values` also keeps what each verdict used, for pictures.
    pub(crate) fn comparison(&self, count: usize, keeps_values: bool) -> Result<Comparison> {
        let rows =
            parallel::map(0..count.min(self.verdicts.len()), |index| self.row(index, keeps_values));
        let (notes, coded_notes) = texts_and_codes(&self.notes);
        Ok(Comparison {
            rows: rows.into_iter().collect::<Result<_>>()?,
            notes,
            coded_notes,
            runs: self.sides.used.clone(),
            warnings: self.sides.warnings.clone(),
            tally: self.tally.clone(),
        })
    }

    /// Whether a test has a rank above 0.
    pub(crate) fn has_ranks(&self) -> bool {
        let subjects = &self.sides.dataset().subjects;
        (0..subjects.len() as u32).any(|number| subjects.parts(number).rank > Some(0))
    }

    pub(crate) fn has_rates(&self) -> bool {
        let subjects = &self.sides.dataset().subjects;
        let mut measures = (0..subjects.len() as u32).filter_map(|number| subjects.measure(number));
        measures.any(|measure| is_rate(measure.unit.as_deref()))
    }

    /// How many rows come before those with this verdict.
    pub(crate) fn rows_before(&self, verdict: Verdict) -> usize {
        self.verdicts.partition_point(|row| row.verdict < verdict)
    }
}
