//! Finds a sweep's logs, and reads each one's configuration from its path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::post::walk::{Found, file_name};
use crate::support::natural;

const EXAMPLE: &str = "ctx1_gen1_dep8_batch64_eplb0_mtp0";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?x) ctx[0-9]+ (?:_dwdp[0-9]+)? _gen[0-9]+ _(?<kind>tep|dep|dp)(?<ranks>[0-9]+) (?:_ep[0-9]+)?
         _(?:batch|concurrency)[0-9]+ _eplb(?<eplb>[0-9]+) (?:_mtp(?<mtp>[0-9]+))?",
    )
});
static CONCURRENCY: LazyLock<Regex> = LazyLock::new(|| pattern("concurrency_?([0-9]+)"));

/// A log's name without `.txt` and `.gz`.
pub(super) fn stem(name: &str) -> &str {
    name.trim_end_matches(".gz").trim_end_matches(".txt")
}

fn is_log(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    name.trim_end_matches(".gz").ends_with(".txt")
        && (stem(name) == "gen_only" || stem(name).strip_prefix("gen_only_").is_some_and(is_number))
}

/// One configuration at one concurrency.
pub(super) struct Point {
    /// The last parts of its directory, enough to tell it from the others.
    pub(super) label: PathBuf,
    /// How many of the label's parts lie below the configuration's directory.
    pub(super) depth: usize,
    /// What the summary calls the configuration.
    pub(super) name: String,
    has_attention_dp: bool,
    pub(super) ranks: u64,
    pub(super) mtp: u32,
    pub(super) concurrency: u64,
    /// One for each generation worker.
    pub(super) logs: Vec<PathBuf>,
}

impl Point {
    /// Reads the nearest directory names that match. The label starts as the whole path.
    fn new(dir: &Path, logs: Vec<PathBuf>) -> Result<Self, String> {
        let whole = std::path::absolute(dir.join(".")).unwrap_or_default();
        let has_dots = dir.iter().any(|part| part == "..");
        let whole = if has_dots { whole.canonicalize().unwrap_or(whole) } else { whole };
        let names: Vec<_> = whole.iter().rev().map(|name| name.to_string_lossy()).collect();
        let (depth, parts) = (0..names.len())
            .find_map(|depth| Some((depth, CONFIGURATION.captures(&names[depth])?)))
            .ok_or(format!("no directory of its path is named like {EXAMPLE}"))?;
        let concurrency = names[..=depth].iter().find_map(|name| CONCURRENCY.captures(name));
        let concurrency =
            concurrency.ok_or("no directory of its path is named like concurrency_64")?;
        let number = |text: &str| {
            text.parse::<u32>().map_err(|_| format!("{text} in its path is too large"))
        };
        let (ranks, eplb) = (number(&parts["ranks"])?, number(&parts["eplb"])?);
        let mtp = parts.name("mtp").map_or(Ok(0), |mtp| number(mtp.as_str()))?;
        if ranks == 0 {
            return Err("its name gives 0 ranks".to_owned());
        }
        let has_attention_dp = &parts["kind"] != "tep";
        let kind = if has_attention_dp { "dep" } else { "tep" };
        Ok(Self {
            name: format!("{kind}_{ranks}_eplb{eplb}_mtp{mtp}"),
            concurrency: number(&concurrency[1])?.into(),
            ranks: ranks.into(),
            label: whole.iter().collect(),
            depth,
            has_attention_dp,
            mtp,
            logs,
        })
    }

    /// How many ranks divide the users among them.
    pub(super) fn dp_size(&self) -> u64 {
        if self.has_attention_dp { self.ranks } else { 1 }
    }

    fn last_parts(&self, parents: usize) -> PathBuf {
        let parts: Vec<_> = self.label.iter().skip(1).collect();
        parts[parts.len().saturating_sub(self.depth + 1 + parents)..].iter().collect()
    }
}

pub(super) struct Sweep {
    pub(super) points: Vec<Point>,
    pub(super) found: Found,
    pub(super) looked_for: String,
    /// Where the summary goes by default.
    pub(super) summary: PathBuf,
}

