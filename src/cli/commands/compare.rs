//! `perfscribe compare`.

use std::path::PathBuf;

use crate::analysis::compare::{
    Evidence, Gate, Judged, Judgement, Row, Sides, Verdict, parse_share,
};
use crate::cli::console::{Printer, counted, printable};
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::Table;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::support::{Error, Result};

/// GitHub cuts a comment off near 64 KB, long before a step summary's 1 MiB.
const MOST_MARKDOWN_BYTES: usize = 60_000;
const SHORTEST_MARKDOWN_ROW: usize = 20;
const LONGEST_MARKDOWN_CELL: usize = 300;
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
    /// Run directories, RABBIT files, baselines, or files that `import` reads
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    /// The same, to be judged
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    new: Vec<PathBuf>,
    /// Take this run as new, and not the latest
    #[arg(long, value_name = "ID")]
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

#[derive(clap::Args)]
pub(crate) struct Limits {
    /// A TOML file with limits and directions by metric
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The least change that counts [default: 5%]
    #[arg(long, alias = "threshold", value_name = "SHARE", value_parser = parse_share)]
    limit: Option<f64>,
}

impl Limits {
    pub(crate) fn gate(&self) -> Result<Gate> {
        let gate = self.config.as_ref().map_or(Ok(Gate::default()), Gate::from_file)?;
        console::warn(gate.warnings.clone());
        Ok(Gate { limit: self.limit.unwrap_or(gate.limit), ..gate })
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
    let gate = arguments.limits.gate()?;
    let mut sides = Sides::load(base, new, new_run.as_deref())?;
    console::warn(std::mem::take(&mut sides.warnings));
    let judgement = gate.judge(&sides)?;
    let all = judgement.verdicts.len();
    let changed = all - judgement.tally().count(Verdict::Unchanged);
    let updated = update_baseline
        .then(|| judgement.comparison(changed, false)?.update_baseline(&base[0]))
        .transpose()?;
    let fails = |row: &Judged| match row.verdict {
        Verdict::Regressed => !update_baseline || row.evidence == Some(Evidence::Failure),
        Verdict::Inconclusive => fail_on.contains(&FailOn::Inconclusive),
        Verdict::Missing => fail_on.contains(&FailOn::Missing),
        _ => false,
    };
    let passed = !judgement.verdicts.iter().any(fails);
    let listed = if arguments.all || all <= SHORT_TABLE { all } else { changed };
    match arguments {
        Arguments { json: true, .. } => print_json(&judgement, passed)?,
        Arguments { markdown: true, .. } => console::print(&markdown(&judgement, listed)?)?,
        _ => print_table(&judgement, listed)?,
    }
    if let Some(count) = updated {
        console::tell(&format!(
            "Updated {} of {}\n",
            counted(count as u64, "row"),
            printable(&base[0].to_string_lossy())
        ));
    }
    Ok(if passed { 0 } else { NEGATIVE_VERDICT })
}

const ALIGNMENTS: [crate::cli::table::Align; 8] =
    [Left, Left, Left, Right, Right, Right, Right, Left];

fn print_json(judgement: &Judgement, passed: bool) -> Result<()> {
    fn json(value: &impl serde::Serialize) -> String {
        serde_json::to_string(value).expect("rows have only text for keys")
    }
    let (mut out, mut separator) = (Printer::default(), "");
    out.add(&format!(r#"{{"passed":{passed},"rows":["#))?;
    judgement.each_row(
        usize::MAX,
        |row| json(&row),
        |row| out.add(std::mem::replace(&mut separator, ",")).and(out.add(&row)),
    )?;
    out.end(&format!("],\"notes\":{}}}\n", json(&judgement.notes)))
}

fn print_table(judgement: &Judgement, count: usize) -> Result<()> {
    let mut table = Table::new(&Vec::from_iter(Row::TITLES.into_iter().zip(ALIGNMENTS)));
    judgement.each_row(
        count,
        |row| row.cells(),
        |cells| {
            table.add(cells);
            Ok(())
        },
    )?;
    let (mut out, tally) = (Printer::default(), judgement.tally());
    table.lines(0).try_for_each(|line| out.add(&line))?;
    let notes: String = judgement.notes.iter().map(|note| printable(note) + "\n").collect();
    out.end(&format!(
        "{}{notes}{}: {tally}\n",
        if count == 0 { "" } else { "\n" },
        tally.headline()
    ))
}

/// Text that Markdown shows as it is, and in which GitHub finds no mention or reference.
fn inert(text: &str) -> String {
    let mut safe = String::new();
    for (count, letter) in printable(text).chars().enumerate() {
        match letter {
            _ if count == LONGEST_MARKDOWN_CELL => return safe + "…",
            '<' => safe += "&lt;",
            '&' => safe += "&amp;",
            '@' | '#' => safe.extend([letter, '\u{200b}']),
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => safe.extend(['\\', letter]),
            '_' if !safe.ends_with(char::is_alphanumeric) => safe += "\\_",
            _ => safe.push(letter),
        }
    }
    safe
}

fn markdown(judgement: &Judgement, count: usize) -> Result<String> {
    let (rows, tally) = (
        judgement.comparison(count.min(MOST_MARKDOWN_BYTES / SHORTEST_MARKDOWN_ROW), false)?.rows,
        judgement.tally(),
    );
    let mut text = format!("### {}\n\n{tally}\n\n", tally.headline());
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
        if text.len() + line.len() > MOST_MARKDOWN_BYTES {
            return Ok(
                text + &format!("\n… and {}.\n", counted((count - index) as u64, "more row"))
            );
        }
        text += &line;
    }
    Ok(text)
}
