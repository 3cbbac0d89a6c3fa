//! Checks that a directory's files agree with its journals and with each other.

use std::path::Path;

use super::Checked;
use crate::formats::rabbit::read::{FileKind, Row, Table};
use crate::formats::rabbit::{Format, SampleScope, View};
use crate::ingest::fingerprint::{Fingerprint, pair, pair_twins};
use crate::ingest::gather::own_rows;
use crate::model::{Fields, Value};
use crate::run_dir::{Journals, Snapshot};
use crate::support::{Finding, Findings, Quoted, Result, Severity, WHOLE_FILE};

const RESTORE: &str = "`perfscribe export` on the directory restores it";

/// How many samples there are, and a sum over their readings that their order does not change.
#[derive(Default, Clone, Copy, PartialEq)]
struct SampleSum {
    count: u64,
    readings: u64,
}

impl SampleSum {
    /// Times and last digits are left out, since a spreadsheet rounds them.
    #[inline]
    fn add(&mut self, readings: impl Iterator<Item = (u64, Option<f64>)>) {
        let mix = |(column, reading): (u64, Option<f64>)| {
            let bits = u64::from((reading? as f32).to_bits() >> 4) ^ column << 32;
            Some(bits.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(bits | 1))
        };
        self.count += 1;
        self.readings = readings.filter_map(mix).fold(self.readings, u64::wrapping_add);
    }
}

/// A cheap hash that is enough to tell RABBIT's sample columns apart.
fn column_hash(name: &str) -> u64 {
    (name.len() as u64) << 8 | u64::from(name.as_bytes()[0])
}

/// A summary of a file's content, for comparing it with other files.
#[derive(Default)]
pub(super) struct Content {
    rows: Vec<Fingerprint>,
    samples: SampleSum,
    lacks_sample_columns: bool,
}

impl Content {
    pub(super) fn add(&mut self, row: &Row) {
        if row.header.table != Table::Samples {
            return self.rows.push(Fingerprint::of_row(row));
        }
        let standard =
            row.header.columns.iter().zip(row.cells).filter(|(column, _)| column.is_standard);
        self.lacks_sample_columns |= standard.clone().count() < 15;
        self.samples.add(standard.map(|(column, cell)| (column_hash(&column.name), cell.as_f64())));
    }
}

/// Adds findings to `views`, and returns those about files that are missing.
pub(super) fn check(
    dir: &Path,
    journals: Option<&Journals>,
    snapshot: &Snapshot,
    views: &mut [Checked],
) -> Result<Vec<Finding>> {
    let mut missing = Vec::new();
    for table in [Table::Results, Table::Metrics, Table::Sessions, Table::Samples] {
        let files = [Format::Csv, Format::Yaml].map(|format| FileKind { table, format });
        for file in files {
            if let Some(journals) = journals.filter(|_| file.view().is_some()) {
                missing.extend(against_journals(dir, journals, file, views)?);
            }
        }
        // Files that were checked against a journal may differ, since a run may write one format.
        let [csv, yaml] = files.map(|file| find(views, file));
        if (journals.is_none() || (table == Table::Sessions && !snapshot.is_amid_append()))
            && let (Some(csv), Some(yaml)) = (csv, yaml)
            && let Ok([csv, yaml]) = views.get_disjoint_mut([csv, yaml])
        {
            against_each_other(csv, yaml);
        }
    }
    if journals.is_none() {
        count_samples(views);
    }
    let mut findings = Findings::new(dir);
    for name in journals.into_iter().flat_map(Journals::abandoned) {
        let expected = "an end for every test; `perfscribe export` records it as failed";
        let found = format_args!("that the recorder of {} died", Quoted(name));
        findings.warn(WHOLE_FILE, found, expected);
    }
    missing.extend(findings.into_sorted());
    Ok(missing)
}

/// Prefers the usual name to another spelling of it.
fn find(views: &[Checked], file: FileKind) -> Option<usize> {
    let holds = |view: &Checked| view.content.as_ref().is_some_and(|(found, _)| *found == file);
    let has_usual_name = |view: &Checked| holds(view) && view.file.file.ends_with(file.file_name());
    views.iter().position(has_usual_name).or(views.iter().position(holds))
}