impl Sweep {
    pub(super) fn find(inputs: &[PathBuf], by_prefix: bool) -> Self {
        let first = inputs.first().cloned().unwrap_or_default();
        let (mut found, looked_for, summary) = if by_prefix {
            let mut summary = first.clone().into_os_string();
            summary.push("_iterlog.csv");
            let looked_for = format!("{}*/concurrency_*/gen_only.txt", first.display());
            (by_prefixes(inputs), looked_for, summary.into())
        } else {
            let dir = if first.is_dir() { &first } else { first.parent().unwrap_or(&first) };
            let example = format!("{EXAMPLE}/concurrency_64/gen_only.txt");
            let looked_for = format!("{example} and the like in {}", first.display());
            (Found::under(inputs, usize::MAX, is_log), looked_for, dir.join("_iterlog.csv"))
        };
        let mut by_dir = indexmap::IndexMap::<PathBuf, Vec<PathBuf>>::new();
        for log in std::mem::take(&mut found.files) {
            by_dir.entry(log.parent().unwrap_or(&log).to_owned()).or_default().push(log);
        }
        let mut points = Vec::new();
        for (dir, logs) in by_dir {
            match Point::new(&dir, one_for_each_worker(logs, &mut found.warnings)) {
                Ok(point) => points.push(point),
                Err(cause) => {
                    found.warnings.push(format!("{}: skipped, since {cause}", dir.display()))
                }
            }
        }
        shorten_labels(&mut points);
        Self { points, found, looked_for, summary }
    }
}

fn by_prefixes(prefixes: &[PathBuf]) -> Found {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let dirs = |prefix: &PathBuf| {
        let prefix = prefix.to_string_lossy();
        // As in Python, `**` is `*`, and a bracket that is not closed is itself.
        let pattern = format!("{}*", prefix.trim_end_matches('*')).replace("**", "*");
        let literal = || glob::glob_with(&format!("{}*", glob::Pattern::escape(&prefix)), options);
        let matches = glob::glob_with(&pattern, options).or_else(|_| literal());
        matches.into_iter().flatten().flatten().filter(|path| path.is_dir())
    };
    let dirs: Vec<PathBuf> = prefixes.iter().flat_map(dirs).collect();
    let mut found = Found::under(&dirs, 2, is_log);
    let is_in_place = |log: &PathBuf| {
        let dir = log.parent().unwrap_or(log);
        let name = file_name(dir);
        (name.starts_with("concurrency_") && !dirs.iter().any(|matched| matched == dir))
            || (CONFIGURATION.is_match(&name) && CONCURRENCY.is_match(&name))
    };
    for log in found.files.extract_if(.., |log| !is_in_place(log)).collect::<Vec<_>>() {
        found.pass_over(&log);
    }
    found
}

/// `gen_only.txt` holds all workers together, and `x.txt.gz` is a copy of `x.txt`.
fn one_for_each_worker(mut logs: Vec<PathBuf>, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    logs.sort_by_cached_key(|log| (natural(stem(&file_name(log))), log.clone()));
    let is_joint = |log: &PathBuf| stem(&file_name(log)) == "gen_only";
    let has_content = |log: &PathBuf| log.metadata().is_ok_and(|found| found.len() > 0);
    let joint = logs.iter().find(|log| is_joint(log) && has_content(log)).cloned();
    let mut kept: Vec<PathBuf> = Vec::new();
    for log in logs {
        let twin = kept.last().filter(|last| stem(&file_name(last)) == stem(&file_name(&log)));
        if let Some(other) = joint.as_ref().filter(|joint| **joint != log).or(twin) {
            warnings.push(format!("{}: skipped in favour of {}", log.display(), file_name(other)));
        } else {
            kept.push(log);
        }
    }
    kept
}

fn shorten_labels(points: &mut [Point]) {
    let deepest = points.iter().map(|point| point.label.iter().count()).max().unwrap_or(0);
    let are_distinct = |parents: &usize| {
        let mut seen = HashSet::new();
        points.iter().all(|point| seen.insert(point.last_parts(*parents)))
    };
    let parents = (0..deepest).find(are_distinct).unwrap_or(deepest);
    points.iter_mut().for_each(|point| point.label = point.last_parts(parents));
}
