//! The tree that divan prints. A test's name is its path in the tree, as divan's filters take it.

use std::sync::LazyLock;

use regex::Regex;

use super::cargo_bench::{finished, pattern, started};
use super::parameters;
use crate::formats::timings::{Zero, central, check_times, in_seconds};
use crate::model::{Better, Metric, Outcome, PerfResult};

pub(super) static HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\S+) +fastest +│ slowest +│"));
/// The indentation, three characters for each level, and what follows the branch.
static NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^((?:│  |   )*)[├╰]─ (.*)"));
const UNITS_PER_SECOND: [(&str, f64); 9] = [
    ("ps", 1e12),
    ("ns", 1e9),
    ("µs", 1e6),
    ("us", 1e6),
    ("ms", 1e3),
    ("s", 1.0),
    ("m", 1.0 / 60.0),
    ("h", 1.0 / 3600.0),
    ("d", 1.0 / 86400.0),
];
/// What each counter's unit ends in, and what it counts.
const COUNTERS: [(&str, &str); 4] =
    [("B/s", "bytes"), ("item/s", "items"), ("char/s", "chars"), ("Hz", "cycles")];

/// Whether the last tree has a branch that leads nowhere. A whole one ends in a leaf, with no line beside it.
pub(super) fn breaks_off(text: &str) -> bool {
    let Some(header) = HEADER.find_iter(text).last() else { return false };
    let mut nodes = text[header.end()..].lines().filter_map(|line| NODE.captures(line));
    nodes.next_back().is_none_or(|node| {
        let rest = node[2].split_once("  ").map_or("", |(_, rest)| rest);
        !node[0].trim_start().starts_with('╰') || is_group(rest)
    })
}

/// Takes what follows a node's name.
fn is_group(rest: &str) -> bool {
    rest.contains('│') && rest.trim_matches([' ', '│']).is_empty()
}

pub(super) fn results(text: &str) -> Vec<PerfResult> {
    let (mut results, mut path, mut is_known) = (Vec::new(), Vec::new(), false);
    // After a crash, the next binary's header follows on the line of the benchmark that crashed.
    for line in HEADER.replace_all(text, "\n$0").lines() {
        if let Some(header) = HEADER.captures(line) {
            path = vec![header[1].to_owned()];
            let titles = line.split('│').skip(2).map(str::trim);
            is_known = titles.eq(["median", "mean", "samples", "iters"]);
            continue;
        }
        if let Some(node) = NODE.captures(line).filter(|_| !path.is_empty()) {
            let (name, rest) = node[2].split_once("  ").unwrap_or((&node[2], ""));
            path.truncate(node[1].chars().count() / 3 + 1);
            path.push(name.to_owned());
            if is_group(rest) {
                continue;
            }
            let mut result = started(&path.join("::"), "divan");
            result.parameters = parameters::of_divan(&path);
            if rest.trim_start().starts_with("(ignored)") {
                result.conclude(Outcome::Skipped, Some("ignored".to_owned()));
            } else if !is_known {
                result.conclude(Outcome::Invalid, Some("its columns are unknown".to_owned()));
            }
            results.push(result);
        }
        // A benchmark's own output pushes its figures to a later line, so count from the right.
        let cells = Vec::from_iter(line.rsplitn(5, '│').map(str::trim));
        let (Some(result), [iterations, _, mean, median, _]) = (results.last_mut(), &cells[..])
        else {
            continue;
        };
        if result.outcome == Some(Outcome::Failed) && iterations.parse().is_ok_and(|n: u64| n > 0) {
            let time = central("time", Vec::new(), seconds(median), seconds(mean));
            result.metrics.extend(time.map(in_seconds));
            finished(result);
            check_times(result, "time", Zero::IsPossible);
        } else if result.outcome.is_none() {
            result.metrics.extend(rate(median));
        }
    }
    results
}

fn seconds(cell: &str) -> Option<f64> {
    let (number, unit) = cell.split_once(' ')?;
    Some(number.parse::<f64>().ok()? / UNITS_PER_SECOND.iter().find(|(name, _)| *name == unit)?.1)
}

/// A counter's rate, such as `1.5 GiB/s`. The lines about allocations have none.
fn rate(cell: &str) -> Option<Metric> {
    let (number, unit) = cell.split_once(' ')?;
    let (prefix, what) =
        COUNTERS.iter().find_map(|(end, what)| Some((unit.strip_suffix(end)?, what)))?;
    let (prefix, base) = prefix.strip_suffix('i').map_or((prefix, 1000.0_f64), |it| (it, 1024.0));
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|name| *name == prefix)?;
    let value = number.parse::<f64>().ok()? * base.powi(power as i32);
    let metric = Metric::new(format!("{what}_per_second"), value);
    Some(metric.unit(format!("{what}/s")).better(Better::Higher))
}
