//! Finds the ends of JSON values in a text that may end anywhere.
//!
//! It checks only quotes and brackets. That is fast, and PyTorch writes `inf` and lone backslashes.

use crate::post::scan::{equal, find};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// The text ends too early.
    Incomplete,
    Invalid,
}

/// The position after what was scanned.
pub(super) type Scanned = Result<usize, Fault>;

#[derive(Clone, Copy)]
pub(super) struct Json<'a>(pub(super) &'a [u8]);

impl<'a> Json<'a> {
    /// The next byte that is no white space, and its position.
    #[inline(always)]
    pub(super) fn next(self, mut at: usize) -> Result<(u8, usize), Fault> {
        loop {
            match *self.0.get(at).ok_or(Fault::Incomplete)? {
                ..=b' ' => at += 1,
                byte => return Ok((byte, at)),
            }
        }
    }

    /// `at` is its opening quote.
    #[inline(always)]
    fn string(self, mut at: usize) -> Scanned {
        loop {
            let is_special = |word| equal(word, b'"') | equal(word, b'\\') | equal(word, b'\n');
            at = find(self.0, at + 1, is_special);
            match self.0.get(at) {
                Some(b'"') => return Ok(at + 1),
                Some(b'\\') => at += 1,
                Some(_) => return Err(Fault::Invalid),
                None => return Err(Fault::Incomplete),
            }
        }
    }

    /// `at` is its first byte.
    #[inline(always)]
    pub(super) fn value(self, at: usize) -> Scanned {
        match self.0[at] {
            b'"' => self.string(at),
            b'{' | b'[' => self.nested(at),
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                match self.0[at..].iter().position(ends) {
                    Some(0) => Err(Fault::Invalid),
                    Some(length) => Ok(at + length),
                    None => Err(Fault::Incomplete),
                }
            }
        }
    }

    fn nested(self, mut at: usize) -> Scanned {
        let mut depth = 0_usize;
        loop {
            match *self.0.get(at).ok_or(Fault::Incomplete)? {
                b'"' => {
                    at = self.string(at)?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(at + 1),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
    }

    /// The key that begins at `at`, and the position of its value.
    #[inline(always)]
    pub(super) fn key(self, at: usize) -> Result<(&'a [u8], usize), Fault> {
        if self.0[at] != b'"' {
            return Err(Fault::Invalid);
        }
        let end = self.string(at)?;
        match self.next(end)? {
            (b':', colon) => Ok((&self.0[at + 1..end - 1], self.next(colon + 1)?.1)),
            _ => Err(Fault::Invalid),
        }
    }

    /// `at` is its opening brace. `field` gets each key with the position of its value, and scans that.
    #[inline(always)]
    pub(super) fn object(
        self,
        mut at: usize,
        mut field: impl FnMut(&'a [u8], usize) -> Scanned,
    ) -> Scanned {
        loop {
            let (first, start) = self.next(at + 1)?;
            if first == b'}' {
                return Ok(start + 1);
            }
            let (key, value) = self.key(start)?;
            match self.next(field(key, value)?)? {
                (b',', comma) => at = comma,
                (b'}', brace) => return Ok(brace + 1),
                _ => return Err(Fault::Invalid),
            }
        }
    }

    /// Scans a value, and keeps its text without quotes.
    #[inline(always)]
    pub(super) fn keep(self, at: usize, text: &mut &'a [u8]) -> Scanned {
        let end = self.value(at)?;
        *text = if self.0[at] == b'"' { &self.0[at + 1..end - 1] } else { &self.0[at..end] };
        Ok(end)
    }
}

/// The text between a string's quotes. One with a wrong escape stays as it is written.
pub(super) fn unescaped(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.contains('\\')
        && let Ok(plain) = serde_json::from_str(&format!("\"{text}\""))
    {
        return plain;
    }
    text.into_owned()
}
