//! Decides what `1,234` and `03/04/2026` mean from the other cells of their file.

use super::Column;
use crate::formats::rabbit::spreadsheet::read_cell;
use crate::formats::text_input::{Readings, date_readings, number_readings};
use crate::model::{Kind, Timestamp, Value};

const POINT: usize = 0;
const COMMA: usize = 1;

/// For each of two conventions, whether some cell makes sense only under that one.
#[derive(Debug, Clone, Copy, Default)]
struct Evidence([bool; 2]);

impl Evidence {
    fn note<T>(&mut self, readings: &Readings<T>) {
        if readings[0].is_some() != readings[1].is_some() {
            self.0[usize::from(readings[1].is_some())] = true;
        }
    }

    fn convention(self) -> Option<usize> {
        (self.0[0] != self.0[1]).then_some(usize::from(self.0[1]))
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct NumberLocale {
    separator: u8,
    decimal_mark: Evidence,
    date_order: Evidence,
}

impl NumberLocale {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, decimal_mark: Evidence::default(), date_order: Evidence::default() }
    }

    pub(super) fn observe(&mut self, cell: &[u8], column: &Column) {
        let (kind, has_comma) = (column.field.map(|field| field.kind), cell.contains(&b','));
        match kind {
            Some(Kind::Number | Kind::Integer { .. }) if has_comma || cell.contains(&b'.') => {
                let mut readings = number_readings(&read_cell(cell));
                // Python may have written 1.755 for a clock, but no spreadsheet would.
                let is_resaved = self.separator != b',' || has_comma;
                if column.is_whole && is_resaved && readings.iter().all(Option::is_some) {
                    readings = readings.map(|one| one.filter(|one| matches!(one, Value::Int(_))));
                }
                self.decimal_mark.note(&readings);
            }
            Some(Kind::Time) if cell.get(4) != Some(&b'-') => {
                self.date_order.note(&date_readings(&read_cell(cell)))
            }
            _ => {}
        }
    }

    /// Whether a point is a decimal point, as it is in Python.
    pub(super) fn trusts_points(&self) -> bool {
        let ([has_points, has_commas], is_plain) = (self.decimal_mark.0, self.separator == b',');
        if has_commas { has_points && is_plain } else { has_points || is_plain }
    }

    pub(super) fn has_decimal_commas(&self) -> bool {
        self.decimal_mark.convention() == Some(COMMA)
    }

    pub(super) fn is_sure_of_numbers(&self) -> bool {
        self.decimal_mark.convention().is_some()
    }

    /// Chooses between two different readings of `text`, if the file allows it.
    pub(super) fn number(
        &self,
        text: &str,
        column: &Column,
        mut readings: Readings<Value>,
    ) -> Option<Value> {
        let (has_point, is_mixed) = (text.contains('.'), self.decimal_mark.0 == [true; 2]);
        let choice = match self.decimal_mark.convention() {
            // One decimal comma typed into Python's file must not make thousands of the rest.
            Some(COMMA) if self.separator == b',' && has_point && !column.is_whole => None,
            Some(mark) => Some(mark),
            None if is_mixed => None,
            // Semicolons come from places where a point groups thousands, but power has three decimals.
            None if has_point && self.separator == b';' && column.unit() != Some("W") => None,
            None if has_point => Some(POINT),
            None => (self.separator == b';').then_some(COMMA),
        };
        readings[choice?].take()
    }

    pub(super) fn date(&self, readings: Readings<Timestamp>) -> Option<Timestamp> {
        readings[self.date_order.convention()?]
    }
}
