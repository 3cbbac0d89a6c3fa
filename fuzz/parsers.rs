//! Feeds one parser, which `FUZZ_TARGET` names, through the public API. An error is fine; a panic is not.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use perfscribe::compare::Gate;
use perfscribe::history::History;
use perfscribe::post::{Iterlog, Nvbench, Otf2, PostProcessor, Profiles, SteadyState, Vacc};
use perfscribe::rabbit::{Format, Writer, get_log};
use perfscribe::{RunDirectory, convert, load, report, validate};

/// Between the files of an input that has several.
const NEXT_FILE: &[u8] = b"NEXTFILE";

fn write(dir: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

fn write_each(dir: &Path, names: &[&str], mut data: &[u8]) {
    for name in names {
        let end = data
            .windows(NEXT_FILE.len())
            .position(|window| window == NEXT_FILE)
            .unwrap_or(data.len());
        write(dir, name, &data[..end]);
        data = data.get(end + NEXT_FILE.len()..).unwrap_or_default();
    }
}

fn otf2(dir: &Path, data: &[u8]) {
    write_each(dir, &["t.otf2", "t.def", "t/0.def", "t/0.evt", "t/1.evt"], data);
    let mut otf2 = Otf2::default();
    [otf2.calls, otf2.profile, otf2.matrix, otf2.heat_map, otf2.chrome] =
        ["calls", "p.csv", "m.csv", "m.svg", "c.json"].map(|name| Some(dir.join(name)));
    let _ = otf2.process(&[dir.join("t.otf2")]);
    let Ok(archive) = perfscribe::otf2::Archive::open(dir.join("t.otf2")) else { return };
    let Ok(mut events) = archive.events(0) else { return };
    while events.next().is_some() {
        events.record();
    }
}

fn iterlog(dir: &Path, data: &[u8]) {
    let mut iterlog = Iterlog::default();
    (iterlog.trim_start, iterlog.trim_end, iterlog.plot) = (1, 0, Some(dir.join("plot.svg")));
    iterlog.steady_state = SteadyState::MostCommon;
    let _ = iterlog.process(&[write(
        dir,
        "ctx1_gen1_dep2_batch8_eplb0/concurrency_16/gen_only.txt",
        data,
    )]);
}

fn vacc(dir: &Path, data: &[u8]) {
    let mut vacc = Vacc::default();
    vacc.output = dir.to_owned();
    let _ = vacc.process(&[write(dir, "vacc_main.log", data)]);
}

fn nvbench(dir: &Path, data: &[u8]) {
    write_each(dir, &["r.json", "r.json-bin/0.bin", "r.json-bin/1.bin"], data);
    let mut nvbench = Nvbench::default();
    nvbench.plot = Some(dir.join("plot.svg"));
    let _ = nvbench.process(&[dir.join("r.json")]);
}

/// A dict that was read, written and read again is the same dict.
fn literals(dir: &Path, data: &[u8]) {
    let read = |path: &Path| load(path).ok()?.runs.pop()?.sessions.pop();
    let cell = String::from_utf8_lossy(data).replace('"', "\"\"");
    let text = format!("hostname,os_properties\r\nh,\"{{'k': {cell}}}\"\r\n");
    let path = write(dir, "session_properties.csv", text.as_bytes());
    let Some(first) = read(&path).filter(|session| session.os_properties.is_some()) else { return };
    Writer::new(dir).write_session_properties(std::slice::from_ref(&first), Format::Csv).unwrap();
    // As text, in which NaN equals NaN.
    let again = read(&path).unwrap().os_properties;
    assert_eq!(format!("{again:?}"), format!("{:?}", first.os_properties));
}

/// A comment makes the full YAML parser read what the quick one would.
fn yaml(dir: &Path, data: &[u8]) {
    let [quick, full] = [&b"k:\n"[..], b"#\nk:\n"].map(|start| {
        let contents = load(write(dir, "test_results.yml", &[start, data].concat())).ok()?;
        let results = contents.runs.into_iter().flat_map(|run| run.results);
        let results = Vec::from_iter(results.map(|test| test.result));
        let is_clean = contents.errors.is_empty() && contents.warnings.is_empty();
        (is_clean && !results.is_empty()).then(|| format!("{results:?}"))
    });
    assert_eq!(quick, full);
}

fn read(path: &Path) {
    let _ = (validate(path), load(path));
}

/// Whatever a repair was given, it leaves nothing for a second one to do.
fn repair(dir: &Path, data: &[u8]) {
    let views = ["perf_test_results.csv", "test_results.yml", "gpu_monitoring.csv"];
    write_each(dir, &[&["journal/a.jsonl"][..], &views, &[".perfscribe/ledger"]].concat(), data);
    let run = RunDirectory::open(dir).unwrap();
    if run.repair().is_ok() {
        assert_eq!(run.repair().unwrap().changes, [""; 0]);
    }
}

fn history(dir: &Path, data: &[u8]) {
    // The Parquet crate panics on some damage, which the reader catches. Any other panic still aborts.
    drop(std::panic::take_hook());
    write_each(dir, &["values/runs/a.parquet", "decisions.txt"], data);
    if let Ok(history) = History::load(&[dir.to_owned()], None) {
        history.changes(&Gate::default());
    }
    let _ = load(dir);
}

/// What `record` wrote as it went is what a repair makes of its journal.
fn record(dir: &Path, data: &[u8]) {
    // It would name any file of this machine.
    if String::from_utf8_lossy(data).contains("log_file") {
        return;
    }
    let (input, output) = (write(dir, "input", data), dir.join("out"));
    let arguments = [Path::new("perfscribe"), "record".as_ref(), &input, "-o".as_ref(), &output];
    perfscribe::cli::run_with(arguments.map(Into::into));
    let repaired = RunDirectory::open(&output).unwrap().repair().unwrap();
    assert_eq!([repaired.changes, repaired.warnings].concat(), [""; 0]);
}

/// All that can be done with results once they are read.
fn outputs(dir: &Path, data: &[u8]) {
    let path = write(dir, "input", data);
    if load(&path).is_ok() {
        let _ = convert(&path, dir.join("out"), &[Format::Csv, Format::Yaml]);
        let _ = report(&path, std::slice::from_ref(&path), &Gate::default(), dir.join("r.html"));
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    match std::env::var("FUZZ_TARGET").unwrap().as_str() {
        "otf2" => otf2(dir, data),
        "iterlog" => iterlog(dir, data),
        "vacc" => vacc(dir, data),
        "nvbench" => nvbench(dir, data),
        "profile" => drop(Profiles::default().read(write(dir, "input", data))),
        "turtle" => drop(get_log(write(dir, "t.log", data))),
        "literals" => literals(dir, data),
        "importers" => drop(load(write(dir, "input", data))),
        "rabbit" => read(&write(dir, "input", data)),
        "yaml" => yaml(dir, data),
        "journal" => read(write(dir, "journal/a.jsonl", data).ancestors().nth(2).unwrap()),
        "repair" => repair(dir, data),
        "history" => history(dir, data),
        "record" => record(dir, data),
        "outputs" => outputs(dir, data),
        other => panic!("there is no target {other}"),
    }
});
