//! Prints a comparison, and gives its exit code.

use super::console::{Printer, counted, printable};
use super::markdown::{self, inert};
use super::table::Align::{Left, Right};
use super::table::Table;
use super::{NEGATIVE_VERDICT, console};
use crate::analysis::compare::{Judgement, Policy, Row, Verdict};
use crate::support::Result;

const SHORTEST_MARKDOWN_ROW: usize = 20;
/// Unchanged rows are listed while the table stays this short.
const SHORT_TABLE: usize = 20;

#[derive(clap::Args)]
pub(super) struct Listing {
    /// Exit 1 on these too
    #[arg(long, value_enum, value_delimiter = ',', value_name = "VERDICT")]
    fail_on: Vec<FailOn>,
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Inconclusive,
    Missing,
}

impl Listing {
    /// Returns the exit code.
    pub(super) fn print(&self, judgement: &Judgement, accepts_regressions: bool) -> Result<u8> {
        let policy = Policy {
            fails_inconclusive: self.fail_on.contains(&FailOn::Inconclusive),
            fails_missing: self.fail_on.contains(&FailOn::Missing),
            accepts_regressions,
        };
        let (all, changed) = (judgement.verdicts.len(), judgement.rows_before(Verdict::Unchanged));
        let listed = if self.all || all <= SHORT_TABLE { all } else { changed };
        match self {
            Self { json: true, .. } => print_json(judgement, policy)?,
            Self { markdown: true, .. } => console::print(&markdown(judgement, listed, policy)?)?,
            _ => print_table(judgement, listed, policy)?,
        }
        Ok(if judgement.tally.passes(policy) { 0 } else { NEGATIVE_VERDICT })
    }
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
