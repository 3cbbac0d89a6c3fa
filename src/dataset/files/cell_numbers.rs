//! Gives each distinct cell a number, so that rows are compared by numbers and not by their texts.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::columns::Cell;
use crate::support::Allowance;

pub(super) const NULL: u32 = 0;
/// About the memory that a cell takes beside its text.
const CELL_BYTES: u64 = 48;

const TEXT: u8 = 0;
const TIME: u8 = 1;
const INTEGER: u8 = 2;
const NUMBER: u8 = 3;
const FLAG: u8 = 4;

#[derive(Default)]
pub(super) struct CellNumbers {
    /// Each is a kind, and then a text or eight bytes. A cell's number is one more than its index.
    all: IndexSet<Box<[u8]>, RandomState>,
    spelling: Vec<u8>,
}

impl CellNumbers {
    /// `previous` is the number of the cell above it. The same or the next is tried first.
    pub(super) fn number(
        &mut self,
        cell: Cell,
        previous: u32,
        allowance: &Allowance,
    ) -> Result<u32, &'static str> {
        let (kind, bytes): (u8, &[u8]) = match cell {
            Cell::Null => return Ok(NULL),
            Cell::Text(text) => (TEXT, text),
            Cell::Time(time) => (TIME, &time.to_le_bytes()),
            Cell::Integer(number) => (INTEGER, &number.to_le_bytes()),
            Cell::Number(number) => (NUMBER, &number.to_le_bytes()),
            Cell::Flag(flag) => (FLAG, &u64::from(flag).to_le_bytes()),
        };
        let is_own = |number: &u32| {
            let known = number.checked_sub(1).and_then(|index| self.all.get_index(index as usize));
            known.is_some_and(|known| known[0] == kind && known[1..] == *bytes)
        };
        if let Some(number) = [previous, previous + 1].into_iter().find(is_own) {
            return Ok(number);
        }
        self.spelling.clear();
        self.spelling.push(kind);
        self.spelling.extend_from_slice(bytes);
        let index = match self.all.get_index_of(&*self.spelling) {
            Some(index) => index,
            None => {
                allowance.spend(CELL_BYTES + bytes.len() as u64)?;
                self.all.insert_full(self.spelling[..].into()).0
            }
        };
        Ok(index as u32 + 1)
    }

    pub(super) fn cell(&self, number: u32) -> Cell<'_> {
        let Some(index) = number.checked_sub(1) else { return Cell::Null };
        let spelling = &self.all[index as usize];
        let bytes = || spelling[1..].try_into().expect("all but texts have eight bytes");
        match spelling[0] {
            TEXT => Cell::Text(&spelling[1..]),
            TIME => Cell::Time(i64::from_le_bytes(bytes())),
            INTEGER => Cell::Integer(i64::from_le_bytes(bytes())),
            NUMBER => Cell::Number(f64::from_le_bytes(bytes())),
            _ => Cell::Flag(spelling[1] == 1),
        }
    }
}
