//! Turns a file's cells into rows, and interprets what many rows share only once.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{
    COLUMNS, Cell, Context, ENTRY_BYTES, FIRST_OF_SUBJECT, Row, Subject, Table, VALID, VALUE,
};
use crate::formats::csv_reader::LONGEST_RECORD;
use crate::formats::text_input::bare_time;
use crate::model::{Better, Timestamp};
use crate::support::Allowance;

#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) table: Table,
    contexts: Known,
    subjects: Known,
}

/// For each spelling of some cells, the number of what they mean.
#[derive(Default)]
struct Known {
    numbers: IndexMap<Box<[u8]>, u32, RandomState>,
    last: usize,
    key: Vec<u8>,
}

impl Known {
    #[inline]
    fn number(
        &mut self,
        cells: &[Cell],
        allowance: &Allowance,
        add: impl FnOnce() -> Result<u32, String>,
    ) -> Result<u32, String> {
        self.key.clear();
        for (column, cell) in (0..).zip(cells) {
            let (kind, bits) = match *cell {
                Cell::Null => continue,
                Cell::Text(text) => (0, text.len() as u64),
                Cell::Time(time) => (1, time as u64),
                Cell::Integer(number) => (2, number as u64),
                Cell::Number(number) => (3, number.to_bits()),
            };
            self.key.push(4 * column + kind);
            self.key.extend_from_slice(&bits.to_le_bytes());
            if let Cell::Text(text) = cell {
                self.key.extend_from_slice(text);
            }
        }
        // In a sorted file it is nearly always the last one or the next.
        let is_at = |index: &usize| {
            self.numbers.get_index(*index).is_some_and(|(key, _)| **key == *self.key)
        };
        let found = [self.last, self.last + 1]
            .into_iter()
            .find(is_at)
            .or_else(|| self.numbers.get_index_of(&*self.key));
        self.last = match found {
            Some(index) => index,
            None if self.key.len() > LONGEST_RECORD => {
                return Err("it has over 32 MiB of text; shorten it".to_owned());
            }
            None => {
                // The text is held here and in the table.
                allowance.spend(ENTRY_BYTES + 2 * self.key.len() as u64)?;
                self.numbers.insert_full(self.key[..].into(), add()?).0
            }
        };
        Ok(self.numbers[self.last])
    }
}

impl Builder {
    /// The error says what is wrong with the row. `allowance` pays for what no earlier row has.
    #[inline]
    pub(super) fn add(
        &mut self,
        cells: &[Cell; COLUMNS.len()],
        allowance: &Allowance,
    ) -> Result<(), String> {
        let (table, cells) = (&mut self.table, Cells(cells));
        let context = self.contexts.number(&cells.0[..FIRST_OF_SUBJECT], allowance, || {
            Ok(table.add_context(cells.context()?))
        })?;
        let subject = self.subjects.number(&cells.0[FIRST_OF_SUBJECT..VALUE], allowance, || {
            Ok(table.subjects.insert_full(cells.subject()?.masked()).0 as u32)
        })?;
        let row = Row { context, subject, value: cells.number(VALUE)?.unwrap_or(f64::NAN) };
        if !row.value.is_nan() && table.subject(&row).metric.is_none() {
            return Err("it has a value, but no metric; name one".to_owned());
        }
        table.rows.push(row);
        Ok(())
    }
}

struct Cells<'a>(&'a [Cell<'a>; COLUMNS.len()]);

impl Cells<'_> {
    fn text(&self, column: usize) -> Option<String> {
        match self.0[column] {
            Cell::Null | Cell::Text(b"") => None,
            Cell::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            Cell::Time(time) => Some(Timestamp::from_unix_micros(time).to_string()),
            Cell::Integer(number) => Some(number.to_string()),
            Cell::Number(number) => (!number.is_nan()).then(|| number.to_string()),
        }
    }

    fn wrong(&self, column: usize, advice: &str) -> String {
        match self.text(column) {
            Some(text) => format!(
                "its {} {:?} cannot be read; {advice}",
                COLUMNS[column].0,
                String::from_iter(text.chars().take(60))
            ),
            None => format!("its {} is empty; {advice}", COLUMNS[column].0),
        }
    }

    #[inline]
    fn number(&self, column: usize) -> Result<Option<f64>, String> {
        match self.0[column] {
            Cell::Number(number) => Ok(Some(number).filter(|number| !number.is_nan())),
            _ => self
                .text(column)
                .map(|text| text.trim().parse().map_err(|_| self.wrong(column, "write a number")))
                .transpose(),
        }
    }

    fn whole_number(&self, column: usize) -> Result<Option<u32>, String> {
        let whole = |number: f64| {
            (0.0..=f64::from(u32::MAX)).contains(&number).then(|| number.round() as u32)
        };
        self.number(column)?
            .map(|number| whole(number).ok_or_else(|| self.wrong(column, "write a number from 0")))
            .transpose()
    }

    fn flag(&self, column: usize) -> Result<bool, String> {
        match self.text(column).and_then(|text| text.trim().to_lowercase().parse().ok()) {
            Some(flag) => Ok(flag),
            None => Ok(self.whole_number(column)?.is_some_and(|number| number > 0)),
        }
    }

    fn time(&self, column: usize) -> Result<Option<i64>, String> {
        let text = match self.0[column] {
            Cell::Time(time) if Timestamp::from_unix_micros(time).unix_micros() == time => {
                return Ok(Some(time));
            }
            _ => self.text(column),
        };
        let Some(text) = text else { return Ok(None) };
        let spelled = || {
            text.parse()
                .ok()
                .map(Timestamp::unix_micros)
                .filter(|_| !matches!(self.0[column], Cell::Time(_)))
        };
        spelled()
            .or_else(|| bare_time(text.trim()))
            .map(Some)
            .ok_or_else(|| self.wrong(column, "write it as 2026-03-01T09:00:00Z"))
    }

    fn context(&self) -> Result<Context, String> {
        Ok(Context {
            run_id: self.text(0).ok_or_else(|| self.wrong(0, "give each run an id"))?,
            time: self.time(1)?.ok_or_else(|| self.wrong(1, "give each run a time"))?,
            commit: self.text(2),
            commit_time: self.time(3)?,
            branch: self.text(4),
            machine: self.text(5),
            hostname: self.text(6),
            driver: self.text(7),
            environment: self.text(8),
            cuda: self.text(9),
            clocks: [self.whole_number(10)?, self.whole_number(11)?],
            cpu: self.text(12),
            is_busy: self.flag(13)?,
        })
    }

    fn subject(&self) -> Result<Subject, String> {
        let word = |column| {
            self.text(column).map(|text| text.trim().to_lowercase()).filter(|word| !word.is_empty())
        };
        let better = match word(20).as_deref() {
            None => None,
            Some("lower") => Some(Better::Lower),
            Some("higher") => Some(Better::Higher),
            Some(_) => return Err(self.wrong(20, "write lower or higher")),
        };
        Ok(Subject {
            name: self.text(14).ok_or_else(|| self.wrong(14, "name the test"))?,
            parameters: self.text(15),
            rank: self.whole_number(16)?,
            state: word(17)
                .filter(|state| !["passed", "pass", "ok", "success"].contains(&&**state))
                .unwrap_or(VALID.to_owned()),
            metric: self.text(18),
            unit: self.text(19),
            better,
            resolution: self.number(21)?.map(f64::to_bits),
        })
    }
}
