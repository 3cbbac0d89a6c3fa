//! `perfscribe history accept`, `rename` and `quarantine`, which add to a history's decisions.

use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;

use super::{Choice, DEFAULT_FOLDER, Detection};
use crate::cli::console::{self, counted, printable, printable_path};
use crate::dataset::decisions::{self, Acceptance, Renaming};
use crate::judge::history::{Change, History, Kind, Store};
use crate::model::Timestamp;
use crate::support::{Error, Result, percent};

/// Accept a finding, or the open regressions and suspects of some tests, so that they fail nothing
///
/// Later regressions of the same tests are still reported.
#[derive(clap::Args)]
#[command(mut_arg("test_pattern", |pattern| pattern.required_unless_present("finding")))]
pub(super) struct Accept {
    #[command(flatten)]
    choice: Choice,
    /// The finding with this id, and nothing else
    #[arg(long, value_name = "ID", conflicts_with_all = ["test_pattern", "metric", "machine", "environment", "at", "on"])]
    finding: Option<String>,
    /// Why it is acceptable
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
    /// Only the change that began at this run or commit
    #[arg(long, value_name = "RUN")]
    at: Option<String>,
    /// Only the change whose first run began at this time, where runs share an id
    #[arg(long, value_name = "TIME")]
    on: Option<Timestamp>,
    #[command(flatten)]
    detection: Detection,
}

/// Continue a test's series under its new name
#[derive(clap::Args)]
pub(super) struct Rename {
    /// The history's folder
    history: PathBuf,
    /// The old name. One `*` stands for any text, which the new name keeps
    from: String,
    /// The new name, with a `*` if the old one has one
    to: String,
    /// Why it was renamed
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// Stop judging some tests, whose values are still kept
#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Quarantine {
    /// The history's folder
    #[arg(default_value = DEFAULT_FOLDER)]
    history: PathBuf,
    /// The tests' name, where `*` is any text and case is ignored
    test_pattern: String,
    /// Why they cannot be judged
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) fn accept(arguments: &Accept) -> Result<u8> {
    let Accept { choice, finding, reason, at, on, detection } = arguments;
    let store = Store::open(&choice.history)?;
    let gate = detection.metrics.gate()?;
    if reason.trim().is_empty() {
        return Err(Error::usage("--reason is empty; say why the change is acceptable"));
    }
    let history = detection.load(std::slice::from_ref(&choice.history), &gate)?;
    let findings = history.changes(&gate);
    let changes = match finding {
        Some(id) => findings.regressions_of(id)?,
        None => history.regressions(&findings, &choice.request(), at.as_deref(), *on)?,
    };
    let acceptances = history.acceptances(&changes, reason, finding.as_deref());
    let lines: String = acceptances.iter().map(Acceptance::line).collect();
    record(&store, &lines, changes.iter().map(|change| accepted(change)))
}

fn accepted(change: &Change) -> String {
    let has_setup = change.machine.is_some() || change.environment.is_some();
    let setup = if has_setup { format!(" on {}", change.setup()) } else { String::new() };
    let size =
        if change.kind == Kind::Failure { "failing".to_owned() } else { percent(change.change) };
    format!("Accepted {} {}{setup}: {size} since {}", change.name, change.metric, change.run_id)
}

pub(super) fn rename(Rename { history, from, to, reason }: &Rename) -> Result<u8> {
    let store = Store::open(history)?;
    let renaming = Renaming::new(from, to).map_err(Error::usage)?;
    let count = load(history)?.count_renamed(&renaming)?;
    let fields = [
        ("from", Some(from.clone())),
        ("to", Some(to.clone())),
        today(),
        ("reason", reason.clone()),
    ];
    let done = format!("Renamed {}: {from} continues as {to}", counted(count as u64, "test"));
    record(&store, &decisions::line("rename", fields), [done])
}

pub(super) fn quarantine(Quarantine { history, test_pattern, reason }: &Quarantine) -> Result<u8> {
    let store = Store::open(history)?;
    let count = load(history)?.count_matching(test_pattern)?;
    let fields = [("test", Some(test_pattern.clone())), today(), ("reason", reason.clone())];
    let done =
        format!("Quarantined {}; remove the line to end that", counted(count as u64, "test"));
    record(&store, &decisions::line("quarantine", fields), [done])
}

fn load(folder: &Path) -> Result<History> {
    History::load(&[folder.to_owned()], None)
}

fn today() -> (&'static str, Option<String>) {
    ("date", Some(Timestamp::now().naive().date().to_string()))
}

fn record(store: &Store, lines: &str, said: impl IntoIterator<Item = String>) -> Result<u8> {
    let path = store.decide(lines)?;
    let mut text: String = said.into_iter().map(|line| printable(&line) + "\n").collect();
    text += &format!("Recorded in {}\n", printable_path(&path));
    console::print(&text).map(|()| 0)
}
