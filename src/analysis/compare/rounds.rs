//! The rounds of a paired run, as the two sides of a comparison.

use std::collections::BTreeMap;

use super::selection::{Loaded, describe};
use super::sides::Sides;
use super::{Gate, naming};
use crate::model::{Conditions, Side};
use crate::support::{Error, Result, counted};

impl Sides {
    fn is_paired<D>(&self, loaded: &Loaded<D>) -> bool {
        loaded.attempts().any(|attempt| self.catalog.conditions(attempt.conditions).round.is_some())
    }

    /// Takes the paired runs out of `runs`, and returns the one that is to be judged, if any.
    ///
    /// Their values were measured for each other, so they are compared with no other run.
    pub(super) fn take_paired<D>(
        &mut self,
        runs: &mut Vec<Loaded<D>>,
        has_history: bool,
        gate: &Gate,
    ) -> Result<Option<Loaded<D>>> {
        let is_wanted = |index: usize| match &gate.new_run {
            Some(id) => *id == runs[index].run.run_id,
            None => runs.get(index + 1).is_none_or(|next| next.path != runs[index].path),
        };
        let wanted = (0..runs.len()).find(|index| {
            runs[*index].on_new_path && is_wanted(*index) && self.is_paired(&runs[*index])
        });
        let Some(judged) = wanted.map(|index| runs.remove(index)) else {
            let paired = runs.extract_if(.., |loaded| self.is_paired(loaded));
            self.used.left_out = paired.map(|loaded| loaded.run.run_id).collect();
            if !self.used.left_out.is_empty() {
                let runs = describe(&self.used.left_out, "paired run");
                self.notes.push(format!("The sides leave out {runs}; --new-run judges one."));
            }
            return Ok(None);
        };
        if has_history || runs.iter().any(|it| it.path != judged.path) {
            return Err(Error::Usage(format!(
                "run {} is a paired run, which has its own base; give its directory alone, with no --base",
                judged.run.run_id
            )));
        }
        self.used.left_out = runs.iter().map(|loaded| loaded.id().to_owned()).collect();
        if !runs.is_empty() && gate.new_run.is_none() {
            let runs = describe(&self.used.left_out, "earlier run");
            self.notes.push(format!("The directory also has {runs}; --new-run judges one."));
        }
        // The rounds ended when that gate was settled, so another might find too few of them.
        if let Some(config) = judged.run.sessions.iter().find_map(|it| it.ab_config.as_ref()) {
            let id = &judged.run.run_id;
            let (gate, taken) = gate.completed_by(config).map_err(|error| {
                Error::Usage(format!(
                    "the ab_config of run {id} cannot be read ({error}); upgrade perfscribe"
                ))
            })?;
            self.notes.extend(
                (!taken.is_empty()).then(|| format!("The run's own {} applies.", taken.join(", "))),
            );
            self.gate = Some(gate);
        }
        Ok(Some(judged))
    }

    /// Makes a run of each side of each whole round. It is an error if a side failed.
    pub(super) fn split_rounds<D>(&mut self, loaded: Loaded<D>) -> Result<[Vec<Loaded<D>>; 2]> {
        let (Loaded { run, tests, path, .. }, mut unpaired) = (loaded, 0);
        let mut rounds = BTreeMap::<u32, ([Vec<_>; 2], bool)>::new();
        for kept in tests {
            let attempt = &kept.test.0;
            let conditions = self.catalog.conditions(attempt.conditions);
            let Conditions { round: Some((round, side)), state, reason, is_cut_short, .. } =
                conditions
            else {
                unpaired += 1;
                continue;
            };
            if let Some(state) = state.filter(|_| !conditions.is_valid() && !is_cut_short) {
                let reason = reason.as_ref().map_or(String::new(), |text| format!(": {text}"));
                return Err(Error::Usage(format!(
                    "run {} has no verdict, since {} is {state} on the {side} side of round {round}{reason}",
                    run.run_id,
                    self.catalog.text(attempt.name)
                )));
            }
            let (sides, is_broken) = rounds.entry(*round).or_default();
            *is_broken |= is_cut_short;
            sides[*side as usize].push(kept);
        }
        let begun = rounds.len();
        rounds.retain(|_, (sides, is_broken)| !*is_broken && !sides.iter().any(Vec::is_empty));
        let count = rounds.len();
        if count == 0 {
            let id = &run.run_id;
            return Err(Error::Usage(format!("run {id} was cut short in its first round")));
        }
        let mut runs = [Vec::new(), Vec::new()];
        for (sides, _) in rounds.into_values() {
            for (side, tests) in [Side::Base, Side::New].into_iter().zip(sides) {
                let (on_base_path, on_new_path) = (side == Side::Base, side == Side::New);
                let (run, label) = (run.clone(), String::new());
                runs[side as usize].push(Loaded {
                    run,
                    tests,
                    path,
                    on_base_path,
                    on_new_path,
                    label,
                });
            }
        }
        let mut runs = Vec::from_iter(runs.into_iter().flatten());
        self.notes.extend(naming::by_variant(&mut runs, &mut self.catalog));
        for (count, noun, which) in
            [(begun - count, "round", "that did not end"), (unpaired, "result", "of no round")]
        {
            let some = counted(count as u64, noun);
            self.notes
                .extend((count > 0).then(|| format!("The verdict leaves out {some} {which}.")));
        }
        self.used.rounds = Some(count);
        let new = runs.split_off(count);
        Ok([runs, new])
    }
}

/// A paired run that is still being recorded.
#[cfg(feature = "cli")]
pub(crate) struct Rounds {
    sides: Sides,
    recorded: Loaded<()>,
}

#[cfg(feature = "cli")]
impl Rounds {
    pub(crate) fn new(run_id: &str) -> Result<Self> {
        let run = crate::model::Run { run_id: run_id.to_owned(), ..Default::default() };
        let mut sides = Sides::default();
        Ok(Self { recorded: sides.held(&run, true)?, sides })
    }

    /// Keeps only the observations of these results.
    pub(crate) fn add(&mut self, results: Vec<crate::model::PerfResult>) -> Result<()> {
        let held = self.sides.held(&results.into_iter().collect(), true)?;
        self.recorded.tests.extend(held.tests);
        Ok(())
    }

    /// The sides as `compare` would read them from the journal now.
    pub(crate) fn sides(&mut self) -> Result<&Sides> {
        let catalog = std::mem::take(&mut self.sides.catalog);
        let mut sides = Sides { catalog, ..Sides::default() };
        let runs = sides.split_rounds(self.recorded.copy())?;
        self.sides = sides.with(runs);
        Ok(&self.sides)
    }
}
