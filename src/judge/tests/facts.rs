//! Rule 1: facts are recorded, not guessed.

use std::path::Path;

use proptest::prelude::*;

use super::config;
use super::suite::{HOUR, PlannedRun, compare, nights, verdicts};

/// Each gives the folder of a night's run in an environment.
const LAYOUTS: [fn(usize, &str) -> String; 4] = [
    |night, environment| format!("night{night}/{environment}"),
    |night, environment| format!("{night}/{environment}"),
    |night, environment| format!("{environment}-{}", 100 - night),
    |_, _| "all".to_owned(),
];

/// Records the last night as the new side, and gives the two sides' paths.
fn lay_out(runs: &[PlannedRun], root: &Path, layout: usize) -> [Vec<std::path::PathBuf>; 2] {
    for run in runs {
        let side = if run.night == runs[runs.len() - 1].night { "new" } else { "base" };
        run.record(&root.join(side).join(LAYOUTS[layout](run.night, run.name)));
    }
    ["base", "new"].map(|side| vec![root.join(side)])
}

proptest! {
    #![proptest_config(config(5))]

    #[test]
    fn folders_and_hours_do_not_matter_where_runs_state_what_they_are(
        runs in nights(),
        hours in prop::collection::vec(0..22_i64, 28),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let [base, new] = lay_out(&runs, &folder.path().join("usual"), 0);
        let expected = verdicts(&base, &new);
        let mut delayed = runs.clone();
        delayed.iter_mut().zip(hours).for_each(|(run, hours)| run.delay(hours * HOUR));
        for layout in 1..LAYOUTS.len() {
            let [base, new] = lay_out(&delayed, &folder.path().join(layout.to_string()), layout);
            prop_assert_eq!(&verdicts(&base, &new), &expected);
            let notes = compare(&base, &new).coded_notes;
            prop_assert!(notes.iter().all(|note| note.code != "environments_from_folders"));
        }
    }

    #[test]
    fn what_is_inferred_gives_the_same_verdicts_and_is_said(runs in nights(), layout in 0..2_usize) {
        let folder = tempfile::tempdir().unwrap();
        let [base, new] = lay_out(&runs, &folder.path().join("stated"), 0);
        let expected = verdicts(&base, &new);
        let mut bare = runs;
        for run in &mut bare {
            run.session.environment = None;
            run.session.batch = None;
        }
        let [base, new] = lay_out(&bare, &folder.path().join("bare"), layout);
        prop_assert_eq!(verdicts(&base, &new), expected);
        let notes = compare(&base, &new).coded_notes;
        let note = notes.iter().find(|note| note.code == "environments_from_folders");
        prop_assert!(note.is_some_and(|note| note.text.contains("--environment")));
    }
}
