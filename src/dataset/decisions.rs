//! What people have decided about a history: one line each, so that git can merge the file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::{NaiveTime, Timelike};
use serde::{Deserialize, Deserializer, de};

use super::Context;
use crate::formats::text_input::{LARGEST_TOML, TextFile};
use crate::model::Timestamp;
use crate::secrets;
use crate::support::{Error, Result, is_match};

pub(super) const FILE: &str = "decisions.txt";
/// What the gates on one copy of a history have seen.
pub(super) const SEEN: &str = ".perfscribe-gate/seen.jsonl";
pub(super) const INTRODUCTION: &str = r#"# Decisions about this history. Each line is one, in TOML. In a test or metric, * is any text.
#
# accept = { test = "t.py::gemm[*]", metric = "latency", at = "RUN_ID", date = "2026-03-01", reason = "more accurate" }
# exclude = { run = "RUN_ID", reason = "the fan had failed" }
# rename = { from = "old.py::*", to = "new.py::*" }
# quarantine = { test = "t.py::flaky", reason = "depends on the network" }

"#;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Decision {
    Accept(Acceptance),
    Exclude(Exclusion),
    Rename(Renaming),
    Quarantine(Quarantine),
}

impl Decision {
    /// The names of tests that it holds.
    fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::Accept(Acceptance { test, .. }) | Self::Quarantine(Quarantine { test, .. }) => {
                vec![test]
            }
            Self::Rename(Renaming { from, to, .. }) => vec![from, to],
            Self::Exclude(_) => Vec::new(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Acceptance {
    pub(crate) test: String,
    pub(crate) metric: Option<String>,
    pub(crate) machine: Option<String>,
    pub(crate) environment: Option<String>,
    /// The run at which the change began. Without it, all changes up to `date` are meant.
    pub(crate) at: Option<String>,
    /// The day or time of that run, where several have its id.
    #[serde(default, deserialize_with = "time")]
    pub(crate) on: Option<Timestamp>,
    /// The time of the series' latest run when it was accepted.
    #[serde(default, deserialize_with = "time")]
    pub(crate) until: Option<Timestamp>,
    #[serde(default, deserialize_with = "time")]
    pub(crate) date: Option<Timestamp>,
    pub(crate) reason: String,
    /// The id of the finding that was accepted as a whole, with the series that join it later.
    pub(crate) finding: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exclusion {
    pub(crate) run: String,
    pub(crate) machine: Option<String>,
    /// The day or time of the run, where several have its id.
    #[serde(default, deserialize_with = "time")]
    pub(crate) on: Option<Timestamp>,
    #[serde(default, rename = "reason")]
    _reason: de::IgnoredAny,
    #[serde(default, rename = "date")]
    _date: de::IgnoredAny,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Renaming {
    pub(crate) from: String,
    pub(crate) to: String,
    #[serde(default, rename = "reason")]
    _reason: de::IgnoredAny,
    #[serde(default, rename = "date")]
    _date: de::IgnoredAny,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quarantine {
    pub(crate) test: String,
    #[serde(default, rename = "reason")]
    _reason: de::IgnoredAny,
    #[serde(default, rename = "date")]
    _date: de::IgnoredAny,
}

/// In quotes, or bare as TOML has dates.
fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        _ => String::new(),
    };
    text.parse().map(Some).map_err(de::Error::custom)
}

impl Context {
    /// Whether a decision means this run. A time counts as finely as it was written.
    pub(crate) fn is_named(&self, run_id: &str, on: Option<Timestamp>) -> bool {
        let is_on = |on: Timestamp| {
            let length = match on.naive().time() {
                NaiveTime::MIN => 86_400_000_000,
                time if time.second() == 0 => 60_000_000,
                _ => 1_000_000,
            };
            (0..length).contains(&(self.time - on.unix_micros()))
        };
        self.run_id == run_id && on.is_none_or(is_on)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Decisions {
    pub(crate) accepted: Vec<Acceptance>,
    pub(crate) excluded: Vec<Exclusion>,
    pub(crate) renamed: Vec<Renaming>,
    pub(crate) quarantined: Vec<Quarantine>,
    /// They decide no verdict, but findings keep the ids that they have there.
    pub(crate) gate_notes: String,
}

impl Decisions {
    /// Those of all histories among some paths.
    pub(crate) fn of(paths: &[PathBuf], warnings: &mut Vec<String>) -> Result<Self> {
        let mut decisions = Self::default();
        for path in
            paths.iter().filter(|path| path.join(FILE).exists() && !path.join("journal").is_dir())
        {
            decisions.read(path, warnings)?;
            decisions.gate_notes += &std::fs::read_to_string(path.join(SEEN)).unwrap_or_default();
        }
        Ok(decisions)
    }

    /// Adds those of a store. A line that cannot be read is an error, since any verdict may depend on it.
    ///
    /// An acceptance that is cut off is only a warning, since no regression passes for the lack of it.
    fn read(&mut self, store: &Path, warnings: &mut Vec<String>) -> Result<()> {
        let path = store.join(FILE);
        let text = TextFile::found(&path)?.read_all(warnings)?;
        for (number, line) in
            (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim))
        {
            let wrong = |cause: &str| {
                Error::unusable(
                    &path,
                    format!(
                        "line {number}: {cause}; write one decision to a line, as its first lines show"
                    ),
                )
            };
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if line.len() as u64 >= LARGEST_TOML {
                return Err(wrong("it has 4 MiB or more"));
            }
            let mut decision: Decision = match toml::from_str(line) {
                Ok(decision) => decision,
                Err(_) if is_cut_off_acceptance(line) => {
                    warnings.push(format!(
                        "{}: line {number} is cut off, as a full disk leaves it, and accepts nothing; complete or remove it",
                        path.display()
                    ));
                    continue;
                }
                Err(error) => return Err(wrong(error.message().trim())),
            };
            // The names in the rows are masked as they are read, too.
            decision.names().into_iter().for_each(|name| secrets::known().mask_name(name));
            match decision {
                Decision::Accept(Acceptance { at: None, date: None, .. }) => {
                    return Err(wrong(
                        "it needs `at` or `date`, or it would accept all future changes",
                    ));
                }
                Decision::Accept(one) => self.accepted.push(one),
                Decision::Exclude(one) => self.excluded.push(one),
                Decision::Rename(one) => {
                    self.renamed.push(Renaming::new(&one.from, &one.to).map_err(wrong)?)
                }
                Decision::Quarantine(one) => self.quarantined.push(one),
            }
        }
        Ok(())
    }

    /// The tests that decisions name although none of `names` is such, as after a typing error.
    pub(crate) fn unknown_tests<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<&str> {
        if self.accepted.is_empty() && self.renamed.is_empty() && self.quarantined.is_empty() {
            return Vec::new();
        }
        let mut names: BTreeSet<String> = names.map(str::to_owned).collect();
        let mut unknown = BTreeSet::new();
        for renaming in &self.renamed {
            if !names.iter().any(|name| starred(&renaming.from, name).is_some()) {
                unknown.insert(renaming.from.as_str());
            }
            names = names.into_iter().map(|name| renaming.apply(name)).collect();
        }
        let in_lower_case: BTreeSet<String> =
            names.iter().map(|name| name.to_lowercase()).collect();
        let has = |test: &str| {
            in_lower_case.contains(&test.to_lowercase())
                || (test.contains('*') && names.iter().any(|name| is_match(test, name)))
        };
        let accepted = self.accepted.iter().map(|accepted| accepted.test.as_str());
        unknown.extend(
            accepted.filter(|test| !names.contains(&self.current_name(test)) && !has(test)),
        );
        let quarantined = self.quarantined.iter().map(|quarantine| quarantine.test.as_str());
        unknown.extend(quarantined.filter(|test| !has(test)));
        unknown.into_iter().collect()
    }

    /// A test's name after all renamings, in the order of their lines.
    pub(crate) fn current_name(&self, name: &str) -> String {
        self.renamed.iter().fold(name.to_owned(), |name, renaming| renaming.apply(name))
    }
}

/// Whether a line begins as those of `history accept` do, and ends before its closing brace.
fn is_cut_off_acceptance(line: &str) -> bool {
    const START: &str = "accept = { test = ";
    let Some(rest) = line.strip_prefix(START) else { return START.starts_with(line) };
    let mut in_string = false;
    let mut bytes = rest.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'}' if !in_string => return false,
            _ => {}
        }
    }
    true
}

impl Renaming {
    pub(crate) fn new(from: &str, to: &str) -> Result<Self, &'static str> {
        let stars = from.matches('*').count();
        if stars > 1 || stars != to.matches('*').count() {
            return Err("`from` and `to` may have one * each, or none");
        }
        Ok(Self {
            from: from.to_owned(),
            to: to.to_owned(),
            _reason: de::IgnoredAny,
            _date: de::IgnoredAny,
        })
    }

    pub(crate) fn apply(&self, name: String) -> String {
        // With `gemm*` to `gemm_fp16*`, the new names fit `from` as well.
        let is_new = self.to.len() > self.from.len() && starred(&self.to, &name).is_some();
        let middle = starred(&self.from, &name).filter(|_| !is_new);
        middle.map(|middle| self.to.replacen('*', middle, 1)).unwrap_or(name)
    }
}

/// The part of a name that a pattern's one `*` stands for, if the name fits.
fn starred<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end),
        None => (name == pattern).then_some(""),
    }
}

