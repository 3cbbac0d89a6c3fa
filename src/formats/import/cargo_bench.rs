//! The text that `cargo bench` prints: cargo's own lines, and each binary's in libtest's or divan's form.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Imported, divan, libtest};
use crate::formats::json::lenient;
use crate::formats::names::label_repeats;
use crate::formats::text_input::TextFile;
use crate::model::{Incomplete, Outcome, PerfResult, SessionProperties};
use crate::support::Result;

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Colours, and the time with which GitHub Actions begins each line of a log.
static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)\x1b(\[[0-9;]*[A-Za-z]|\(B)|\x0f|^[0-9]{4}-[0-9-]{5}T[0-9:.]{8,}Z ")
});
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^error: (bench failed|could not compile `[^`]*` \(bench ").*"#)
});
/// The line with which cargo starts a binary, whose name ends in a hash.
static RUNNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ +Running .*[/\\]([^/\\\n]+)-[0-9a-f]{16}\b.*"));

/// Without decoration, and with the line ends and spaces that a terminal or a web page changed put back.
pub(super) fn plain(text: &str) -> String {
    DECORATION.replace_all(text, "").replace('\r', "\n").replace('\u{a0}', " ")
}

/// Whether a file that begins so is worth reading whole. The compiler may print much before any result.
pub(super) fn may_begin(head: &str) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^ +(Compiling|Finished|Running) |^running [0-9]+ test|^warning: | ns/iter|│ slowest",
        )
    });
    SIGN.is_match(&plain(head))
}

/// `None` unless a benchmark ran, as in the output of `cargo build` or `cargo test`.
pub(super) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Option<Imported>> {
    let mut problems = Vec::new();
    let text = lenient::read_before_hole(file, &mut problems)?;
    let text = plain(&text);
    let format = match (libtest::FIGURES.is_match(&text), divan::HEADER.is_match(&text)) {
        (true, true) => "libtest and divan",
        (false, true) => "divan",
        (false, false) if !FAILURE.is_match(&text) => return Ok(None),
        (_, false) => "libtest",
    };
    warnings.append(&mut problems);
    let marks = [" ...", " --- FAILED", "─ ", "error: "];
    let most_results = marks.iter().map(|mark| text.matches(mark).count()).sum();
    file.result_limit()?.check(most_results, &file.path)?;
    // Without standard error the file has none of cargo's lines, and is one part.
    let binaries = RUNNING.captures_iter(&text).map(|line| Some(line[1].to_owned()));
    let mut found = Vec::new();
    // A shell's `$(...)` drops the last line end too, so its lack does not prove a cut.
    let mut incomplete = (!text.ends_with('\n')).then_some(Incomplete::Interrupted);
    for (binary, part) in [None].into_iter().chain(binaries).zip(RUNNING.split(&text)) {
        let mut results = libtest::results(part);
        results.extend(divan::results(part));
        let error = FAILURE.find(part).map(|line| line.as_str());
        if libtest::breaks_off(part) || divan::breaks_off(part) {
            let why = if error.is_some() { Incomplete::Interrupted } else { Incomplete::CutOff };
            incomplete = incomplete.max(Some(why));
        } else if error.is_some() || (binary.is_some() && part.trim().is_empty()) {
            // cargo starts no further binary after one that has failed.
            incomplete = incomplete.max(Some(Incomplete::Interrupted));
        }
        if error.is_some() && results.iter().all(|it| it.outcome != Some(Outcome::Failed)) {
            let mut result = PerfResult::new(binary.as_deref().unwrap_or("cargo bench"));
            result.conclude(Outcome::Failed, error.map(str::to_owned));
            results.push(result);
        }
        found.extend(results.into_iter().map(|result| (result, binary.clone())));
    }
    if found.is_empty() {
        let path = file.path.display();
        warnings.push(format!("{path}: it has figures of {format}, but no benchmark's name can be read; save the output as cargo prints it"));
    }
    if incomplete == Some(Incomplete::CutOff) {
        warnings.push(lenient::cut_off_warning(&file.path));
    }
    // libtest lists every unit test as ignored. These must not change the name of a benchmark.
    let is_ignored = |result: &PerfResult| result.outcome == Some(Outcome::Skipped);
    let ran = found.iter().filter(|(result, _)| !is_ignored(result));
    let mut names = HashSet::<_>::from_iter(ran.map(|it| it.0.perf_case_name.clone()));
    found.retain(|(result, _)| !is_ignored(result) || names.insert(result.perf_case_name.clone()));
    label_repeats(found.iter_mut().map(|(it, binary)| (&mut it.perf_case_name, binary.take())));
    let imported =
        Imported::of(format, SessionProperties::default(), found.into_iter().map(|it| it.0));
    Ok(Some(imported.incomplete(incomplete)))
}

/// A benchmark whose name was printed. It stays failed unless its figures follow.
pub(super) fn started(name: &str, harness: &str) -> PerfResult {
    let mut result = PerfResult { framework: Some(harness.to_owned()), ..PerfResult::new(name) };
    let reason = "no time follows its name; it crashed or measured nothing";
    result.conclude(Outcome::Failed, Some(reason.to_owned()));
    result
}

/// Takes back the failure that [`started`] assumed.
pub(super) fn finished(result: &mut PerfResult) {
    (result.outcome, result.state, result.reason) = (None, None, None);
}
