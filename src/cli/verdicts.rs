//! Prints a comparison, and gives its exit code.

use std::collections::HashSet;
use std::path::PathBuf;
use std::slice::from_ref;

use super::console::{Printer, printable};
use super::{NEGATIVE_VERDICT, console};
use crate::judge::compare::{FailsOn, Judgement, Row, Verdict};
use crate::judge::jobs::{Job, Jobs, Share};
use crate::judge::mirrors::Mirrors;
use crate::render::colour::Tone;
use crate::render::markdown::{inert, quotation};
use crate::render::parts;
use crate::render::table::Align::{Left, Right};
use crate::render::table::{Align, Table};
use crate::support::{Coded, Result, quantity, texts_and_codes};

/// Unchanged rows are listed while the table stays this short.
const SHORT_TABLE: usize = 20;
const MOST_MARKDOWN_NOTES: usize = 20;

#[derive(clap::Args)]
pub(super) struct Listing {
    /// Exit 1 on these too
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        value_name = "VERDICT",
        help_heading = "What is judged"
    )]
    fail_on: Vec<FailOn>,
    /// List the unchanged rows too, and the rates that only mirror a time
    #[arg(long, help_heading = "Output")]
    all: bool,
    /// List every rank of a parallel job, and not only the worst
    #[arg(long, help_heading = "Output")]
    ranks: bool,
    /// Print every row as JSON
    #[arg(long, conflicts_with = "markdown", help_heading = "Output")]
    pub(super) json: bool,
    /// Print Markdown that fits a GitHub step summary or comment
    #[arg(long, help_heading = "Output")]
    pub(super) markdown: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Inconclusive,
    Missing,
}

impl Listing {
    /// Returns the exit code.
    pub(super) fn print(&self, judgement: &Judgement, accepts_regressions: bool) -> Result<u8> {
        let fails_on = FailsOn {
            inconclusive: self.fail_on.contains(&FailOn::Inconclusive),
            missing: self.fail_on.contains(&FailOn::Missing),
            accepts_regressions,
        };
        match self {
            Self { json: true, .. } => print_json(judgement, fails_on)?,
            Self { markdown: true, .. } => {
                console::print(&markdown(self.listed(judgement)?, fails_on)?)?
            }
            _ => print_table(self.listed(judgement)?, fails_on)?,
        }
        Ok(if judgement.tally.passes(fails_on) { 0 } else { NEGATIVE_VERDICT })
    }

    /// For a paired run that was not begun, since its sides are the same in these paths.
    pub(super) fn print_untouched(&self, paths: &[PathBuf]) -> Result<u8> {
        let names: Vec<String> = paths.iter().map(|path| console::printable_path(path)).collect();
        let text = format!("Not judged: the sides do not differ in {}", names.join(" or "));
        let shown = if self.json {
            let coded = [serde_json::json!({"code": "path_untouched", "text": text})];
            serde_json::json!({
                "passed": true, "rows": [], "judged": false, "obstacle": null,
                "notes": [text], "coded_notes": coded, "runs": {"base": [], "new": []},
            })
            .to_string()
        } else if self.markdown {
            format!("### {}", inert(&text))
        } else {
            text
        };
        console::print(&(shown + "\n")).map(|()| 0)
    }

    fn listed<'a>(&self, judgement: &'a Judgement) -> Result<Listed<'a>> {
        let mut listed = self.chosen_rows(judgement)?;
        if !self.all && judgement.has_rates() {
            let mut mirrors = Mirrors::new();
            listed.each_row(listed.count, |row| row, |row| mirrors.add_row(&row))?;
            listed.mirrors = mirrors.indices();
        }
        Ok(listed)
    }

    fn chosen_rows<'a>(&self, judgement: &'a Judgement) -> Result<Listed<'a>> {
        let count =
            |all: usize, changed: usize| if self.all || all <= SHORT_TABLE { all } else { changed };
        if self.ranks || !judgement.has_ranks() {
            let count = count(judgement.verdicts.len(), judgement.rows_before(Verdict::Unchanged));
            return Ok(Listed { judgement, count, jobs: None, mirrors: HashSet::new() });
        }
        let (mut jobs, mut bases) = (Jobs::new(), Jobs::new());
        judgement.each_row(
            usize::MAX,
            |row| row,
            |row| {
                let key = (row.name.clone(), row.machine.clone(), row.metric.to_lowercase());
                bases.add(
                    key.clone(),
                    &Share { urgency: 0, value: row.base, ..row.share() },
                    || (row.rank, row.base),
                );
                jobs.add(key, &row.share(), || row.clone());
                Ok(())
            },
        )?;
        type Base = Job<(Option<u32>, Option<f64>)>;
        let noted = |(job, base): (Job<Row>, Base)| {
            let (note, mut row) = (job.note(), job.worst);
            // A straggler that moves to another rank is a regression there, though the job may be as quick.
            let other = base
                .worst
                .0
                .zip(base.worst.1)
                .filter(|it| Some(it.0) != row.rank && row.verdict == Verdict::Regressed);
            let unit = row.unit.as_deref().unwrap_or_default();
            let other = other.map(|(rank, value)| {
                format!("the base's worst was rank {rank} with {}", quantity(value, unit))
            });
            row.notes.splice(..0, note.into_iter().chain(other));
            row
        };
        let mut rows = Vec::from_iter(jobs.0.into_values().zip(bases.0.into_values()).map(noted));
        rows.sort_by_key(|row| row.verdict);
        let count = count(rows.len(), rows.partition_point(|row| row.verdict < Verdict::Unchanged));
        Ok(Listed { judgement, count, jobs: Some(rows), mirrors: HashSet::new() })
    }
}

