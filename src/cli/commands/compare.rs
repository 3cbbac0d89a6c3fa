//! `perfscribe compare`.

use std::path::PathBuf;

use serde::Serialize;

use crate::analysis::compare::{Comparison, Evidence, Gate, Row, Sides, Verdict, parse_share};
use crate::cli::console::{counted, printable};
use crate::cli::table::Align::{Left, Right};
use crate::cli::table::Table;
use crate::cli::{NEGATIVE_VERDICT, console};
use crate::support::{Error, Result};

/// GitHub cuts a comment off near 64 KB, long before a step summary's 1 MiB.
const MOST_MARKDOWN_BYTES: usize = 60_000;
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
        Ok(Gate { limit: self.limit.unwrap_or(gate.limit), ..gate })
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Inconclusive,
    Missing,
}

#[derive(Serialize)]
struct Report<'a> {
    passed: bool,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { base, new, new_run, fail_on, update_baseline, .. } = arguments;
    if *update_baseline && base.len() > 1 {
        return Err(Error::Usage("--update-baseline takes one CSV file as --base".to_owned()));
    }
    let gate = arguments.limits.gate()?;
    let mut sides = Sides::load(base, new, new_run.as_deref())?;
    console::warn(std::mem::take(&mut sides.warnings));
    let comparison = gate.judge(&sides)?;
    let updated = update_baseline.then(|| comparison.update_baseline(&base[0])).transpose()?;
    let fails = |row: &Row| match row.verdict {
        Verdict::Regressed => !update_baseline || row.evidence == Some(Evidence::Failure),
        Verdict::Inconclusive => fail_on.contains(&FailOn::Inconclusive),
        Verdict::Missing => fail_on.contains(&FailOn::Missing),
        _ => false,
    };
    let passed = !comparison.rows.iter().any(fails);
    let changed = comparison.rows.len() - comparison.count(Verdict::Unchanged);
    let listed = if arguments.all || comparison.rows.len() <= SHORT_TABLE {
        &comparison.rows
    } else {
        &comparison.rows[..changed]
    };
    console::print(&match arguments {
        Arguments { json: true, .. } => {
            serde_json::to_string(&Report { passed, comparison: &comparison })
                .expect("rows have only text for keys")
                + "\n"
        }
        Arguments { markdown: true, .. } => markdown(&comparison, listed),
        _ => table(&comparison, listed),
    })?;
    if let Some(count) = updated {
        console::tell(&format!(
            "Updated {} of {}\n",
            counted(count as u64, "row"),
            printable(&base[0].to_string_lossy())
        ));
    }
    // Freeing a large run piece by piece would take a tenth of the time.
    std::mem::forget((sides, comparison));
    Ok(if passed { 0 } else { NEGATIVE_VERDICT })
}

const ALIGNMENTS: [crate::cli::table::Align; 8] =
    [Left, Left, Left, Right, Right, Right, Right, Left];

fn table(comparison: &Comparison, rows: &[Row]) -> String {
    let mut table = Table::new(&Vec::from_iter(Row::TITLES.into_iter().zip(ALIGNMENTS)));
    rows.iter().for_each(|row| table.add(row.cells()));
    let notes: String = comparison.notes.iter().map(|note| printable(note) + "\n").collect();
    format!(
        "{}{}{notes}{}: {}\n",
        table.render(0),
        if rows.is_empty() { "" } else { "\n" },
        comparison.headline(),
        comparison.tally()
    )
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

fn markdown(comparison: &Comparison, rows: &[Row]) -> String {
    let mut text = format!("### {}\n\n{}\n\n", comparison.headline(), comparison.tally());
    text.extend(comparison.notes.iter().take(20).map(|note| format!("> {}\n\n", inert(note))));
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
            return text
                + &format!("\n… and {}.\n", counted((rows.len() - index) as u64, "more row"));
        }
        text += &line;
    }
    text
}
