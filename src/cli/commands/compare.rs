//! `perfscribe compare`.

use std::path::PathBuf;

use crate::analysis::compare::{Gate, Judgement, Policy, Row, Sides, Verdict};
use crate::analysis::gate::parse_share;
use crate::cli::console::{Printer, counted, printable};
use crate::cli::markdown::{self, inert};
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::Table;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::support::{Error, Result};

const SHORTEST_MARKDOWN_ROW: usize = 20;
/// Unchanged rows are listed while the table stays this short.
const SHORT_TABLE: usize = 20;

/// Say whether the new results are slower than the base
///
/// Exits 1 on a regression or when a test that was valid fails, and 2 when the sides have nothing in
/// common. A directory with several runs gives all of them as base, and its latest as new.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe compare --base nightly-results --new perf-results
  perfscribe compare --base base_perf.csv --new perf-results --markdown >> \"$GITHUB_STEP_SUMMARY\"")]
pub(crate) struct Arguments {
    /// A history, run directories, RABBIT files, baselines, or files that `import` reads
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    /// The same, to be judged
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    new: Vec<PathBuf>,
    /// Take this run as new, and not the latest
    #[arg(long, value_name = "ID", conflicts_with = "new_runs")]
    new_run: Option<String>,
    #[command(flatten)]
    limits: Limits,
    /// Exit 1 on these too
    #[arg(long, value_enum, value_delimiter = ',', value_name = "VERDICT")]
    fail_on: Vec<FailOn>,
    /// Write the changed values into the base, which must be one CSV file; regressions then pass
    #[arg(long)]
    update_baseline: bool,
    /// List the unchanged rows too
    #[arg(long)]
    all: bool,
    /// Print every row as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown that fits a GitHub step summary or comment
    #[arg(long)]
    markdown: bool,
}

/// Which metrics are judged, and by what limits.
#[derive(clap::Args)]
pub(super) struct Metrics {
    /// A TOML file with limits and directions by metric
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The least change that counts, whatever a metric's own threshold [default: 5%]
    #[arg(long, alias = "threshold", value_name = "SHARE", value_parser = parse_share)]
    limit: Option<f64>,
    /// Judge only these metrics; `*` is any text, and case is ignored
    #[arg(long, value_delimiter = ',', value_name = "PATTERN")]
    only: Vec<String>,
    /// Leave out these metrics
    #[arg(long, value_delimiter = ',', value_name = "PATTERN")]
    ignore: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct Limits {
    #[command(flatten)]
    metrics: Metrics,
    /// Let stored thresholds decide against runs too, by TensorRT-LLM's formula
    #[arg(long)]
    thresholds: bool,
    /// The branch of a history in the base [default: its main one]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The name that such a history has for this machine [default: its GPU model]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Take this many of the latest runs of each new path [default: 1]
    #[arg(long, value_name = "all|N", value_parser = run_count)]
    new_runs: Option<usize>,
    /// Take only this many of the base's latest runs [default: all]
    #[arg(long, value_name = "all|N", value_parser = run_count)]
    base_runs: Option<usize>,
}

fn run_count(text: &str) -> Result<usize, &'static str> {
    let count = if text == "all" { Some(usize::MAX) } else { text.parse().ok() };
    count.filter(|count| *count > 0).ok_or("write `all`, or a number from 1")
}

impl Metrics {
    pub(super) fn gate(&self) -> Result<Gate> {
        let mut gate = self.config.as_ref().map_or(Ok(Gate::default()), Gate::from_file)?;
        console::warn(std::mem::take(&mut gate.warnings));
        gate.limit = self.limit.unwrap_or(gate.limit);
        gate.has_limit |= self.limit.is_some();
        if !self.only.is_empty() {
            gate.only = self.only.clone();
        }
        gate.ignore.extend(self.ignore.clone());
        Ok(gate)
    }
}

