//! `perfscribe history changes`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Detection;
use crate::cli::console::counted;
use crate::cli::post::with_progress;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::ingest::commits_between;
use crate::judge::history::{Finding, Findings, History, Store};
use crate::render::findings::Page;
use crate::support::{Error, Result};

/// git is asked for the commits of so many findings.
const MOST_WITH_COMMITS: usize = 30;

/// Say what changed, since when, at which commits, and whether it is still so
///
/// The changes that one range of commits explains are one finding. It stays open until its values
/// return or somebody accepts it. One that is too recent to confirm is a suspect, and fails nothing.
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A history, run directories, or anything else that `add` takes
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    detection: Detection,
    /// Exit 1 on a finding that no earlier gate has seen, or on any that is open
    #[arg(long, value_enum, value_name = "WHICH")]
    fail_on: Option<FailOn>,
    /// List every finding, row and note, however long that gets
    #[arg(long)]
    all: bool,
    /// Print every finding and change as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown that fits a GitHub step summary or comment
    #[arg(long)]
    markdown: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    New,
    Open,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let gate = arguments.detection.metrics.gate()?;
    let history = arguments.detection.load(&arguments.paths, &gate)?;
    if arguments.fail_on.is_some() {
        history.require_all_rows()?;
    }
    let mut findings = with_progress(|progress| history.changes_with(&gate, progress));
    if arguments.fail_on.is_some() && findings.judged == 0 {
        let notes = findings.short_notes.join(" ");
        return Err(Error::refusal(
            "nothing_to_judge",
            format!("the gate cannot pass. {notes} Check --only, --ignore and --branch."),
        ));
    }
    if arguments.fail_on == Some(FailOn::New) {
        announce(&history, &mut findings, &arguments.paths);
    }
    let passes = arguments.fail_on.is_none_or(|which| passes(&findings, which));
    if arguments.json {
        console::print(
            &(serde_json::to_string(&findings).expect("it has only text for keys") + "\n"),
        )?;
    } else {
        let extent = history.extent();
        let conclusion = format!(
            "{}{} ({} series, {})",
            if passes { "" } else { "Does not pass: " },
            findings.conclusion(),
            extent.series,
            counted(extent.runs, "run")
        );
        let page = Page {
            findings: &findings,
            lists_all: arguments.all,
            extent,
            conclusion,
            commits: commits(&findings),
        };
        console::print(&if arguments.markdown {
            page.markdown()
        } else {
            page.for_terminal(console::palette())
        })?;
    }
    // The rows are left to the system, since freeing millions takes a while.
    std::mem::forget((history, findings));
    Ok(if passes { 0 } else { NEGATIVE_VERDICT })
}

fn passes(findings: &Findings, which: FailOn) -> bool {
    let fails =
        |finding: &Finding| finding.is_open_regression() && (which == FailOn::Open || finding.new);
    !findings.mixes_tests && findings.obstacles.is_empty() && !findings.findings.iter().any(fails)
}

/// Only a store can remember what a gate has seen.
fn announce(history: &History, findings: &mut Findings, paths: &[PathBuf]) {
    let [path] = paths else { return };
    let Ok(store) = Store::open(path) else { return };
    if let Err(error) = history.announce(findings, &store) {
        console::warn([format!("{error}; so the next gate may fail for the same findings")]);
    }
}

fn commits(findings: &Findings) -> HashMap<&str, Vec<String>> {
    let open = findings.findings.iter().filter(|finding| finding.is_open_regression());
    let mut commits = HashMap::new();
    for finding in open.take(MOST_WITH_COMMITS) {
        if let (Some(good), Some(bad)) = &finding.commits {
            // Without the project's repository, every further question would be in vain too.
            let Some(range) = commits_between(good, bad) else { break };
            commits.insert(finding.id.as_str(), range);
        }
    }
    commits
}
