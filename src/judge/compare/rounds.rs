//! The rounds of a paired run, as the two sides of a comparison.
//!
//! Their values were measured for each other, so they are compared with no other run.

use std::collections::BTreeMap;

use super::runs_used::RunsUsed;
use super::sides::Sides;
use crate::dataset::decisions::Decisions;
use crate::dataset::{Context, Dataset, Purpose, Round, Row, Table};
use crate::ingest::{SampleLists, Source, add_run};
use crate::judge::gate::Gate;
use crate::judge::history::History;
use crate::judge::history::scope::{self, Scope};
use crate::judge::note::Note;
use crate::model::{PerfResult, Run};
use crate::support::{Error, Result};

/// The source of the paired run that is to be judged, if any: the one that the gate names, or else
/// the last of a new path.
pub(super) fn wanted_source(dataset: &Dataset, sources: &[Source], gate: &Gate) -> Option<usize> {
    let is_wanted = |number: &usize| {
        let source = &sources[*number];
        let is_last = sources.get(number + 1).is_none_or(|next| next.given != source.given);
        source.is_new && gate.new_run.as_ref().map_or(is_last, |id| *id == source.run.run_id)
    };
    let paired = dataset.contexts.iter().filter(|context| context.unstored.round.is_some());
    paired.map(|context| context.unstored.source as usize).find(is_wanted)
}

pub(super) fn of_source(
    dataset: Dataset,
    sources: &[Source],
    number: usize,
    gate: &Gate,
) -> Result<Sides> {
    let Source { run, given, .. } = &sources[number];
    let id = &run.run_id;
    if sources.iter().any(|source| source.given != *given) {
        let message = format!(
            "run {id} is a paired run, which has its own base; give its directory alone, with no --base"
        );
        return Err(Error::refusal("paired_run_with_base", message));
    }
    let mut notes = Vec::new();
    let others = sources[..number].iter().chain(&sources[number + 1..]);
    let left_out: Vec<String> = others.filter_map(Source::shown_id).map(str::to_owned).collect();
    if !left_out.is_empty() && gate.new_run.is_none() {
        notes.push(Note::OtherRunsBesidePaired { runs: left_out.clone() });
    }
    // The rounds ended when that gate was settled, so another might find too few of them.
    let mut own_gate = None;
    if let Some(config) = run.sessions.iter().find_map(|session| session.ab_config.as_ref()) {
        let unreadable = |error| {
            Error::Usage(format!(
                "the ab_config of run {id} cannot be read ({error}); upgrade perfscribe"
            ))
        };
        let (gate, settings) = gate.completed_by(config).map_err(unreadable)?;
        if !settings.is_empty() {
            notes.push(Note::OwnSettingsApply { settings });
        }
        own_gate = Some(gate);
    }
    let mut sides = split(dataset, id, |context| context.unstored.source as usize == number)?;
    sides.notes.splice(..0, notes);
    sides.used.left_out = left_out;
    Ok(Sides { gate: own_gate, ..sides })
}

/// What one round has.
#[derive(Default)]
struct Contents {
    /// The indices of the base's contexts, and of the new side's.
    contexts: [Vec<u32>; 2],
    is_cut_short: bool,
}

/// Makes a run of each side of each whole round. It is an error if a side failed.
fn split(mut dataset: Dataset, id: &str, is_own: impl Fn(&Context) -> bool) -> Result<Sides> {
    let mut rounds = BTreeMap::<u32, Contents>::new();
    for (index, context) in (0..).zip(&dataset.contexts).filter(|(_, context)| is_own(context)) {
        if let Some(Round { number, is_new_side }) = context.unstored.round {
            rounds.entry(number).or_default().contexts[usize::from(is_new_side)].push(index);
        }
    }
    let mut first_failure: Option<(Round, &Row)> = None;
    let mut of_no_round = foldhash::HashSet::default();
    for series in &dataset.series {
        for row in dataset.rows(series).iter().filter(|row| is_own(dataset.context(row))) {
            let ending = dataset.ending(row);
            match dataset.context(row).unstored.round {
                None => _ = of_no_round.insert((series.key.test, row.context)),
                Some(round) if ending.is_cut_short => {
                    rounds.entry(round.number).or_default().is_cut_short = true
                }
                Some(round)
                    if ending.has_failed()
                        && first_failure.is_none_or(|(first, _)| round < first) =>
                {
                    first_failure = Some((round, row));
                }
                Some(_) => {}
            }
        }
    }
    if let Some((round, row)) = first_failure {
        return Err(failure(&dataset, id, round, row));
    }
    let begun = rounds.len();
    rounds.retain(|_, round| !round.is_cut_short && !round.contexts.iter().any(Vec::is_empty));
    if rounds.is_empty() {
        return Err(Error::refusal(
            "no_whole_round",
            format!("run {id} was cut short in its first round"),
        ));
    }

    let mut notes = Vec::new();
    if rounds.len() < begun {
        notes.push(Note::RoundsLeftOut { count: begun - rounds.len() });
    }
    if !of_no_round.is_empty() {
        notes.push(Note::ResultsOfNoRound { count: of_no_round.len() });
    }
    let [base, new] = [0, 1].map(|side| {
        rounds.values().flat_map(|round| round.contexts[side].clone()).collect::<Vec<_>>()
    });
    dataset.arrange(&[&base[..], &new].concat());
    let new_batches = dataset.runs[base.len()..].to_vec();
    let history =
        History::new(dataset, Scope { order: base, branch: None, notes }, Decisions::default());
    let ids = vec![id.to_owned()];
    let used =
        RunsUsed { base: ids.clone(), new: ids, rounds: Some(rounds.len()), ..RunsUsed::default() };
    Ok(Sides { used, ..Sides::new(history, new_batches) })
}

fn failure(dataset: &Dataset, id: &str, round: Round, row: &Row) -> Error {
    let subject = dataset.subject(row);
    let side = if round.is_new_side { "new" } else { "base" };
    let reason =
        subject.ending.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    let message = format!(
        "run {id} has no verdict, since {} is {} on the {side} side of round {}{reason}",
        subject.name, subject.ending.state, round.number
    );
    Error::refusal("side_failed", message)
}

/// A paired run that is still being recorded.
pub(crate) struct Rounds {
    run_id: String,
    table: Table,
    sides: Sides,
}

impl Rounds {
    pub(crate) fn new(run_id: &str) -> Self {
        Self { run_id: run_id.to_owned(), table: Table::default(), sides: Sides::default() }
    }

    /// Keeps only the rows of these results.
    pub(crate) fn add(&mut self, results: Vec<PerfResult>) -> Result<()> {
        let run = Run { run_id: self.run_id.clone(), ..results.into_iter().collect() };
        // A paired verdict takes one value of each round, and no samples.
        add_run(&mut self.table, &mut SampleLists::default(), &run, 0)
    }

    /// The sides as `compare` would read them from the journal now.
    pub(crate) fn sides(&mut self) -> Result<&Sides> {
        let mut table = self.table.clone();
        let notes = scope::name_series(&mut table, &Decisions::default(), |_| true);
        let order: Vec<u32> = (0..table.contexts.len() as u32).collect();
        self.sides =
            split(Dataset::new(table, Purpose::Comparison, &order), &self.run_id, |_| true)?;
        self.sides.notes.splice(..0, notes);
        Ok(&self.sides)
    }
}
