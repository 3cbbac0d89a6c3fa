//! Compact fingerprints of rows, to tell which rows of two files are the same.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::formats::rabbit::read::{Header, Row};
use crate::formats::rabbit::{Pairing, Subject, cell_text, spreadsheet, time_as_text};
use crate::model::{GpuSample, Value};

const LONGEST_KEPT: usize = 200;
/// Spreadsheets save no more digits than they show.
const ROUNDING: f64 = 1e-6;
const AFTER_NAME: char = '\u{1f}';
const AFTER_CELL: char = '\u{1e}';

pub(crate) struct Fingerprint {
    pub(crate) line: u64,
    /// A hash that is equal for equal cells, whatever their order and format.
    pub(crate) identity: u64,
    subject: Subject,
    cells: Box<str>,
    /// `None` if the row has every column that it should.
    header: Option<Arc<Header>>,
}

impl Fingerprint {
    pub(crate) fn of_row(row: &Row) -> Self {
        Self { line: row.line, header: Some(Arc::clone(row.header)), ..Self::of_pairs(row.pairs()) }
    }

    pub(crate) fn of_pairs<'a>(pairs: impl Iterator<Item = (&'a str, &'a Value)> + Clone) -> Self {
        let subject = Subject::of(pairs.clone());
        let (mut cells, mut identity) = (String::new(), 0_u64);
        for (name, value) in pairs.filter(|(_, value)| !value.is_null()) {
            let text = normal_text(value);
            if text.is_empty() {
                continue;
            }
            let hash = xxh3_64_with_seed(text.as_bytes(), xxh3_64(name.as_bytes()));
            identity = identity.wrapping_add(hash);
            cells += name;
            cells.push(AFTER_NAME);
            cells += &text[..text.floor_char_boundary(LONGEST_KEPT)];
            // A very long command is cut in new files, and whole in those of the first release.
            if text.len() > LONGEST_KEPT && name != "command" {
                cells += &format!("... {hash:x}");
            }
            cells.push(AFTER_CELL);
        }
        Self { line: 0, identity, subject, cells: cells.into(), header: None }
    }

    fn cells(&self) -> impl Iterator<Item = (&str, &str)> {
        self.cells.split(AFTER_CELL).filter_map(|cell| cell.split_once(AFTER_NAME))
    }

    fn cell(&self, name: &str) -> &str {
        self.cells().find(|(own, _)| *own == name).map_or("", |(_, text)| text)
    }

    pub(crate) fn name(&self) -> &str {
        let names = ["perf_case_name", "turtle_case_name", "hostname"].map(|name| self.cell(name));
        names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// Its subject as a YAML entry, where the key stands for the name.
    pub(super) fn entry_subject(&self, is_metric: bool) -> Subject {
        let key = ("perf_case_name", if is_metric { self.cell("test_name") } else { self.name() });
        let mut subject = Subject::default();
        for (column, text) in self.cells().filter(|(column, _)| *column != key.0).chain([key]) {
            subject.add(column, || text);
        }
        subject
    }

    /// The first column that both rows have and in which they really differ, with both texts.
    pub(crate) fn difference<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 3]> {
        let index = |fingerprint: &'a Self| {
            let names = |header: &'a Header| header.columns.iter().map(|column| &*column.name);
            let columns = fingerprint.header.as_deref().map(names).map(HashSet::<&str>::from_iter);
            (HashMap::<&str, &str>::from_iter(fingerprint.cells()), columns)
        };
        let sides = [self, other].map(index);
        // A column that somebody added to a file is not one that the journal left empty.
        let tables = || self.header.iter().chain(&other.header).map(|header| header.table);
        let is_in_both = |name: &&str| {
            sides.iter().all(|(cells, columns)| match columns {
                Some(columns) => columns.contains(name),
                None => {
                    cells.contains_key(name) || tables().any(|table| table.find(name).is_some())
                }
            })
        };
        let cell = |side: usize, name| sides[side].0.get(name).copied().unwrap_or_default();
        let names = self.cells().chain(other.cells()).map(|(name, _)| name);
        let mut cells = names.filter(is_in_both).map(|name| [name, cell(0, name), cell(1, name)]);
        cells.find(|[_, own, others]| !is_resaved(own, others))
    }
}