impl Limits {
    pub(crate) fn gate(&self) -> Result<Gate> {
        let (gate, branch, machine) =
            (self.metrics.gate()?, self.branch.clone(), self.machine.clone());
        let (thresholds, new_runs, base_runs) =
            (gate.thresholds || self.thresholds, self.new_runs, self.base_runs);
        Ok(Gate { thresholds, new_runs, base_runs, branch, machine, ..gate })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Inconclusive,
    Missing,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { base, new, new_run, fail_on, update_baseline, .. } = arguments;
    if *update_baseline && base.len() > 1 {
        return Err(Error::Usage("--update-baseline takes one CSV file as --base".to_owned()));
    }
    let gate = Gate { new_run: new_run.clone(), ..arguments.limits.gate()? };
    let mut sides = Sides::load(base, new, &gate)?;
    console::warn(std::mem::take(&mut sides.warnings));
    let judgement = gate.judge(&sides)?;
    let (all, changed) = (judgement.verdicts.len(), judgement.rows_before(Verdict::Unchanged));
    if *update_baseline {
        let rows = judgement.comparison(changed, false)?.update_baseline(&base[0])?;
        let path = printable(&base[0].to_string_lossy());
        console::tell(&format!("Updated {} of {path}\n", counted(rows as u64, "row")));
    }
    let policy = Policy {
        fails_inconclusive: fail_on.contains(&FailOn::Inconclusive),
        fails_missing: fail_on.contains(&FailOn::Missing),
        accepts_regressions: *update_baseline,
    };
    let listed = if arguments.all || all <= SHORT_TABLE { all } else { changed };
    match arguments {
        Arguments { json: true, .. } => print_json(&judgement, policy)?,
        Arguments { markdown: true, .. } => console::print(&markdown(&judgement, listed, policy)?)?,
        _ => print_table(&judgement, listed, policy)?,
    }
    Ok(if judgement.tally.passes(policy) { 0 } else { NEGATIVE_VERDICT })
}

const ALIGNMENTS: [crate::cli::table::Align; 8] =
    [Left, Left, Left, Right, Right, Right, Right, Left];

fn print_json(judgement: &Judgement, policy: Policy) -> Result<()> {
    fn json(value: &impl serde::Serialize) -> String {
        serde_json::to_string(value).expect("rows have only text for keys")
    }
    let (mut out, mut separator, passed) = (Printer::default(), "", judgement.tally.passes(policy));
    out.add(&format!(r#"{{"passed":{passed},"rows":["#))?;
    judgement.each_row(
        usize::MAX,
        |row| json(&row),
        |row| out.add(std::mem::replace(&mut separator, ",")).and(out.add(&row)),
    )?;
    let (notes, runs) = (json(&judgement.notes), json(&judgement.sides.used));
    out.end(&format!("],\"notes\":{notes},\"runs\":{runs}}}\n"))
}

fn print_table(judgement: &Judgement, count: usize, policy: Policy) -> Result<()> {
    let mut table = Table::new(&Vec::from_iter(Row::TITLES.into_iter().zip(ALIGNMENTS)));
    judgement.each_row(
        count,
        |row| row.cells(),
        |cells| {
            table.add(cells);
            Ok(())
        },
    )?;
    let mut out = Printer::default();
    table.lines(0).try_for_each(|line| out.add(&line))?;
    out.add(if count == 0 { "" } else { "\n" })?;
    out.end(&(closing_lines(judgement) + &printable(&judgement.tally.conclusion(policy)) + "\n"))
}

/// The runs that were used, and the notes.
pub(super) fn closing_lines(judgement: &Judgement) -> String {
    let runs = judgement.sides.used.sentence();
    [&runs].into_iter().chain(&judgement.notes).map(|line| printable(line) + "\n").collect()
}

fn markdown(judgement: &Judgement, count: usize, policy: Policy) -> Result<String> {
    let rows =
        judgement.comparison(count.min(markdown::MOST_BYTES / SHORTEST_MARKDOWN_ROW), false)?.rows;
    let (tally, runs) = (&judgement.tally, inert(&judgement.sides.used.sentence()));
    let mut text =
        format!("### {}\n\n{}. {runs}\n\n", inert(&tally.headline(policy)), tally.summary());
    text.extend(judgement.notes.iter().take(20).map(|note| format!("> {}\n\n", inert(note))));
    if !rows.is_empty() {
        text += &format!(
            "| {} |\n|{}|\n",
            Row::TITLES.join(" | "),
            ALIGNMENTS.map(|align| if align == Left { "---" } else { "--:" }).join("|")
        );
    }
    for (index, row) in rows.iter().enumerate() {
        let line = format!("| {} |\n", row.cells().map(|cell| inert(&cell)).join(" | "));
        if text.len() + line.len() > markdown::MOST_BYTES {
            return Ok(
                text + &format!("\n… and {}.\n", counted((count - index) as u64, "more row"))
            );
        }
        text += &line;
    }
    Ok(text)
}
