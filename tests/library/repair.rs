//! What a repair makes of each kind of damage, as docs/reference/durability.md promises it.
//!
//! Each case records the tests `alpha`, `beta` and `gamma`, and replaces one file. A file's content
//! is written as a list of the parts that [`part`] names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use perfscribe::{Metric, RunDirectory};

use crate::support::session;

const CSV: &str = "perf_test_results.csv";
const YAML: &str = "test_results.yml";
const TESTS: [&str; 3] = ["alpha", "beta", "gamma"];
const WHOLE: &str = "header alpha beta gamma";
const DELETED: &str = "deleted";

/// What a repair does besides rewriting the file.
#[derive(Clone, Copy, PartialEq)]
enum Also {
    Nothing,
    /// It copies the damaged file to `NAME.bak`, and warns.
    Backup,
    /// It reports that the file cannot take its rows.
    Refusal,
}

use Also::{Backup, Nothing, Refusal};

/// The damaged file, the repaired file, the parts that are reported as removed, the number of
/// records that are reported as added, and what else happens.
type Case = (&'static str, &'static str, &'static str, usize, Also);

/// These hold for both formats. A YAML file's header is empty.
const COMMON_CASES: &[Case] = &[
    (WHOLE, WHOLE, "", 0, Nothing),
    // Missing records are restored.
    (DELETED, WHOLE, "", 3, Nothing),
    ("", WHOLE, "", 3, Nothing),
    ("header alpha beta", WHOLE, "", 1, Nothing),
    ("header alpha gamma", WHOLE, "", 1, Nothing),
    // A half-written record of ours is replaced, and needs no backup.
    ("header alpha beta torn:gamma", WHOLE, "torn:gamma", 1, Nothing),
    ("header torn:alpha", WHOLE, "torn:alpha", 3, Nothing),
    // Another program's record is kept, and so is one of ours that keeps its name and time.
    ("header alpha foreign beta gamma", "header alpha foreign beta gamma", "", 0, Nothing),
    ("header alpha beta foreign", "header alpha beta foreign gamma", "", 1, Nothing),
    ("header alpha edited:beta gamma", "header alpha edited:beta gamma", "", 0, Nothing),
    ("header alpha renamed:beta gamma", "header alpha renamed:beta gamma beta", "", 1, Nothing),
    // Text that is not verified as ours is removed only after a backup.
    ("header alpha beta gamma zeros", WHOLE, "zeros", 0, Backup),
    ("header alpha beta zeros", WHOLE, "zeros", 1, Backup),
    ("header alpha beta torn:gamma zeros", WHOLE, "torn:gamma zeros", 1, Backup),
    ("header alpha beta gamma torn:foreign", WHOLE, "torn:foreign", 0, Backup),
];

const CSV_CASES: &[Case] = &[
    ("header", WHOLE, "", 3, Nothing),
    ("torn:header", WHOLE, "torn:header", 3, Nothing),
    ("header alpha torn:beta gamma", WHOLE, "torn:beta gamma", 2, Backup),
    ("header alpha stray cr lf beta gamma", WHOLE, "stray cr lf", 0, Backup),
    ("header alpha stray lf beta gamma", WHOLE, "stray lf", 0, Backup),
    ("wrong-header", "wrong-header", "", 0, Refusal),
];

const YAML_CASES: &[Case] = &[
    ("header alpha stray lf beta gamma", WHOLE, "stray lf", 0, Backup),
    ("list", "list", "", 0, Refusal),
];

#[test]
fn damage_to_a_csv_file() {
    COMMON_CASES.iter().chain(CSV_CASES).for_each(|case| check(CSV, *case));
}

#[test]
fn damage_to_a_yaml_file() {
    COMMON_CASES.iter().chain(YAML_CASES).for_each(|case| check(YAML, *case));
}

/// The text of one part, made from the file as it was recorded.
fn part(name: &str, recorded: &str) -> String {
    let start = |test: &str| format!("\n{recorded}").find(&format!("\n{test}")).unwrap();
    let [alpha, beta, gamma] = TESTS.map(start);
    match name.split_once(':').unwrap_or(("", name)) {
        // It ends within the quotes of a record's command, or within the header.
        ("torn", whole) => {
            let text = part(whole, recorded);
            text[..text.find("--size").unwrap_or(text.len() / 2)].to_owned()
        }
        ("edited", whole) => part(whole, recorded).replace("--size", "--edited"),
        ("renamed", whole) => part(whole, recorded).replace(whole, "renamed"),
        (_, "header") => recorded[..alpha].to_owned(),
        (_, "alpha") => recorded[alpha..beta].to_owned(),
        (_, "beta") => recorded[beta..gamma].to_owned(),
        (_, "gamma") => recorded[gamma..].to_owned(),
        (_, "foreign") => part("alpha", recorded).replace("alpha", "foreign"),
        // A power cut can leave a file longer, with zeros in place of its new text.
        (_, "zeros") => "\0".repeat(512),
        (_, "stray") => "Segmentation fault".to_owned(),
        (_, "cr") => "\r".to_owned(),
        (_, "lf") => "\n".to_owned(),
        (_, "wrong-header") => "city,population\r\nOslo,700000\r\n".to_owned(),
        (_, "list") => "- 1\n- 2\n".to_owned(),
        _ => panic!("there is no part {name}"),
    }
}

fn record(dir: &Path) {
    let session = session(dir);
    for name in TESTS {
        let mut test = session.start(name).unwrap();
        test.metric(Metric::new("latency", 1.5));
        test.set("command_str", "bench: run, --size 1").unwrap();
        test.finish().unwrap();
    }
    session.close().unwrap();
}

/// The text of every file at the top of the directory.
fn files(dir: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    };
    entries.filter(|entry| entry.path().is_file()).map(read).collect()
}