fn normal_text(value: &Value) -> String {
    let text = cell_text(&time_as_text(value.clone()));
    let text = &text[text.len() - spreadsheet::unguard(text.as_bytes()).len()..];
    text.strip_suffix(".0").unwrap_or(text).trim().replace(['\r', AFTER_NAME, AFTER_CELL], "")
}

/// Whether two texts differ only as a spreadsheet makes them.
fn is_resaved(left: &str, right: &str) -> bool {
    let lost_seconds = |short: &str, long: &str| {
        short.len() == 19 && short.ends_with(":00") && long.get(..16) == short.get(..16)
    };
    let numbers = left.parse::<f64>().ok().zip(right.parse::<f64>().ok());
    let is_rounded = |(a, b): (f64, f64)| (a - b).abs() <= ROUNDING * a.abs().min(b.abs());
    // YAML's tuples are read as lists.
    let plain =
        |text: &str| text.replace(",)", ")").replace('(', "[").replace(')', "]").replace('\n', "");
    plain(left) == plain(right)
        || lost_seconds(left, right)
        || lost_seconds(right, left)
        || numbers.is_some_and(is_rounded)
}

/// For each of the journals' rows, the row of a file that stands for it by [`Pairing`]'s rule.
pub(crate) fn pair(own: &[&Fingerprint], file: &[&Fingerprint]) -> Vec<Option<usize>> {
    let mut partners = vec![None; own.len()];
    let free = pair_by(|row| row.identity, own, file, &mut partners);
    let mut pairing = Pairing::default();
    free.iter().for_each(|index| pairing.push(&file[*index].subject));
    let unpaired = own.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none());
    let (subjects, unpaired): (Vec<_>, Vec<_>) =
        unpaired.map(|(row, it)| (row.subject, it)).unzip();
    for (partner, claimed) in unpaired.into_iter().zip(pairing.claim_all(&subjects)) {
        *partner = claimed.map(|index| free[index]);
    }
    partners
}

/// The same for two files that should hold the same tests, where at last a name is enough.
pub(crate) fn pair_twins(left: &[&Fingerprint], right: &[&Fingerprint]) -> Vec<Option<usize>> {
    let mut partners = pair(left, right);
    let name =
        |row: &Fingerprint| xxh3_64([row.name(), row.cell("metric_type")].join("\0").as_bytes());
    pair_by(name, left, right, &mut partners);
    partners
}

/// Pairs the free rows that have equal keys, in their order. Returns those on the right that stay free.
fn pair_by(
    key: fn(&Fingerprint) -> u64,
    left: &[&Fingerprint],
    right: &[&Fingerprint],
    partners: &mut [Option<usize>],
) -> Vec<usize> {
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    let mut free: HashMap<u64, VecDeque<usize>> = HashMap::new();
    for index in (0..right.len()).filter(|index| !taken.contains(index)) {
        free.entry(key(right[index])).or_default().push_back(index);
    }
    for (row, partner) in left.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
        *partner = free.get_mut(&key(row)).and_then(VecDeque::pop_front);
    }
    let mut free = Vec::from_iter(free.into_values().flatten());
    free.sort_unstable();
    free
}

/// A hash that is the same for a sample in whichever file it is stored.
pub(crate) fn sample_identity(sample: &GpuSample) -> u64 {
    let time = sample.timestamp.map_or(0, |time| time.without_offset().unix_micros());
    let GpuSample { power_draw_w, gpu_utilization_pct, gpu_clock_mhz, gpu_temperature_c, .. } =
        *sample;
    let readings = [power_draw_w, gpu_utilization_pct, gpu_clock_mhz, gpu_temperature_c]
        .map(|reading| reading.map_or(u64::MAX, |number| number.as_f64().to_bits()).to_le_bytes());
    let seed = time as u64 ^ sample.gpu_id.map_or(u64::MAX, u64::from).rotate_right(10);
    xxh3_64_with_seed(readings.as_flattened(), seed)
}
