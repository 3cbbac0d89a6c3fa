//! Rule 3: different things are never averaged.

use proptest::prelude::*;

use super::config;
use super::suite::{PlannedRun, compare, history_of, latency};
use crate::judge::compare::{Gate, Verdict};
use crate::judge::history::History;
use crate::model::{Map, SessionProperties};

/// Each makes a run one of two different things.
const DIFFERENCES: [fn(&mut SessionProperties, &str); 3] = [
    |session, name| session.environment = Some(name.to_owned()),
    |session, name| session.shard = Some(name.to_owned()),
    |session, name| {
        session.gpu_properties = Some(Map::from_iter([("device_subtype".to_owned(), name.into())]))
    },
];

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_quick_thing_that_gets_slower_does_not_hide_behind_a_slow_one(
        difference in 0..DIFFERENCES.len(),
        ratio in 1.0..50.0,
        slowdown in 1.3..2.0,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let [base, new] = ["base", "new"].map(|side| vec![folder.path().join(side)]);
        for night in 0..7 {
            let wobble = 1.0 + (night % 3) as f64 / 500.0;
            let quick = if night == 6 { slowdown } else { 1.0 };
            for (name, value) in [("quick", quick), ("slow", ratio)] {
                let mut run = PlannedRun::new(night, vec![("test".to_owned(), latency(value * wobble))]);
                run.session.batch = Some(night.to_string());
                run.name = name;
                DIFFERENCES[difference](&mut run.session, name);
                run.record(if night == 6 { &new[0] } else { &base[0] });
            }
        }
        let history = vec![history_of(&base, folder.path().join("history"))];
        for base in [base, history] {
            let rows = compare(&base, &new).rows;
            let verdicts: Vec<Verdict> = rows.iter().map(|row| row.verdict).collect();
            prop_assert_eq!(verdicts, [Verdict::Regressed, Verdict::Unchanged]);
            prop_assert!((rows[0].change.unwrap() + 1.0 - slowdown).abs() < 0.02);
        }
    }

    #[test]
    fn things_that_nothing_tells_apart_do_not_pass(ratio in 2.1..50.0, nights in 2..9_usize) {
        let folder = tempfile::tempdir().unwrap();
        let [base, new] = ["base", "new"].map(|side| vec![folder.path().join(side)]);
        for night in 0..nights {
            let tests = [1.0, ratio].map(|value| ("test".to_owned(), latency(value)));
            PlannedRun::new(night, tests.to_vec()).record(if night + 1 == nights { &new[0] } else { &base[0] });
        }
        let comparison = compare(&base, &new);
        prop_assert!(!comparison.passes());
        prop_assert!(comparison.coded_notes.iter().any(|note| note.code == "tests_not_told_apart"));
        prop_assert!(History::load(&base, None).unwrap().changes(&Gate::default()).mixes_tests);
    }
}
