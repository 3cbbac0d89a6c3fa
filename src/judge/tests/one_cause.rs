//! Rule 7: one cause is one finding, which fails one gate.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::config;
use super::tables::{findings, row, write};
use crate::dataset::Labels;
use crate::dataset::store::Store;
use crate::judge::compare::Gate;
use crate::judge::history::{History, Source};

const CULPRIT: usize = 30;
const NIGHTS: usize = 60;

/// Each machine measures every second or third commit. One commit slows each test by its factor.
fn night(night: usize, factors: &[f64], noise: &[f64]) -> String {
    let mut rows = String::new();
    for (machine, period, phase) in [("A100", 2, 0), ("H100", 3, 2)] {
        for (test, factor) in factors.iter().enumerate().filter(|_| night % period == phase) {
            let level = if night >= CULPRIT { 100.0 * factor } else { 100.0 };
            rows += &row(
                night,
                machine,
                &format!("test{test}"),
                level * noise[(7 * night + 3 * test + period) % noise.len()],
            );
        }
    }
    rows
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn one_commit_fails_one_gate_however_adds_and_gates_take_turns(
        factors in prop::collection::vec(1.09..2.0, 3),
        noise in prop::collection::vec(0.99..1.01, 101),
        gates in prop::collection::btree_set(CULPRIT..NIGHTS, 8),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = [folder.path().join("history")];
        let store = Store::create(&path[0]).unwrap();
        let (mut failed, mut ids, mut added) = (0, BTreeSet::new(), 0);
        for end in [CULPRIT].into_iter().chain(gates).chain([NIGHTS]) {
            let rows: String = (added..end).map(|number| night(number, &factors, &noise)).collect();
            added = end;
            if !rows.is_empty() {
                store.add(&write(folder.path(), "nights", &rows), &Labels::default()).unwrap();
            }
            let history = History::load(&path, None).unwrap();
            let mut found = history.changes(&Gate::default());
            history.announce(&mut found, &store).unwrap();
            failed += usize::from(found.findings.iter().any(|finding| finding.new));
            ids.extend(found.findings.iter().map(|finding| finding.id.clone()));
        }
        prop_assert_eq!((failed, ids.len()), (1, 1));

        let finding = &findings(&path).findings[0];
        prop_assert_eq!((finding.changes.len(), finding.cause), (6, Source::Code));
        // Alone, the machines give c28..c30 and c29..c32.
        prop_assert_eq!(&finding.commits, &(Some("c29".to_owned()), Some("c30".to_owned())));
    }
}
