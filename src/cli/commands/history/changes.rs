//! `perfscribe history changes`.

use std::path::PathBuf;

use super::Detection;
use crate::cli::console::{Printer, counted, printable};
use crate::cli::post::with_progress;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::judge::history::{Change, Extent, Findings, Group, Section};
use crate::render::markdown::{self, inert};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::support::{Error, Result, percent, quantity, with_rank};

/// Without `--all`, a group lists so many rows, and a section of past changes so many groups.
const MOST_ROWS: usize = 8;
const MOST_PAST_GROUPS: usize = 5;

/// Say what changed, since when, at which commits, and whether it is still so
///
/// A regression stays open until its values return or somebody accepts it. One that is too recent to
/// confirm is a suspect, and fails nothing.
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A history, run directories, or anything else that `add` takes
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    detection: Detection,
    /// Exit 1 on a regression that the latest run confirmed, or on any that is open
    #[arg(long, value_enum, value_name = "WHICH")]
    fail_on: Option<FailOn>,
    /// List every row, and every past change
    #[arg(long)]
    all: bool,
    /// Print every change as JSON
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
    let findings = with_progress(|progress| history.changes_with(&gate, progress));
    if arguments.fail_on.is_some() && findings.judged == 0 {
        let notes = findings.short_notes.join(" ");
        return Err(Error::refusal(
            "nothing_to_judge",
            format!("the gate cannot pass. {notes} Check --only, --ignore and --branch."),
        ));
    }
    let fails = |change: &Change| {
        change.is_open_regression()
            && arguments.fail_on.is_some_and(|which| which == FailOn::Open || change.new)
    };
    let cannot_pass =
        arguments.fail_on.is_some() && (findings.mixes_tests || !findings.obstacles.is_empty());
    let passes = !cannot_pass && !findings.changes.iter().any(fails);
    let extent = history.extent();
    let conclusion = format!(
        "{}{} ({} series, {})",
        if passes { "" } else { "Does not pass: " },
        findings.conclusion(),
        extent.series,
        counted(extent.runs, "run")
    );
    let page = Page { findings: &findings, lists_all: arguments.all, extent, conclusion };
    match arguments {
        Arguments { json: true, .. } => console::print(
            &(serde_json::to_string(&findings).expect("changes have only text for keys") + "\n"),
        )?,
        Arguments { markdown: true, .. } => console::print(&page.markdown())?,
        _ => page.print()?,
    }
    // The rows are left to the system, since freeing millions takes a while.
    std::mem::forget(history);
    Ok(if passes { 0 } else { NEGATIVE_VERDICT })
}

struct Page<'a> {
    findings: &'a Findings,
    lists_all: bool,
    extent: Extent,
    conclusion: String,
}

const COLUMNS: [&str; 7] = ["test", "metric", "machine", "before", "after", "change", "notes"];

impl<'a> Page<'a> {
    /// Each section, with how many of its groups are left out.
    fn sections(&self) -> impl Iterator<Item = (Section<'a>, usize)> {
        self.findings.sections().into_iter().map(|mut section| {
            let count = section.groups.len();
            if section.is_past && !self.lists_all {
                section.groups.truncate(MOST_PAST_GROUPS);
            }
            let left_out = count - section.groups.len();
            (section, left_out)
        })
    }

    /// The notes that all its changes have, its rows without those, and how many rows are left out.
    fn details(&self, group: &Group<'a>) -> (Vec<&'a String>, Vec<[String; 7]>, usize) {
        let (shared, group) = (group.shared_notes(), &group.changes);
        let count =
            if self.lists_all || group.len() <= MOST_ROWS + 1 { group.len() } else { MOST_ROWS };
        let row = |change: &&Change| {
            let [before, after] = [change.before, change.after]
                .map(|value| quantity(value, change.unit.as_deref().unwrap_or_default()));
            let notes = Vec::from_iter(
                change.notes.iter().filter(|note| !shared.contains(note)).map(String::as_str),
            )
            .join("; ");
            let setup = if self.extent.setups > 1 { change.setup() } else { String::new() };
            [
                with_rank(&change.name, change.rank),
                change.metric.clone(),
                setup,
                before,
                after,
                percent(change.change),
                notes,
            ]
        };
        let rows = group[..count].iter().map(row).collect();
        (shared, rows, group.len() - count)
    }

    fn notes(&self) -> &'a [String] {
        if self.lists_all { &self.findings.notes } else { &self.findings.short_notes }
    }

    fn print(&self) -> Result<()> {
        let mut out = Printer::default();
        for (Section { title, groups, .. }, left_out) in self.sections() {
            out.add(&format!("{title}\n"))?;
            for group in &groups {
                let (shared, rows, more) = self.details(group);
                let mut table = Table::new(
                    &[Left, Left, Left, Right, Left, Right, Right, Left].map(|align| ("", align)),
                );
                for [test, metric, setup, before, after, change, notes] in rows {
                    table.add([test, metric, setup, before, "→".to_owned(), after, change, notes]);
                }
                out.add(&format!("  {}\n", printable(&group.headline(&self.extent))))?;
                shared
                    .iter()
                    .try_for_each(|note| out.add(&format!("    ({})\n", printable(note))))?;
                out.add(&table.render(4))?;
                out.add(&if more > 0 {
                    format!("    and {more} more; --all lists them\n")
                } else {
                    String::new()
                })?;
                (group.bisect_command())
                    .map_or(Ok(()), |line| out.add(&format!("    {}\n", printable(&line))))?;
            }
            out.add(&if left_out > 0 {
                format!("  and {}; --all lists them\n\n", counted(left_out as u64, "earlier group"))
            } else {
                "\n".to_owned()
            })?;
        }
        out.end(&String::from_iter(
            self.notes().iter().chain([&self.conclusion]).map(|line| printable(line) + "\n"),
        ))
    }

    fn markdown(&self) -> String {
        let mut text = format!("### {}\n\n", inert(&self.conclusion));
        let notes = String::from_iter(
            self.notes().iter().take(20).map(|note| format!("> {}\n\n", inert(note))),
        );
        for (Section { title, groups, .. }, left_out) in self.sections() {
            text += &format!("#### {title}\n\n");
            for group in &groups {
                let (shared, rows, more) = self.details(group);
                let is_shown = |column: usize| column != 2 || self.extent.setups > 1;
                let columns =
                    COLUMNS.into_iter().zip([Left, Left, Left, Right, Right, Right, Left]);
                let columns: Vec<_> =
                    columns.enumerate().filter(|(at, _)| is_shown(*at)).map(|(_, it)| it).collect();
                let mut table = Table::new(&columns);
                for cells in rows {
                    table.add(
                        cells
                            .into_iter()
                            .enumerate()
                            .filter(|(at, _)| is_shown(*at))
                            .map(|(_, it)| it),
                    );
                }
                table.leave_out(more);
                let mut part = format!("**{}**\n\n", inert(&group.headline(&self.extent)));
                part.extend(shared.iter().map(|note| format!("({})\n\n", inert(note))));
                part += &(table.markdown(0) + "\n");
                // An indented line is code, in which nothing has a meaning.
                part.extend(
                    group.bisect_command().map(|line| format!("    {}\n\n", printable(&line))),
                );
                if text.len() + part.len() + notes.len() > markdown::MOST_BYTES {
                    return text
                        + "… and more, which `perfscribe history changes` lists.\n\n"
                        + &notes;
                }
                text += &part;
            }
            text.extend(
                (left_out > 0)
                    .then(|| format!("… and {}.\n\n", counted(left_out as u64, "earlier group"))),
            );
        }
        text + &notes
    }
}