fn check(file: &str, (damaged, repaired, removed, added, also): Case) {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    record(dir);
    let mut expected = files(dir);
    let recorded = expected[file].clone();
    let text =
        |parts: &str| String::from_iter(parts.split_whitespace().map(|it| part(it, &recorded)));
    match damaged {
        DELETED => fs::remove_file(dir.join(file)).unwrap(),
        parts => fs::write(dir.join(file), text(parts)).unwrap(),
    }

    expected.insert(file.to_owned(), text(repaired));
    expected.extend((also == Backup).then(|| (format!("{file}.bak"), text(damaged))));
    let mut changes = Vec::new();
    if !removed.is_empty() {
        let bytes = text(removed).len();
        changes.push(format!("{file}: {bytes} bytes removed"));
    }
    if added > 0 {
        let nouns = if file == CSV { ["row", "rows"] } else { ["entry", "entries"] };
        changes.push(format!("{file}: {added} {} added", nouns[usize::from(added > 1)]));
    }

    // The second repair must find nothing to do, though a refusal is reported again.
    for (repair, changes, warns) in [("first", changes, also == Backup), ("second", vec![], false)]
    {
        let report = RunDirectory::open(dir).unwrap().repair().unwrap();
        let case = format!("the {repair} repair of {file} as `{damaged}`: {report:#?}");
        let actual = files(dir);
        assert_eq!(actual.get(file), expected.get(file), "{case}");
        assert_eq!(actual, expected, "{case}");
        assert_eq!(report.changes, changes, "{case}");
        assert_eq!(report.warnings.len(), usize::from(warns), "{case}");
        assert!(report.warnings.iter().all(|it| it.ends_with(&format!("{file}.bak"))), "{case}");
        assert_eq!(report.refusals.len(), usize::from(also == Refusal), "{case}");
        assert!(report.refusals.iter().all(|refusal| refusal.contains(file)), "{case}");
        assert!(report.crashed_tests.is_empty(), "{case}");
    }
}
