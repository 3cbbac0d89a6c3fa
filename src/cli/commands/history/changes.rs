//! `perfscribe history changes`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::Datelike;
use indexmap::IndexMap;

use super::Detection;
use crate::analysis::history::{Change, Direction, Findings, Kind, Status};
use crate::cli::console::{Printer, counted, printable};
use crate::cli::markdown::{self, inert};
use crate::cli::post::with_progress;
use crate::cli::process::quoted;
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::Table;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::model::Timestamp;
use crate::support::{Error, Result, percent, quantity, range, some_of, with_rank};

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
    let history = arguments.detection.load(&arguments.paths)?;
    let findings = with_progress(|progress| history.changes_with(&gate, progress));
    if arguments.fail_on.is_some() && findings.judged == 0 {
        let notes = findings.short_notes.join(" ");
        return Err(Error::Usage(format!(
            "the gate cannot pass. {notes} Check --only, --ignore and --branch."
        )));
    }
    let fails = |change: &Change| {
        change.is_open_regression()
            && arguments.fail_on.is_some_and(|which| which == FailOn::Open || change.new)
    };
    let passes = !findings.changes.iter().any(fails);
    let (runs, series, latest) = history.extent();
    let page = Page {
        findings: &findings,
        lists_all: arguments.all,
        places: history.places(),
        year: Timestamp::from_unix_micros(latest.unwrap_or(0)).naive().year(),
        conclusion: conclusion(&findings, passes)
            + &format!(" ({series} series, {})", counted(runs, "run")),
    };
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

fn test_count<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    counted(
        BTreeSet::from_iter(changes.into_iter().map(|change| &change.name)).len() as u64,
        "test",
    )
}

fn conclusion(findings: &Findings, passes: bool) -> String {
    let open = Vec::from_iter(findings.changes.iter().filter(|change| change.is_open_regression()));
    let new = Vec::from_iter(open.iter().copied().filter(|change| change.new));
    let suspects =
        Vec::from_iter(findings.suspects.iter().filter(|suspect| suspect.is_open_regression()));
    let mut text = if passes { "" } else { "Does not pass: " }.to_owned();
    text += &if open.is_empty() {
        "No open regression".to_owned()
    } else {
        format!("{} with an open regression", test_count(open.iter().copied()))
    };
    text.extend((!open.is_empty()).then(|| {
        if new.is_empty() {
            ", none new".to_owned()
        } else {
            format!(", new in {}", test_count(new))
        }
    }));
    text.extend(
        (!suspects.is_empty()).then(|| format!("; {} with a suspect", test_count(suspects))),
    );
    text
}

/// Cuts a whole commit id, and leaves any other name as it is.
fn short(commit: &str, length: usize) -> String {
    if commit.len() >= 32 { commit.chars().take(length).collect() } else { commit.to_owned() }
}

/// The changes of one commit range.
struct Group<'a> {
    /// The one whose commits and date stand for all.
    first: &'a Change,
    /// Worst first.
    changes: Vec<&'a Change>,
}

/// A change whose start the noise leaves open joins the largest group that it may belong to.
fn grouped(changes: Vec<&Change>) -> Vec<Group<'_>> {
    let (mut starts, mut groups) = (BTreeMap::<u32, (usize, &Change)>::new(), IndexMap::new());
    for change in changes.iter().filter(|change| change.kind == Kind::Step) {
        starts.entry(change.begins.0).or_insert((0, change)).0 += 1;
    }
    for change in changes {
        let (own, possible) = &change.begins;
        let steps = starts.range(possible.clone()).filter(|_| change.kind == Kind::Step);
        let largest = steps
            .filter(|(_, (_, other))| other.machine == change.machine)
            .max_by_key(|(run, (count, _))| (*count, *run == own));
        let first = largest.map_or(change, |(_, (_, first))| first);
        let run = (first.commits.0 == first.commits.1).then_some(&first.run_id);
        let group = groups
            .entry((&first.commits, run, first.kind))
            .or_insert(Group { first, changes: Vec::new() });
        group.changes.push(change);
    }
    groups.into_values().collect()
}

struct Section<'a> {
    title: &'static str,
    groups: Vec<Group<'a>>,
    left_out: usize,
}

struct Page<'a> {
    findings: &'a Findings,
    lists_all: bool,
    /// How many machines and environments the history has.
    places: usize,
    /// That of the latest run, which dates leave out.
    year: i32,
    conclusion: String,
}

const COLUMNS: [&str; 7] = ["test", "metric", "machine", "before", "after", "change", "notes"];

