//! Turns a file's cells into rows, and interprets what many rows share only once.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::cell_numbers::{CellNumbers, NULL};
use super::columns::{COLUMNS, Cell, Column, FIRST_OF_SUBJECT, VALUE};
use crate::dataset::{
    Context, ENTRY_BYTES, Ending, Exact, Measure, Row, SetBy, Subject, Subjects, Table, Threshold,
    Unstored, VALID,
};
use crate::formats::csv_reader::LONGEST_RECORD;
use crate::formats::text_input::bare_time;
use crate::model::{Better, FieldType, Timestamp};
use crate::support::Allowance;

/// The numbers of a row's cells, but for its value.
pub(super) type NumberedRow = [u32; VALUE];

#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) table: Table,
    pub(super) cells: CellNumbers,
    contexts: Known<FIRST_OF_SUBJECT>,
    subjects: Known<{ VALUE - FIRST_OF_SUBJECT }>,
}

/// For the numbers of some cells, the number of what they mean.
#[derive(Default)]
struct Known<const CELLS: usize> {
    meanings: IndexMap<[u32; CELLS], u32, RandomState>,
    last: usize,
}

impl<const CELLS: usize> Known<CELLS> {
    #[inline]
    fn meaning(
        &mut self,
        cells: &[u32],
        add: impl FnOnce() -> Result<u32, String>,
    ) -> Result<u32, String> {
        let cells: &[u32; CELLS] = cells.try_into().expect("a row has every column");
        // In a sorted file it is nearly always the last one or the next.
        for index in [self.last, self.last + 1] {
            if let Some((known, meaning)) = self.meanings.get_index(index)
                && known.iter().zip(cells).fold(0, |sum, (left, right)| sum | (left ^ right)) == 0
            {
                self.last = index;
                return Ok(*meaning);
            }
        }
        self.last = match self.meanings.get_index_of(cells) {
            Some(index) => index,
            None => self.meanings.insert_full(*cells, add()?).0,
        };
        Ok(self.meanings[self.last])
    }
}

impl Builder {
    /// Adds a row by its cells. `row` has the numbers of the row before, and gets those of this one.
    pub(super) fn add_cells(
        &mut self,
        cells: &[Cell; COLUMNS.len()],
        row: &mut NumberedRow,
        allowance: &Allowance,
    ) -> Result<(), String> {
        for (cell, number) in cells.iter().zip(row.iter_mut()) {
            *number = if *cell == Cell::Null {
                NULL
            } else {
                self.cells.number(*cell, *number, allowance)?
            };
        }
        self.add(row, cells[VALUE], allowance)
    }

    /// The error says what is wrong with the row. `allowance` pays for what no earlier row has.
    #[inline]
    pub(super) fn add(
        &mut self,
        row: &NumberedRow,
        value: Cell,
        allowance: &Allowance,
    ) -> Result<(), String> {
        let Self { table, cells, contexts, subjects } = self;
        let all = || {
            Cells(std::array::from_fn(|column| {
                row.get(column).map_or(value, |number| cells.cell(*number))
            }))
        };
        let (of_context, of_subject) = row.split_at(FIRST_OF_SUBJECT);
        let context = contexts.meaning(of_context, || {
            pay_for(of_context, cells, allowance)?;
            Ok(table.add_context(all().context()?))
        })?;
        let subject = subjects.meaning(of_subject, || {
            pay_for(of_subject, cells, allowance)?;
            all().add_subject(&mut table.subjects)
        })?;
        let value = match value {
            Cell::Number(number) if !number.is_nan() => number,
            _ => all().number(Column::Value)?.unwrap_or(f64::NAN),
        };
        if table.subjects.parts(subject).measure().is_none() && !value.is_nan() {
            return Err("it has a value, but no metric; name one".to_owned());
        }
        table.rows.push(Row { context, subject, value });
        Ok(())
    }
}

/// Pays for the table's copy of some cells.
fn pay_for(
    numbers: &[u32],
    cells: &CellNumbers,
    allowance: &Allowance,
) -> Result<(), &'static str> {
    let length =
        |number: &u32| if let Cell::Text(text) = cells.cell(*number) { text.len() } else { 0 };
    let length: usize = numbers.iter().map(length).sum();
    if length > LONGEST_RECORD {
        return Err("it has over 32 MiB of text; shorten it");
    }
    allowance.spend(ENTRY_BYTES + length as u64)
}

struct Cells<'a>([Cell<'a>; COLUMNS.len()]);

