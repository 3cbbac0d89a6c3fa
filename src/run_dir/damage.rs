//! Classifies a view's records that are equal to none of the journals': torn, edited or foreign.

use std::fs::File;
use std::io::{self, BufRead};
use std::ops::Range;

use super::diff::{Multiset, Ranges, Records, push_range};
use crate::formats::rabbit::{ColumnMap, Format, Likeness, Pairing, Record, Subject, YamlFault};
use crate::support::Span;

/// A larger YAML entry is taken to be well-formed rather than loaded.
const LARGEST_PARSED: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Damage {
    /// The byte ranges to remove, in order.
    pub(super) cuts: Vec<Range<u64>>,
    /// Whether any of those ranges is not verified as ours, so that a backup is needed.
    pub(super) unverified: bool,
    /// How many of the records that stay were written or changed by another program.
    pub(super) foreign: usize,
    /// The missing records, except those that the file has in an edited form.
    pub(super) absent: Vec<Range<u64>>,
}

impl Damage {
    fn cut_unverified(&mut self, range: Range<u64>) {
        self.unverified = true;
        self.cuts.push(range);
    }
}

/// A record that no cut has removed so far.
struct Kept {
    range: Range<u64>,
    malformed: bool,
    subject: Subject,
}

pub(super) struct Inspection<'a> {
    pub(super) format: Format,
    pub(super) actual: &'a File,
    /// The length of `actual`.
    pub(super) length: u64,
    /// Where in `actual` an append began that never ended.
    pub(super) began: Option<u64>,
    pub(super) unexpected: &'a Ranges,
    pub(super) expected: &'a File,
    pub(super) missing: &'a Ranges,
    /// How an expected CSV row is spelled in the actual file.
    pub(super) fit: Option<&'a ColumnMap<'a>>,
}

