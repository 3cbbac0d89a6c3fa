//! The lines of Rust's built-in `#[bench]`, which criterion's `--output-format bencher` prints too.

use std::sync::LazyLock;

use regex::Regex;

use super::cargo_bench::{finished, pattern, started};
use crate::formats::timings::{Zero, as_median, check_times, in_seconds};
use crate::model::{Better, Metric, Outcome, PerfResult};

/// The median, and the rate if the benchmark set `bytes`.
pub(super) static FIGURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"bench:[ \t]+(\S+)[ \t]+ns/iter[ \t]+\(\+/- [^)\n]*\)(?: = ([0-9,]+) MB/s)?")
});

/// Whether a binary announced its tests, and never summed them up.
pub(super) fn breaks_off(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^running [0-9]+ tests?$"));
    START.find_iter(text).last().is_some_and(|start| !text[start.end()..].contains("test result:"))
}

pub(super) fn results(text: &str) -> Vec<PerfResult> {
    let (mut results, mut is_open) = (Vec::new(), false);
    for mut line in text.lines().map(str::trim) {
        if let Some((name, rest)) = line.strip_prefix("test ").and_then(|it| it.split_once(" ..."))
        {
            results.push(started(name.trim_end(), "libtest"));
            (line, is_open) = (rest.trim_start(), true);
        }
        // `--quiet` has another form for a failure.
        if let Some(name) = line.strip_suffix(" --- FAILED") {
            results.push(started(name, "libtest"));
            (line, is_open) = ("FAILED", true);
        }
        // With `--nocapture`, a benchmark's own output comes between its name and its figures.
        let Some(result) = results.last_mut().filter(|_| is_open) else { continue };
        if let Some(figures) = FIGURES.captures(line) {
            let number = |text: &str| text.replace(',', "").parse().unwrap_or(f64::NAN);
            let time = as_median(Metric::new("time", number(&figures[1]) / 1e9), None);
            let rate = figures.get(2).map(|rate| {
                let rate = Metric::new("bytes_per_second", number(rate.as_str()) * 1e6);
                rate.unit("bytes/s").better(Better::Higher)
            });
            result.metrics = [in_seconds(time)].into_iter().chain(rate).collect();
            finished(result);
            check_times(result, "time", Zero::MeasuredNothing);
        } else if line == "ignored" || line.starts_with("ignored, ") {
            result.conclude(Outcome::Skipped, Some(line.to_owned()));
        } else if line == "FAILED" {
            result.conclude(Outcome::Failed, Some("it panicked".to_owned()));
        } else if line == "ok" {
            // A unit test, which has no time.
            results.pop();
        } else {
            continue;
        }
        is_open = false;
    }
    results
}
