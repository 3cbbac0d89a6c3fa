//! Which branch is the main one, and that runs which name none are its.

use std::collections::{BTreeMap, BTreeSet};

use super::Inference;
use crate::dataset::Context;
use crate::support::{Error, Result, some_of};

/// How the branch begins that is named after a pull request. Such a one is never the main one.
pub(crate) const PULL_REQUEST: &str = "pull/";
const MAIN_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub(crate) struct Branch {
    /// `None` stands for the runs that name no branch.
    pub(crate) name: Option<String>,
    is_main: bool,
    pub(crate) notes: Vec<Inference>,
}

impl Branch {
    /// The `wanted` branch, or else the main one.
    pub(crate) fn choose(contexts: &[&Context], wanted: Option<&str>) -> Result<Self> {
        let mut runs = BTreeMap::<Option<&str>, BTreeSet<_>>::new();
        for context in contexts {
            runs.entry(context.branch.as_deref()).or_default().insert(context.run_key());
        }
        let names: Vec<&str> = runs.keys().flatten().copied().collect();
        // Runs that name no branch at all may be any branch's, so the user's word stands.
        if let Some(wanted) = wanted.filter(|wanted| !names.is_empty() && !names.contains(wanted)) {
            let message =
                format!("no run is of the branch {wanted:?}; there are {}", some_of(&names, 10));
            return Err(Error::refusal("unknown_branch", message));
        }

        // Runs from before the CPU was recorded had no branch from CI either, and the named ones
        // continue them. So they do not outnumber those.
        let with_cpu = || {
            contexts
                .iter()
                .filter(|context| context.cpu.is_some() && !context.unstored.is_cpu_assumed)
        };
        let are_continued =
            with_cpu().count() > 0 && with_cpu().all(|context| context.branch.is_some());
        let candidates = runs.iter().filter(|(branch, _)| branch.is_some() || !are_continued);
        let is_of_project =
            |branch: &Option<&str>| !branch.is_some_and(|name| name.starts_with(PULL_REQUEST));
        let with_most_runs = candidates
            .max_by_key(|(branch, runs)| (is_of_project(branch), runs.len()))
            .and_then(|(branch, _)| *branch);
        let main = MAIN_BRANCHES.into_iter().find(|usual| names.contains(usual)).or(with_most_runs);

        let chosen = wanted.or(main);
        let is_main = chosen == main || names.is_empty();
        let mut notes = Vec::new();
        let others: Vec<String> =
            names.iter().filter(|name| Some(**name) != chosen).map(ToString::to_string).collect();
        if wanted.is_none() && !others.is_empty() {
            notes.push(Inference::MainBranch { chosen: chosen.map(str::to_owned), others });
        }
        if let Some((branch, unnamed)) = chosen.zip(runs.get(&None)).filter(|_| is_main) {
            notes.push(Inference::RunsWithoutBranch {
                count: unnamed.len(),
                branch: branch.to_owned(),
            });
        }
        Ok(Self { name: chosen.map(str::to_owned), is_main, notes })
    }

    pub(crate) fn has(&self, context: &Context) -> bool {
        context.branch == self.name || (context.branch.is_none() && self.is_main)
    }
}
