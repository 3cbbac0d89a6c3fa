//! Rule 2: the container does not matter.

use std::path::PathBuf;

use proptest::prelude::*;

use super::config;
use super::suite::{export, history_of, nights, verdicts};
use crate::dataset::store::Store;

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn directories_tables_and_histories_give_the_same_verdicts(
        runs in nights(),
        order in Just(Vec::from_iter(0..60_usize)).prop_shuffle(),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let mut directories: Vec<PathBuf> = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            directories.push(path(&format!("runs/{index}")));
            run.record(&directories[index]);
        }
        let (base, new) = directories.split_at(runs.len() - 2);
        let expected = verdicts(base, new);

        let csv = export(base, path("table.csv"));
        let parquet = export(base, path("table.parquet"));
        // Each run is added several times.
        let shuffled = history_of(order.iter().map(|index| &base[index % base.len()]), path("shuffled"));
        let mixed = history_of([&base[0], &csv, &parquet, &shuffled], path("mixed"));
        Store::open(&mixed).unwrap().compact().unwrap();
        let all_at_once = vec![csv.clone(), shuffled.clone(), base[0].clone()];
        for container in [vec![csv], vec![parquet], vec![shuffled], vec![mixed], all_at_once] {
            prop_assert_eq!(&verdicts(&container, new), &expected, "{:?}", container);
        }
        prop_assert_eq!(verdicts(base, &[export(new, path("new.csv"))]), expected);
    }
}
