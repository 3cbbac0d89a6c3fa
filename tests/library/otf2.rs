use std::fs;
use std::path::Path;

use perfscribe::otf2::{Archive, Record};
use perfscribe::post::{Otf2, PostProcessor};
use proptest::prelude::*;

use crate::properties::seeded;

const MADE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/otf2");

fn records(name: &str) -> Vec<(u64, Record)> {
    let (archive, mut records) = (Archive::open(Path::new(MADE).join(name)).unwrap(), Vec::new());
    for id in archive.definitions().locations.keys() {
        let mut events = archive.events(*id).unwrap();
        while let Some(event) = events.next() {
            records.push((event.unwrap().time, events.record().unwrap()));
        }
    }
    records
}

#[test]
fn both_byte_orders_give_every_kind_of_record() {
    let little = records("all-records");
    let names: std::collections::HashSet<_> =
        little.iter().map(|(_, record)| record.name).collect();
    assert_eq!(names.len(), 83);
    assert_eq!(little, records("all-records-big-endian"));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_changed_or_cut_file_never_costs_the_other_rank(file in 0..2_usize, at in 0..66_usize, byte: Option<u8>) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("traces")).unwrap();
        for (index, name) in ["traces/1.evt", "traces/1.def", "traces/0.evt", "traces.def", "traces.otf2"].into_iter().enumerate() {
            let mut bytes = fs::read(Path::new(MADE).join("plain").join(name)).unwrap();
            let at = at % bytes.len();
            match byte {
                _ if index != file => {}
                Some(byte) => bytes[at] = byte,
                None => bytes.truncate(at),
            }
            fs::write(dir.path().join(name), bytes).unwrap();
        }
        let mut otf2 = Otf2::default();
        let calls = otf2.calls.insert(dir.path().join("calls.txt")).clone();
        otf2.process(&[dir.path().to_owned()]).unwrap();
        prop_assert!(fs::read_to_string(calls).unwrap().starts_with("\n# Rank 0\nFunction;StartTime;EndTime\nMPI_Send;"));
    }
}