impl<'a> Page<'a> {
    fn sections(&self) -> Vec<Section<'a>> {
        let Findings { changes, suspects, .. } = self.findings;
        let section = |title, changes: &'a [Change], direction, status, is_past: bool| {
            let groups = grouped(Vec::from_iter(
                changes
                    .iter()
                    .filter(|change| (change.direction, change.status) == (direction, status)),
            ));
            let (count, mut groups) = (groups.len(), groups);
            if is_past {
                groups.sort_by_key(|group| -group.first.time.unix_micros());
                groups.truncate(if self.lists_all { count } else { MOST_PAST_GROUPS });
            }
            Section { title, left_out: count - groups.len(), groups }
        };
        let sections = [
            section("Open regressions", changes, Direction::Worse, Status::Open, false),
            section(
                "Suspects, too recent to confirm",
                suspects,
                Direction::Worse,
                Status::Open,
                false,
            ),
            section("Accepted", changes, Direction::Worse, Status::Accepted, true),
            section("Fixed", changes, Direction::Worse, Status::Fixed, true),
            section("Improvements", changes, Direction::Better, Status::Open, true),
        ];
        sections.into_iter().filter(|section| !section.groups.is_empty()).collect()
    }

    /// Such as "12 tests, -11% to -14%, since 12 Nov, a6e6f2a..148a740, both machines".
    fn headline(&self, group: &Group) -> String {
        let Group { first, changes: group } = group;
        let (least, most) = range(group.iter().map(|change| change.change));
        let mut sizes =
            Vec::from(if most < 0.0 { [most, least] } else { [least, most] }.map(percent));
        sizes.dedup();
        let day = first.time.naive().format(if first.time.naive().year() == self.year {
            "%-d %b"
        } else {
            "%-d %b %Y"
        });
        let commits = match &first.commits {
            (Some(before), Some(after)) if before != after => {
                format!("{}..{}", short(before, 7), short(after, 7))
            }
            (_, Some(after)) => format!("at {}", short(after, 7)),
            _ => format!("run {}", first.run_id),
        };
        let places = Vec::from_iter(BTreeSet::from_iter(group.iter().map(|change| change.place())));
        let machines = match (places.len(), self.places) {
            (_, 1) => None,
            (2, 2) => Some("both machines".to_owned()),
            (own, all) if own == all => Some(format!("all {all} machines")),
            _ => Some(format!("on {}", some_of(&places, 2))),
        };
        let since =
            format!("{}since {day}", if first.kind == Kind::Drift { "drifting " } else { "" });
        let new = group
            .iter()
            .any(|change| change.new && change.is_open_regression())
            .then(|| "new".to_owned());
        let parts = [test_count(group.iter().copied()), sizes.join(" to "), since, commits];
        Vec::from_iter(parts.into_iter().chain(machines).chain(new)).join(", ")
    }

    /// The notes that all its changes have, its rows without those, and how many rows are left out.
    fn details(&self, group: &Group<'a>) -> (Vec<&'a String>, Vec<[String; 7]>, usize) {
        let group = &group.changes;
        let shared = Vec::from_iter(group[0].notes.iter().filter(|note| {
            group.len() > 1 && group.iter().all(|change| change.notes.contains(note))
        }));
        let count =
            if self.lists_all || group.len() <= MOST_ROWS + 1 { group.len() } else { MOST_ROWS };
        let row = |change: &&Change| {
            let [before, after] = [change.before, change.after]
                .map(|value| quantity(value, change.unit.as_deref().unwrap_or_default()));
            let notes = Vec::from_iter(
                change.notes.iter().filter(|note| !shared.contains(note)).map(String::as_str),
            )
            .join("; ");
            let place = if self.places > 1 { change.place() } else { String::new() };
            [
                with_rank(&change.name, change.rank),
                change.metric.clone(),
                place,
                before,
                after,
                percent(change.change),
                notes,
            ]
        };
        let rows = group[..count].iter().map(row).collect();
        (shared, rows, group.len() - count)
    }

    /// The command that would find the commit of an open regression, if its range is known.
    fn bisect_command(group: &Group) -> Option<String> {
        let (worst, (Some(good), Some(bad))) = (group.changes[0], &group.first.commits) else {
            return None;
        };
        let [good, bad] = [good, bad].map(|commit| quoted(&short(commit, 12)));
        let only = quoted(&worst.metric);
        (worst.is_open_regression() && good != bad).then(|| {
            printable(&format!(
                "perfscribe bisect --good {good} --bad {bad} --only {only} --build BUILD -- COMMAND"
            ))
        })
    }

    fn notes(&self) -> &'a [String] {
        if self.lists_all { &self.findings.notes } else { &self.findings.short_notes }
    }

    fn print(&self) -> Result<()> {
        let mut out = Printer::default();
        for Section { title, groups, left_out } in self.sections() {
            out.add(&format!("{title}\n"))?;
            for group in &groups {
                let (shared, rows, more) = self.details(group);
                let mut table = Table::new(
                    &[Left, Left, Left, Right, Left, Right, Right, Left].map(|align| ("", align)),
                );
                for [test, metric, place, before, after, change, notes] in rows {
                    table.add([test, metric, place, before, "→".to_owned(), after, change, notes]);
                }
                out.add(&format!("  {}\n", printable(&self.headline(group))))?;
                shared
                    .iter()
                    .try_for_each(|note| out.add(&format!("    ({})\n", printable(note))))?;
                out.add(&table.render(4))?;
                out.add(&if more > 0 {
                    format!("    and {more} more; --all lists them\n")
                } else {
                    String::new()
                })?;
                Self::bisect_command(group)
                    .map_or(Ok(()), |line| out.add(&format!("    {line}\n")))?;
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
        for Section { title, groups, left_out } in self.sections() {
            text += &format!("#### {title}\n\n");
            for group in &groups {
                let (shared, rows, more) = self.details(group);
                let line = |cells: [String; 7]| {
                    let shown = cells
                        .into_iter()
                        .enumerate()
                        .filter(|(column, _)| *column != 2 || self.places > 1);
                    format!("| {} |\n", Vec::from_iter(shown.map(|(_, cell)| cell)).join(" | "))
                };
                let mut part = format!("**{}**\n\n", inert(&self.headline(group)));
                part.extend(shared.iter().map(|note| format!("({})\n\n", inert(note))));
                part += &(line(COLUMNS.map(String::from))
                    + &line(["---", "---", "---", "--:", "--:", "--:", "---"].map(String::from)));
                part.extend(rows.into_iter().map(|cells| line(cells.map(|cell| inert(&cell)))));
                part +=
                    &if more > 0 { format!("\n… and {more} more.\n\n") } else { "\n".to_owned() };
                // An indented line is code, in which nothing has a meaning.
                part.extend(Self::bisect_command(group).map(|line| format!("    {line}\n\n")));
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
