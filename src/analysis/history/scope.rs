//! Which runs of a history count: one branch's, less those that are excluded.

use std::collections::{BTreeMap, BTreeSet};

use super::DAY;
use crate::formats::table::{Context, Table};
use crate::history_store::decisions::{Decisions, Exclusion};
use crate::model::Timestamp;
use crate::support::{Error, Result, counted, some_of};

const MAIN_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub(super) struct Scope<'a> {
    /// `None` stands for the runs that name no branch.
    pub(super) branch: Option<String>,
    /// Runs that name no branch count as the main one's.
    is_main: bool,
    decisions: &'a Decisions,
    pub(super) notes: Vec<String>,
}

fn excludes(exclusion: &Exclusion, context: &Context) -> bool {
    context.is_named(&exclusion.run, exclusion.on)
        && exclusion
            .machine
            .as_ref()
            .is_none_or(|machine| Some(machine) == context.machine.as_ref())
}

fn is_excluded(decisions: &Decisions, context: &Context) -> bool {
    decisions.excluded.iter().any(|exclusion| excludes(exclusion, context))
}

impl<'a> Scope<'a> {
    pub(super) fn new(
        tables: &[Table],
        wanted: Option<&str>,
        decisions: &'a Decisions,
    ) -> Result<Self> {
        let contexts = || tables.iter().flat_map(|table| &table.contexts);
        let mut runs = BTreeMap::<Option<&str>, BTreeSet<_>>::new();
        contexts().for_each(|context| {
            _ = runs
                .entry(context.branch.as_deref())
                .or_default()
                .insert((&context.run_id, context.time))
        });
        let usual = MAIN_BRANCHES.into_iter().map(Some).find(|branch| runs.contains_key(branch));
        // Runs from before the CPU was recorded had no branch from CI either, and the named ones
        // continue them. So they do not outnumber those.
        let are_continued = contexts().any(|it| it.cpu.is_some() && it.branch.is_some())
            && contexts().all(|it| it.cpu.is_none() || it.branch.is_some());
        let candidates = runs.iter().filter(|(branch, _)| branch.is_some() || !are_continued);
        let main =
            usual.or_else(|| Some(*candidates.max_by_key(|(_, runs)| runs.len())?.0)).flatten();
        let names = Vec::from_iter(runs.keys().flatten());
        // Runs that name no branch at all may be any branch's, so the user's word stands.
        if let Some(wanted) = wanted.filter(|wanted| !names.is_empty() && !names.contains(&wanted))
        {
            return Err(Error::Usage(format!(
                "no run is of the branch {wanted:?}; there are {}",
                some_of(&names, 10)
            )));
        }
        let (branch, mut notes) = (wanted.or(main), Vec::new());
        let is_main = branch == main || names.is_empty();
        let others = Vec::from_iter(names.iter().filter(|name| Some(***name) != branch));
        if wanted.is_none() && !others.is_empty() {
            let chosen = branch.map_or("The runs that name no branch are".to_owned(), |branch| {
                format!("The branch {branch} is")
            });
            notes.push(format!(
                "{chosen} taken for the main one, and {} left out; --branch chooses.",
                some_of(&others, 3)
            ));
        }
        if let Some((branch, unnamed)) = branch.zip(runs.get(&None)).filter(|_| is_main) {
            notes.push(format!(
                "{} without a branch taken as runs of {branch}.",
                counted(unnamed.len() as u64, "run")
            ));
        }
        let (used, unused): (Vec<_>, Vec<_>) = decisions
            .excluded
            .iter()
            .partition(|exclusion| contexts().any(|context| excludes(exclusion, context)));
        for (exclusions, start) in [
            (used, "The decisions exclude"),
            (unused, "The decisions exclude runs that this history does not have:"),
        ] {
            let ids = Vec::from_iter(exclusions.iter().map(|exclusion| &exclusion.run));
            notes.extend((!ids.is_empty()).then(|| format!("{start} {}.", some_of(&ids, 3))));
        }
        let mut unknown =
            BTreeSet::from_iter(decisions.accepted.iter().filter_map(|it| it.at.as_ref()));
        for context in contexts().filter(|context| !is_excluded(decisions, context)) {
            unknown.remove(&context.run_id);
        }
        let unknown = Vec::from_iter(unknown);
        notes.extend((!unknown.is_empty()).then(|| {
            format!(
                "The decisions accept nothing at {}, since no such run is judged; `at` takes a run's id.",
                some_of(&unknown, 3)
            )
        }));
        let mut scope = Self { branch: branch.map(str::to_owned), is_main, decisions, notes };
        let last = contexts().filter(|context| scope.has(context)).max_by_key(|it| it.time);
        scope.notes.extend(last.filter(|last| last.time > Timestamp::now().unix_micros() + DAY).map(|last| {
            format!(
                "The run {} is dated {}, and until then no other run makes a change new; if its clock was wrong, exclude it.",
                last.run_id,
                Timestamp::from_unix_micros(last.time).naive().date()
            )
        }));
        Ok(scope)
    }

    pub(super) fn has(&self, context: &Context) -> bool {
        let is_on_branch =
            context.branch == self.branch || (context.branch.is_none() && self.is_main);
        is_on_branch && !is_excluded(self.decisions, context)
    }
}
