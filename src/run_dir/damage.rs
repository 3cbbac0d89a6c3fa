//! Classifies a view's records that no journal holds: foreign rows, our torn rows, or corrupt text.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;

use super::diff::{Multiset, Records, push_range};
use crate::formats::rabbit::{ColumnMap, Format, Record, YamlFault};
use crate::support::Span;

/// Each suspect is compared with every missing record, so their number is bounded.
const MOST_SUSPECTS: usize = 64;
/// A larger YAML entry is taken to be well-formed rather than loaded.
const LARGEST_PARSED: u64 = 4 << 20;
/// A malformed row that shares this many first bytes with a missing row is a torn copy of it.
const RESEMBLANCE_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Damage {
    /// The byte ranges to remove, in order.
    pub(super) cuts: Vec<Range<u64>>,
    /// Whether any of those ranges is not verified as ours, so that a backup is needed.
    pub(super) unverified: bool,
    /// How many records another program wrote.
    pub(super) foreign: u64,
    /// The name and time of each foreign record. It is filled only if a record of ours is missing.
    subjects: Multiset,
    /// The missing records, except those that the file has in an edited form.
    pub(super) absent: Vec<Range<u64>>,
}

pub(super) struct Inspection<'a> {
    pub(super) format: Format,
    pub(super) actual: &'a File,
    /// The length of `actual`.
    pub(super) length: u64,
    pub(super) unexpected: &'a [Range<u64>],
    pub(super) expected: &'a File,
    pub(super) missing: &'a [Range<u64>],
    /// How an expected CSV row is spelled in the actual file.
    pub(super) fit: Option<&'a ColumnMap<'a>>,
}

struct Suspect {
    record: Record,
    /// A CSV row without the line ends around it.
    row: Vec<u8>,
    is_torn_record: bool,
    resembles_missing: bool,
}