impl Acceptance {
    pub(crate) fn line(&self) -> String {
        let date = self.date.map(|date| date.naive().date().to_string());
        let fields = [
            ("test", Some(self.test.clone())),
            ("metric", self.metric.clone()),
            ("machine", self.machine.clone()),
            ("environment", self.environment.clone()),
            ("at", self.at.clone()),
            ("on", self.on.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
            ("date", date),
            ("finding", self.finding.clone()),
            ("reason", Some(self.reason.clone())),
        ];
        line("accept", fields)
    }
}

/// A decision as its file has it.
pub(crate) fn line<const N: usize>(kind: &str, fields: [(&str, Option<String>); N]) -> String {
    // JSON's strings are TOML's too, but for one character.
    let field = |(key, text): (&str, Option<String>)| {
        Some(format!("{key} = {}", serde_json::Value::from(text?)).replace('\u{7f}', "\\u007f"))
    };
    format!(
        "{kind} = {{ {} }}\n",
        fields.into_iter().filter_map(field).collect::<Vec<_>>().join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_acceptance_that_is_cut_anywhere_costs_only_itself() {
        let acceptance = Acceptance {
            test: r#"gemm[{"é":"\"}]"#.to_owned(),
            metric: Some("latency".to_owned()),
            machine: None,
            environment: None,
            at: Some("r1".to_owned()),
            on: None,
            until: None,
            finding: None,
            date: Some(Timestamp::now()),
            reason: "wanted\" }".to_owned(),
        };
        let line = acceptance.line().into_bytes();
        let store = tempfile::tempdir().unwrap();
        for length in 1..line.len() - 1 {
            for after in ["", "\nquarantine = { test = \"q\" }\n"] {
                let text = [&line, &line[..length], after.as_bytes()].concat();
                std::fs::write(store.path().join(FILE), text).unwrap();
                let mut decisions = Decisions::default();
                let mut warnings = Vec::new();
                decisions.read(store.path(), &mut warnings).unwrap();
                assert_eq!(decisions.accepted.len(), 1);
                assert_eq!(decisions.quarantined.is_empty(), after.is_empty());
                assert!(warnings.last().unwrap().contains("line 2 is cut off"));
            }
        }
    }
}
