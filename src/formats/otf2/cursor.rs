//! The numbers and strings of a record. `None` means that the record is too short or damaged.

pub(super) const UNDEFINED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a [u8],
    pub(super) is_big_endian: bool,
}

/// Whether the two bytes that begin an anchor or a chunk announce big-endian numbers.
pub(super) fn byte_order(start: &[u8]) -> Option<bool> {
    match start {
        [3, 0x42, ..] => Some(false),
        [3, 0x23, ..] => Some(true),
        _ => None,
    }
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(super) fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    #[inline(always)]
    pub(super) fn fixed(&mut self) -> Option<u64> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(if self.is_big_endian {
            u64::from_be_bytes(*bytes)
        } else {
            u64::from_le_bytes(*bytes)
        })
    }

    /// A compressed 32-bit number.
    #[inline(always)]
    pub(super) fn small(&mut self) -> Option<u32> {
        self.compressed(4).map(|number| number as u32)
    }

    /// A compressed 64-bit number.
    #[inline(always)]
    pub(super) fn large(&mut self) -> Option<u64> {
        self.compressed(8)
    }

    #[inline(always)]
    fn compressed(&mut self, widest: u8) -> Option<u64> {
        let count = match self.byte()? {
            0xFF => return Some(u64::MAX),
            count if count > widest => return None,
            count => usize::from(count),
        };
        let word = self.rest.first_chunk().filter(|_| !self.is_big_endian);
        let bytes = self.rest.split_off(..count)?;
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        Some(match word {
            Some(word) => u64::from_le_bytes(*word) & !u64::MAX.unbounded_shl(8 * count as u32),
            None if self.is_big_endian => bytes.iter().fold(0, push),
            None => bytes.iter().rev().fold(0, push),
        })
    }

    /// The length of a record's payload.
    #[inline(always)]
    pub(super) fn length(&mut self) -> Option<u64> {
        match self.byte()? {
            0xFF => self.fixed(),
            length => Some(length.into()),
        }
    }

    pub(super) fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.rest.split_off(..memchr::memchr(0, self.rest)?)?;
        self.byte().map(|_| text)
    }

    /// `count` items, for which no room is taken before they are read.
    pub(super) fn list<T>(
        &mut self,
        count: u64,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..count).map(|_| item(self)).collect()
    }
}