fn against_journals(
    dir: &Path,
    journals: &Journals,
    file: FileKind,
    views: &mut [Checked],
) -> Result<Vec<Finding>> {
    let (expected, path) = (own_rows(journals, file)?, dir.join(file.file_name()));
    let samples = file.view().map(|view| journaled_samples(journals, view));
    let samples = samples.transpose()?.unwrap_or_default();
    let checked = find(views, file).map(|index| &mut views[index]);
    let Some(Checked { findings, content: Some((_, content)), .. }) = checked else {
        let mut findings = Findings::new(&path);
        if !path.exists() && (!expected.is_empty() || samples.count > 0) {
            let expected = format!("what the journal holds; {RESTORE}");
            findings.error(WHOLE_FILE, "no such file", &expected);
        }
        return Ok(findings.into_sorted());
    };
    let partners = pair(&Vec::from_iter(&expected), &Vec::from_iter(&content.rows));
    for (own, partner) in expected.iter().zip(partners) {
        if let Some(index) = partner {
            report_difference(&content.rows[index], own, "the journal", findings);
        } else {
            let expected = format!("every result that the journal holds; {RESTORE}");
            let found = format_args!("nothing for {}", Quoted(own.name()));
            findings.error(WHOLE_FILE, found, &expected);
        }
    }
    let found = content.samples;
    if found.count < samples.count {
        let expected = format!("the journal's {}; {RESTORE}", samples.count);
        findings.error(WHOLE_FILE, format_args!("{} samples", found.count), &expected);
    } else if found.count == samples.count && found != samples && !content.lacks_sample_columns {
        let expected =
            "those of the journal; after moving the file aside, `perfscribe export` writes it anew";
        findings.error(WHOLE_FILE, "samples with other readings", expected);
    }
    Ok(Vec::new())
}

fn journaled_samples(journals: &Journals, view: View) -> Result<SampleSum> {
    let scope = match view.format() {
        Format::Yaml => SampleScope::Shown,
        _ if view == View::SamplesCsv => SampleScope::FirstShown,
        _ => return Ok(SampleSum::default()),
    };
    let mut sum = SampleSum::default();
    let columns = || Table::Samples.columns().iter().filter(|column| column.is_standard);
    journals.each_in(view, |test| {
        test.samples.each(scope, &mut |sample| {
            let reading = |name| sample.field(name).as_ref().and_then(Value::as_f64);
            sum.add(columns().map(|column| (column_hash(&column.name), reading(&column.name))));
            Ok(())
        })
    })?;
    Ok(sum)
}

fn report_difference(
    row: &Fingerprint,
    other: &Fingerprint,
    source: &str,
    findings: &mut Findings,
) {
    if row.identity != other.identity
        && let Some([column, found, expected]) = row.difference(other)
    {
        let found = format_args!("{} where {source} has {}", Quoted(found), Quoted(expected));
        findings.error((row.line, column), found, &format!("the same as in {source}"));
    }
}

fn against_each_other(csv: &mut Checked, yaml: &mut Checked) {
    let (Some((csv_file, left)), Some((yaml_file, right))) = (&csv.content, &yaml.content) else {
        return;
    };
    let are_sessions = csv_file.table == Table::Sessions;
    let severity = if are_sessions { Severity::Warning } else { Severity::Error };
    let report_unpaired = |row: &Fingerprint, other: &FileKind, findings: &mut Findings| {
        let expected = format!("only what {} has too", other.file_name());
        findings.add(severity, (row.line, ""), &Quoted(row.name()), &expected);
    };
    let mut is_paired = vec![false; right.rows.len()];
    // A copy of a live directory may have one session in one file, and the next in the other.
    let pair_rows = if are_sessions { pair } else { pair_twins };
    let partners = pair_rows(&Vec::from_iter(&left.rows), &Vec::from_iter(&right.rows));
    for (row, partner) in left.rows.iter().zip(partners) {
        match partner {
            Some(index) => {
                is_paired[index] = true;
                let other = &right.rows[index];
                report_difference(row, other, yaml_file.file_name(), &mut csv.findings);
            }
            // YAML has room for one session.
            None if are_sessions => {}
            None => report_unpaired(row, yaml_file, &mut csv.findings),
        }
    }
    for (row, _) in right.rows.iter().zip(is_paired).filter(|(_, is_paired)| !is_paired) {
        report_unpaired(row, csv_file, &mut yaml.findings);
    }
}

/// Without a journal it is not known whether tests overlapped, so a difference is only a warning.
fn count_samples(views: &mut [Checked]) {
    let sum = |table, format| {
        Some(views[find(views, FileKind { table, format })?].content.as_ref()?.1.samples)
    };
    let tables = [Table::Samples, Table::Results, Table::Metrics];
    let yaml = Vec::from_iter(tables.into_iter().filter_map(|table| sum(table, Format::Yaml)));
    if let (Some(csv), Some(first)) = (sum(Table::Samples, Format::Csv), yaml.first())
        && !yaml.contains(&csv)
        && let Some(index) = find(views, FileKind { table: Table::Samples, format: Format::Csv })
    {
        let expected = format!("the same {} samples as in YAML", first.count);
        let found = format_args!("{} samples that are not the same", csv.count);
        views[index].findings.warn(WHOLE_FILE, found, &expected);
    }
}