/// The rows of a table.
struct Listed<'a> {
    judgement: &'a Judgement<'a>,
    count: usize,
    /// If tests have ranks, a row for each job and metric.
    jobs: Option<Vec<Row>>,
    /// The indices of the rows that are left out, since they only mirror another.
    mirrors: HashSet<usize>,
}

impl Listed<'_> {
    /// Gives `take` what `format` makes of each of the first `count` rows.
    fn each_row<T>(
        &self,
        count: usize,
        format: impl Fn(Row) -> T + Sync,
        mut take: impl FnMut(T) + Send,
    ) -> Result<()> {
        let Some(rows) = &self.jobs else {
            return self.judgement.each_row(count, format, |made| {
                take(made);
                Ok(())
            });
        };
        rows.iter().take(count).cloned().map(format).for_each(take);
        Ok(())
    }

    /// Holds at most so many of the rows.
    fn table(&self, most: usize) -> Result<Table> {
        let columns: Vec<(&str, Align)> = Row::TITLES.into_iter().zip(ALIGNMENTS).collect();
        let mut table = Table::new(&columns);
        let held = self.count.min(most);
        table.leave_out(self.count - held);
        let mut index = 0;
        let add = |cells| {
            if !self.mirrors.contains(&index) {
                table.add(cells);
            }
            index += 1;
        };
        self.each_row(held, |row| row.cells(), add)?;
        Ok(table)
    }

    fn note(&self) -> Option<&'static str> {
        self.jobs.as_ref().map(|_| "Each rank is judged and counted, and a job is listed by its worst; --ranks lists all.")
    }
}

const ALIGNMENTS: [Align; 8] = [Left, Left, Left, Right, Right, Right, Right, Left];

fn print_json(judgement: &Judgement, fails_on: FailsOn) -> Result<()> {
    fn json(value: &impl serde::Serialize) -> String {
        serde_json::to_string(value).expect("rows have only text for keys")
    }
    let (mut out, mut separator, passed) =
        (Printer::default(), "", judgement.tally.passes(fails_on));
    out.add(&format!(r#"{{"passed":{passed},"rows":["#))?;
    judgement.each_row(
        usize::MAX,
        |row| json(&row),
        |row| out.add(std::mem::replace(&mut separator, ",")).and(out.add(&row)),
    )?;
    let (texts, coded) = texts_and_codes(&judgement.notes);
    let rest = [
        ("judged", json(&judgement.tally.is_judged)),
        ("obstacle", json(&judgement.tally.obstacle.as_ref().map(Coded::coded))),
        ("notes", json(&texts)),
        ("coded_notes", json(&coded)),
        ("runs", json(&judgement.sides.used)),
    ];
    let rest: String = rest.iter().map(|(key, value)| format!(r#","{key}":{value}"#)).collect();
    let profiled = judgement.profiled.map(|profiled| {
        format!(r#","explanation":{}"#, parts::Listing::default().as_json(from_ref(profiled), &[]))
    });
    out.end(&format!("]{rest}{}}}\n", profiled.unwrap_or_default()))
}

fn print_table(listed: Listed, fails_on: FailsOn) -> Result<()> {
    let Listed { judgement, count, .. } = listed;
    let palette = console::palette();
    let mut table = listed.table(usize::MAX)?;
    table.colour_first_column(palette, tone_of_verdict);
    let mut out = Printer::default();
    table.lines(0).try_for_each(|line| out.add(&line))?;
    out.add(if count == 0 { "" } else { "\n" })?;
    listed.note().map_or(Ok(()), |note| out.add(&format!("{note}\n")))?;
    if let Some(profiled) = judgement.profiled {
        out.add(&(parts::Listing::default().as_text(from_ref(profiled), &[], palette) + "\n"))?;
    }
    let tone = if judgement.tally.passes(fails_on) { Tone::Heading } else { Tone::Bad };
    let conclusion = palette.paint(tone, &printable(&judgement.tally.conclusion(fails_on)));
    out.end(&(closing_lines(judgement) + &conclusion + "\n"))
}

fn tone_of_verdict(word: &str) -> Option<Tone> {
    match Verdict::ALL.into_iter().find(|verdict| verdict.as_str() == word)? {
        Verdict::OutOfBounds | Verdict::Regressed => Some(Tone::Bad),
        Verdict::Inconclusive | Verdict::Missing => Some(Tone::Doubtful),
        Verdict::Improved => Some(Tone::Good),
        Verdict::New | Verdict::Unchanged => None,
    }
}

/// The runs that were used, and the notes.
pub(super) fn closing_lines(judgement: &Judgement) -> String {
    let runs = judgement.sides.used.sentence();
    [runs]
        .into_iter()
        .chain(judgement.notes.iter().map(ToString::to_string))
        .map(|line| printable(&line) + "\n")
        .collect()
}

fn markdown(listed: Listed, fails_on: FailsOn) -> Result<String> {
    let judgement = listed.judgement;
    let headline = inert(&judgement.tally.headline(fails_on));
    let runs = inert(&judgement.sides.used.sentence());
    let mut text = format!("### {headline}\n\n{}. {runs}\n\n", judgement.tally.summary());
    for note in judgement.notes.iter().take(MOST_MARKDOWN_NOTES) {
        text += &quotation(&note.to_string());
    }
    text.extend(listed.note().map(quotation));
    text += &listed.table(Table::MOST_MARKDOWN_ROWS)?.markdown(text.len());
    if let Some(profiled) = judgement.profiled {
        text += &format!(
            "\n{}",
            parts::Listing::default().as_markdown(from_ref(profiled), &[], text.len())
        );
    }
    Ok(text)
}