impl Cells<'_> {
    fn text(&self, column: Column) -> Option<String> {
        match self.0[column as usize] {
            Cell::Null | Cell::Text(b"") => None,
            Cell::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            Cell::Time(time) => Some(Timestamp::from_unix_micros(time).to_string()),
            Cell::Integer(number) => Some(number.to_string()),
            Cell::Flag(flag) => Some(flag.to_string()),
            Cell::Number(number) => (!number.is_nan()).then(|| number.to_string()),
        }
    }

    fn wrong(&self, column: Column, advice: &str) -> String {
        match self.text(column) {
            Some(text) => format!(
                "its {} {:?} cannot be read; {advice}",
                column.name(),
                String::from_iter(text.chars().take(60))
            ),
            None => format!("its {} is empty; {advice}", column.name()),
        }
    }

    #[inline]
    fn number(&self, column: Column) -> Result<Option<f64>, String> {
        match self.0[column as usize] {
            Cell::Number(number) => Ok(Some(number).filter(|number| !number.is_nan())),
            _ => self
                .text(column)
                .map(|text| text.trim().parse().map_err(|_| self.wrong(column, "write a number")))
                .transpose(),
        }
    }

    fn whole_number(&self, column: Column) -> Result<Option<u32>, String> {
        let whole = |number: f64| {
            (0.0..=f64::from(u32::MAX)).contains(&number).then(|| number.round() as u32)
        };
        self.number(column)?
            .map(|number| whole(number).ok_or_else(|| self.wrong(column, "write a number from 0")))
            .transpose()
    }

    fn flag(&self, column: Column) -> Result<Option<bool>, String> {
        if let Some(flag) = self.word(column).and_then(|word| word.parse().ok()) {
            return Ok(Some(flag));
        }
        let number = self.number(column).map_err(|_| self.wrong(column, "write true or false"))?;
        Ok(number.map(|number| number > 0.0))
    }

    /// A text whose case does not matter.
    fn word(&self, column: Column) -> Option<String> {
        self.text(column).map(|text| text.trim().to_lowercase()).filter(|word| !word.is_empty())
    }

    fn time(&self, column: Column) -> Result<Option<i64>, String> {
        let text = match self.0[column as usize] {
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
                .filter(|_| !matches!(self.0[column as usize], Cell::Time(_)))
        };
        spelled()
            .or_else(|| bare_time(text.trim()))
            .map(Some)
            .ok_or_else(|| self.wrong(column, "write it as 2026-03-01T09:00:00Z"))
    }

    fn context(&self) -> Result<Context, String> {
        use Column::*;
        Ok(Context {
            run_id: self.text(RunId).ok_or_else(|| self.wrong(RunId, "give each run an id"))?,
            time: self.time(Time)?.ok_or_else(|| self.wrong(Time, "give each run a time"))?,
            commit: self.text(Commit),
            commit_time: self.time(CommitTime)?,
            branch: self.text(Branch),
            machine: self.text(Machine),
            hostname: self.text(Hostname),
            driver: self.text(Driver),
            environment: self.text(Environment),
            cuda: self.text(Cuda),
            clocks: [self.whole_number(SmClock)?, self.whole_number(MemoryClock)?],
            cpu: self.text(Cpu),
            is_busy: self.flag(Busy)? == Some(true),
            batch: self.text(Batch),
            shard: self.text(Shard),
            commit_depth: self.whole_number(CommitDepth)?,
            dirty: self.flag(Dirty)?,
            software: self
                .text(Software)
                .map(|cell| crate::secrets::known().mask(&cell).into_owned()),
            host_settings: self.text(HostSettings),
            incomplete: self.incomplete()?,
            unstored: Unstored::default(),
        })
    }

    fn incomplete(&self) -> Result<Option<crate::model::Incomplete>, String> {
        let advice = "write unclosed, interrupted, cut_off or damaged, or leave it empty";
        FieldType::from_value(self.word(Column::Incomplete).into())
            .map_err(|_| self.wrong(Column::Incomplete, advice))
    }

    /// A threshold is the user's unless the table says otherwise.
    fn threshold(&self, size: Column, set_by: Column) -> Result<Option<Threshold>, String> {
        let set_by = match self.word(set_by).as_deref() {
            None | Some("user") => SetBy::User,
            Some("preset") => SetBy::Preset,
            Some(_) => return Err(self.wrong(set_by, "write user or preset")),
        };
        Ok(self.number(size)?.map(|size| Threshold { size: Exact(size.abs()), set_by }))
    }

    fn measure(&self) -> Result<Measure, String> {
        let better = match self.word(Column::Better).as_deref() {
            None => None,
            Some("lower") => Some(Better::Lower),
            Some("higher") => Some(Better::Higher),
            Some(_) => return Err(self.wrong(Column::Better, "write lower or higher")),
        };
        Ok(Measure {
            unit: self.text(Column::Unit),
            better,
            resolution: self.number(Column::Resolution)?.map(Exact),
            threshold: self.threshold(Column::Threshold, Column::ThresholdSetBy)?,
            absolute_threshold: self
                .threshold(Column::AbsoluteThreshold, Column::AbsoluteThresholdSetBy)?,
            part_of: self.text(Column::PartOf),
            version: self.text(Column::Version),
            max: self.number(Column::AllowedMax)?.map(Exact),
            min: self.number(Column::AllowedMin)?.map(Exact),
            is_default_tail: self.flag(Column::DefaultTail)? == Some(true),
            ..Measure::new(self.text(Column::Metric).unwrap_or_default())
        })
    }

    /// Returns the subject's number.
    fn add_subject(&self, subjects: &mut Subjects) -> Result<u32, String> {
        let name =
            self.text(Column::Name).ok_or_else(|| self.wrong(Column::Name, "name the test"))?;
        let state = self
            .word(Column::State)
            .filter(|state| !["passed", "pass", "ok", "success"].contains(&state.as_str()));
        let mut ending = Ending::new(state.as_deref().unwrap_or(VALID));
        let mut measure = Some(self.measure()?);
        let unnamed = measure.take_if(|measure| measure.name.is_empty());
        ending.lacking = unnamed.filter(|measure| *measure != Measure::new("")).map(Box::new);
        let parameters = self.text(Column::Parameters);
        let variant = self.text(Column::Variant);
        let command = self.text(Column::Command);
        Ok(subjects.add_masked(&Subject {
            command: command.as_deref(),
            parameters: parameters.as_deref(),
            variant: variant.as_deref(),
            rank: self.whole_number(Column::Rank)?,
            ..Subject::new(&name, &ending, measure.as_ref())
        }))
    }
}