impl Inspection<'_> {
    /// Decides what to remove and what to add. `retracted` holds records of ours that must go.
    pub(super) fn run(&self, mut retracted: Multiset) -> io::Result<Damage> {
        let (mut damage, mut kept, mut began) = (Damage::default(), Vec::new(), self.began);
        let (mut records, mut is_whole_so_far) = (Records::new(self.actual, self.format)?, true);
        while let Some(record) = records.next_in(self.unexpected)? {
            let Record { range, malformed, junk, .. } = record.clone();
            // The records that an append wrote whole are not unexpected, so it stopped in this one.
            let stopped_here = began.take_if(|began| range.end > *began).is_some();
            // Without that record, only the last can be torn, or the first that lacks cells.
            let may_be_torn = (malformed && !junk && std::mem::take(&mut is_whole_so_far))
                || stopped_here
                || range.end == self.length;
            let is_broken =
                junk || (malformed && (self.format == Format::Yaml || !self.is_ended(&range)?));
            if retracted.take(record.identity) || (may_be_torn && self.is_torn(&record)?) {
                damage.cuts.push(range);
            } else if is_broken || (malformed && stopped_here && self.runs_on(&records)?) {
                damage.cut_unverified(range);
            } else {
                damage.foreign += 1;
                let is_needed = self.format == Format::Yaml || !self.missing.is_empty();
                kept.extend(is_needed.then(|| Kept {
                    range,
                    malformed,
                    subject: records.subject(),
                }));
            }
        }
        if self.format == Format::Yaml {
            self.cut_incomplete_end(&mut kept, &mut damage)?;
        }
        damage.absent = self.absent(&kept, &mut damage)?;
        let mut cuts = std::mem::take(&mut damage.cuts);
        cuts.sort_by_key(|range| range.start);
        cuts.into_iter().for_each(|range| push_range(&mut damage.cuts, range));
        Ok(damage)
    }

    /// Cuts YAML entries off the end for as long as the last is incomplete.
    fn cut_incomplete_end(&self, kept: &mut Vec<Kept>, damage: &mut Damage) -> io::Result<()> {
        let (mut end, mut cuts) = (self.length, damage.cuts.clone());
        loop {
            while let Some(cut) = cuts.pop_if(|cut| cut.end == end) {
                end = cut.start;
            }
            let last = kept.last().map(|last| last.range.clone());
            let last = last.filter(|last| last.end == end && end - last.start <= LARGEST_PARSED);
            let Some(last) = last else { return Ok(()) };
            let text = Span::new(self.actual, last.clone()).into_bytes()?;
            if YamlFault::of(&text) != Some(YamlFault::CutShort) {
                return Ok(());
            }
            (end, damage.foreign) = (last.start, damage.foreign - 1);
            damage.cut_unverified(last);
            kept.pop();
        }
    }

    /// The missing records for which no whole record stands. One that is not whole is cut.
    fn absent(&self, kept: &[Kept], damage: &mut Damage) -> io::Result<Vec<Range<u64>>> {
        let mut absent = self.missing.to_vec();
        if kept.is_empty() || absent.is_empty() {
            return Ok(absent);
        }
        let mut pairing = Pairing::default();
        kept.iter().for_each(|record| pairing.push(&record.subject));
        for likeness in Likeness::CLOSEST_FIRST {
            let missing = std::mem::take(&mut absent);
            let mut records = Records::new(self.expected, self.format)?;
            while let Some(record) = records.next_in(&missing)? {
                match pairing.claim(&records.subject(), likeness).map(|index| &kept[index]) {
                    Some(partner) if !partner.malformed => continue,
                    Some(partner) if self.can_add(&records) => {
                        damage.foreign -= 1;
                        damage.cut_unverified(partner.range.clone());
                    }
                    _ => {}
                }
                push_range(&mut absent, record.range);
            }
        }
        Ok(absent)
    }

    /// Whether the file can take the expected record read last. If not, nothing is cut in its favour.
    fn can_add(&self, expected: &Records) -> bool {
        self.fit.is_none_or(|fit| fit.takes(&expected.cells()))
    }

    fn is_ended(&self, range: &Range<u64>) -> io::Result<bool> {
        let last = Span::new(self.actual, range.end - 1..range.end).into_bytes()?;
        Ok(matches!(last.as_slice(), b"\r" | b"\n"))
    }

    /// Whether the record is, byte for byte, the beginning of a missing one.
    fn is_torn(&self, record: &Record) -> io::Result<bool> {
        let Some(fit) = self.fit else {
            return self.any_missing(|missing, _| self.begins_entry(record, missing));
        };
        // A complete row is foreign even if it differs only in the length of its last cell.
        if !record.malformed && !record.junk && self.is_ended(&record.range)? {
            return Ok(false);
        }
        let (part, mut row) =
            (Span::new(self.actual, record.range.clone()).into_bytes()?, Vec::new());
        self.any_missing(|_, records| {
            row.clear();
            fit.write(&records.cells(), &mut row);
            Ok(row.trim_ascii_start().starts_with(part.trim_ascii()))
        })
    }

    /// Whether the CSV row read last can be a torn row with another program's row joined to it.
    ///
    /// A row that was torn within its first cell would have the right number of cells after that.
    fn runs_on(&self, actual: &Records) -> io::Result<bool> {
        let Some((fit, first)) = self.fit.zip(actual.cells().into_iter().next()) else {
            return Ok(false);
        };
        self.any_missing(|_, records| Ok(fit.first(&records.cells()) == Some(&first)))
    }

    fn any_missing(
        &self,
        mut check: impl FnMut(&Record, &Records) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let mut records = Records::new(self.expected, self.format)?;
        while let Some(record) = records.next_in(self.missing)? {
            if self.can_add(&records) && check(&record, &records)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The number in a key such as `name#2` is not in the journal, and is not compared.
    fn begins_entry(&self, entry: &Record, missing: &Record) -> io::Result<bool> {
        let (part, whole) = match entry.key {
            None => (entry.range.clone(), missing.range.clone()),
            Some(_) if entry.name() != missing.name() => return Ok(false),
            Some(_) => (entry.body..entry.range.end, missing.body..missing.range.end),
        };
        let mut part = Span::new(self.actual, part).buffered();
        let mut whole = Span::new(self.expected, whole).buffered();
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
}