impl Inspection<'_> {
    /// Decides what to remove and what to add. `retracted` holds records of ours that must go.
    pub(super) fn run(&self, retracted: Multiset) -> io::Result<Damage> {
        let mut damage = Damage::default();
        if self.unexpected.is_empty() {
            return Ok(Damage { absent: self.missing.to_vec(), ..damage });
        }
        let (suspects, mut unparsed) = self.classify(retracted, &mut damage)?;
        self.cut_suspects(suspects, &mut damage)?;
        self.cut_torn_end(&mut unparsed, &mut damage)?;
        unparsed.iter().for_each(|record| self.note_foreign(record, &mut damage));
        let mut records = Records::new(self.expected, self.format)?;
        while let Some(record) = records.next_in(self.missing)? {
            if !record.subject.is_some_and(|subject| damage.subjects.take(subject)) {
                push_range(&mut damage.absent, record.range);
            }
        }
        Ok(damage)
    }

    /// Decides the clear cases. Returns the doubtful records, and the last unparsed YAML entries.
    fn classify(
        &self,
        mut retracted: Multiset,
        damage: &mut Damage,
    ) -> io::Result<(Vec<Suspect>, VecDeque<Record>)> {
        let missing_names = self.missing_names()?;
        let (mut suspects, mut unparsed) = (Vec::new(), VecDeque::new());
        let mut doubtful_so_far = [0; 2];
        let mut records = Records::new(self.actual, self.format)?;
        while let Some(record) = records.next_in(self.unexpected)? {
            let has_missing_name = record.name().is_some_and(|name| missing_names.contains(name));
            let doubtful = record.malformed || record.junk || has_missing_name;
            // Stray lines, however many, must not crowd out a torn row of ours.
            let seen = &mut doubtful_so_far[usize::from(record.junk)];
            *seen += usize::from(doubtful);
            if retracted.take(record.identity) {
                damage.cuts.push(record.range);
            } else if record.range.end == self.length || (doubtful && *seen <= MOST_SUSPECTS) {
                suspects.push(self.suspect(record, has_missing_name)?);
            } else if record.junk || (record.malformed && self.format == Format::Yaml) {
                damage.unverified = true;
                damage.cuts.push(record.range);
            } else if self.format == Format::Yaml {
                unparsed.push_back(record);
                if unparsed.len() > MOST_SUSPECTS {
                    unparsed.pop_front().inspect(|early| self.note_foreign(early, damage));
                }
            } else {
                self.note_foreign(&record, damage);
            }
        }
        Ok((suspects, unparsed))
    }

    /// Adds the torn and corrupt suspects to the cuts, and then sorts and merges all the cuts.
    fn cut_suspects(&self, mut suspects: Vec<Suspect>, damage: &mut Damage) -> io::Result<()> {
        self.compare_with_missing(&mut suspects)?;
        let mut cuts = std::mem::take(&mut damage.cuts);
        for suspect in suspects {
            if suspect.is_torn_record || self.is_corrupt(&suspect)? {
                damage.unverified |= !suspect.is_torn_record;
                cuts.push(suspect.record.range);
            } else {
                self.note_foreign(&suspect.record, damage);
            }
        }
        cuts.sort_by_key(|range| range.start);
        cuts.into_iter().for_each(|range| push_range(&mut damage.cuts, range));
        Ok(())
    }

    /// Also cuts the incomplete YAML entries that a cut would leave last, as the next repair would.
    fn cut_torn_end(&self, entries: &mut VecDeque<Record>, damage: &mut Damage) -> io::Result<()> {
        let at_end = damage.cuts.pop_if(|last| last.end == self.length);
        let Some(mut end) = at_end else { return Ok(()) };
        while let Some(last) = entries.back().filter(|last| last.range.end == end.start)
            && self.yaml_fault(&last.range)? == Some(YamlFault::CutShort)
        {
            let start = last.range.start;
            end.start = damage.cuts.pop_if(|cut| cut.end == start).map_or(start, |cut| cut.start);
            damage.unverified = true;
            entries.pop_back();
        }
        damage.cuts.push(end);
        Ok(())
    }

    fn yaml_fault(&self, entry: &Range<u64>) -> io::Result<Option<YamlFault>> {
        if entry.end - entry.start > LARGEST_PARSED {
            return Ok(None);
        }
        Ok(YamlFault::of(&Span::new(self.actual, entry.clone()).into_bytes()?))
    }

    fn note_foreign(&self, record: &Record, damage: &mut Damage) {
        damage.foreign += 1;
        if let Some(subject) = record.subject.filter(|_| !self.missing.is_empty()) {
            damage.subjects.add(subject);
        }
    }

    fn missing_names(&self) -> io::Result<HashSet<String>> {
        let mut names = HashSet::new();
        if self.format == Format::Yaml {
            let mut records = Records::new(self.expected, self.format)?;
            while let Some(record) = records.next_in(self.missing)? {
                names.extend(record.name().map(str::to_owned));
            }
        }
        Ok(names)
    }

    fn suspect(&self, record: Record, resembles_missing: bool) -> io::Result<Suspect> {
        let row = match self.format {
            Format::Csv => Span::new(self.actual, record.range.clone()).into_bytes()?,
            Format::Yaml => Vec::new(),
        };
        let row = row.trim_ascii().to_vec();
        Ok(Suspect { record, row, is_torn_record: false, resembles_missing })
    }

    fn compare_with_missing(&self, suspects: &mut [Suspect]) -> io::Result<()> {
        let mut records = Records::new(self.expected, self.format)?;
        let mut row = Vec::new();
        while suspects.iter().any(|suspect| !suspect.is_torn_record)
            && let Some(missing) = records.next_in(self.missing)?
        {
            if let Some(fit) = self.fit {
                row.clear();
                fit.write(&records.cells(), &mut row);
            }
            for suspect in suspects.iter_mut().filter(|suspect| !suspect.is_torn_record) {
                if self.format == Format::Yaml {
                    suspect.is_torn_record = self.begins_entry(&suspect.record, &missing)?;
                    continue;
                }
                let row = row.trim_ascii_start();
                // A complete row is foreign even if it differs only in the length of its last cell.
                let record = &suspect.record;
                let ended = !record.malformed && !record.junk && self.is_ended(record)?;
                suspect.is_torn_record = !ended && row.starts_with(&suspect.row);
                suspect.resembles_missing |=
                    suspect.row.starts_with(&row[..row.len().min(RESEMBLANCE_BYTES)]);
            }
        }
        Ok(())
    }

    fn is_ended(&self, record: &Record) -> io::Result<bool> {
        let last = Span::new(self.actual, record.range.end - 1..record.range.end).into_bytes()?;
        Ok(matches!(last.as_slice(), b"\r" | b"\n"))
    }

    /// Whether a YAML entry is the beginning of a missing one.
    fn begins_entry(&self, entry: &Record, missing: &Record) -> io::Result<bool> {
        let (part, whole) = match entry.key {
            None => (entry.range.clone(), missing.range.clone()),
            Some(_) if entry.name() != missing.name() => return Ok(false),
            Some(_) => (entry.body..entry.range.end, missing.body..missing.range.end),
        };
        let mut part = BufReader::new(Span::new(self.actual, part));
        let mut whole = BufReader::new(Span::new(self.expected, whole));
        loop {
            let (left, right) = (part.fill_buf()?, whole.fill_buf()?);
            let count = left.len().min(right.len());
            if count == 0 || left[..count] != right[..count] {
                return Ok(left.is_empty());
            }
            part.consume(count);
            whole.consume(count);
        }
    }

    /// Whether a record that is not verified as ours would break the file for its readers.
    fn is_corrupt(&self, suspect: &Suspect) -> io::Result<bool> {
        let Record { range, malformed, junk, .. } = &suspect.record;
        let resembles = suspect.resembles_missing;
        let is_torn = |fault| fault == YamlFault::CutShort || resembles;
        Ok(match self.format {
            _ if *junk => true,
            Format::Csv => *malformed && (resembles || !self.is_ended(&suspect.record)?),
            Format::Yaml => *malformed || self.yaml_fault(range)?.is_some_and(is_torn),
        })
    }
}
