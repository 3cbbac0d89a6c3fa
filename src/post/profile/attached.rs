//! Finds the profiles that are attached to the tests of run directories.

use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;

use crate::ingest::{find, load};
use crate::support::with_rank;

/// The folder, among a result's attachments, of the profiles that its parts came from.
pub(in crate::post) const FOLDER: &str = "profile";

/// For each test, the profiles of the latest of these runs that has any.
pub(crate) fn attached_profiles(
    paths: &[PathBuf],
    run_ids: &[String],
) -> HashMap<String, Vec<PathBuf>> {
    let is_profile = |path: &&Path| {
        path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
            && path.components().all(|name| matches!(name, Component::Normal(_)))
    };
    let directories = paths.iter().filter(|path| find::holds_runs(path));
    let mut runs: Vec<_> =
        directories.filter_map(|path| load(path).ok()).flat_map(|own| own.runs).collect();
    runs.retain(|run| run_ids.contains(&run.run_id));
    runs.sort_by_key(|run| run.began());
    let mut found = HashMap::default();
    for test in runs.iter().flat_map(|run| &run.results) {
        let attached = test.result.attachments.iter().map(Path::new).filter(is_profile);
        let files: Vec<PathBuf> =
            attached.filter_map(|path| Some(test.directory()?.join(path))).collect();
        if !files.is_empty() {
            found.insert(with_rank(&test.result.perf_case_name, test.result.rank), files);
        }
    }
    found
}
