//! Rewrites the numbers that strict JSON lacks, which programs write as bare words such as `NaN`.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use memchr::memmem;

/// No word that needs rewriting is longer.
const LONGEST_WORD: usize = 41;

/// Returns the text to put before and after a bare word, if the word needs any.
type Wrapping = fn(&str) -> Option<[&'static str; 2]>;

/// Wraps Python's NaN, infinities and big integers in the objects that [`Value`](crate::Value) reads.
fn as_tagged(word: &str) -> Option<[&'static str; 2]> {
    if matches!(word, "NaN" | "Infinity" | "-Infinity") {
        return Some([r#"{"$float":""#, r#""}"#]);
    }
    let is_big = word.len() >= 19 && i64::try_from(word.parse::<i128>().ok()?).is_err();
    is_big.then_some([r#"{"$int":""#, r#""}"#])
}

/// Puts NaN and the infinities in quotes, however a language spells them.
pub(super) fn as_string(word: &str) -> Option<[&'static str; 2]> {
    (word.ends_with(char::is_alphabetic) && word.parse::<f64>().is_ok()).then_some(["\""; 2])
}

pub(super) struct Rewriter {
    wrapping: Wrapping,
    pub(super) in_string: bool,
    pub(super) escaped: bool,
    word: Vec<u8>,
}

impl Rewriter {
    pub(super) fn new(wrapping: Wrapping) -> Self {
        Self { wrapping, in_string: false, escaped: false, word: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, byte: u8, out: &mut Vec<u8>) {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
        } else if byte.is_ascii_alphanumeric() || b"+-.".contains(&byte) {
            if self.word.len() > LONGEST_WORD {
                out.push(self.word.remove(0));
            }
            return self.word.push(byte);
        } else {
            self.end_word(out);
            self.in_string = byte == b'"';
        }
        out.push(byte);
    }

    pub(super) fn end_word(&mut self, out: &mut Vec<u8>) {
        let word = Some(&self.word).filter(|word| (3..=LONGEST_WORD).contains(&word.len()));
        match word.and_then(|word| (self.wrapping)(str::from_utf8(word).ok()?)) {
            Some([before, after]) => {
                out.extend(before.bytes().chain(self.word.drain(..)).chain(after.bytes()))
            }
            None => out.append(&mut self.word),
        }
    }
}

pub(super) fn tag_all(json: &[u8]) -> Vec<u8> {
    let (mut rewriter, mut out) = (Rewriter::new(as_tagged), Vec::with_capacity(json.len()));
    json.iter().for_each(|byte| rewriter.push(*byte, &mut out));
    rewriter.end_word(&mut out);
    out
}

/// Makes the text strict JSON, at almost no cost if it is so already.
pub(super) fn make_strict(json: &[u8]) -> Cow<'_, [u8]> {
    let holds = |word: &[u8]| memmem::find(json, word).is_some();
    if holds(b"NaN") || holds(b"Infinity") { tag_all(json).into() } else { json.into() }
}

/// Does what [`tag_all`] does, to a stream.
pub(super) struct Tagged<R> {
    source: R,
    rewriter: Rewriter,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Tagged<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, rewriter: Rewriter::new(as_tagged), ready: io::Cursor::default() }
    }
}

impl<R: BufRead> Read for Tagged<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() {
            self.ready.set_position(0);
            let (chunk, out) = (self.source.fill_buf()?, self.ready.get_mut());
            out.clear();
            if chunk.is_empty() {
                self.rewriter.end_word(out);
                break;
            }
            chunk.iter().for_each(|byte| self.rewriter.push(*byte, out));
            let length = chunk.len();
            self.source.consume(length);
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_bare_words_however_the_text_is_cut_and_leaves_strings_alone() {
        let given = br#"[NaN,-Infinity,"a\"NaN\\",18446744073709551616,0.18446744073709551616,7]"#;
        let meant = r#"[{"$float":"NaN"},{"$float":"-Infinity"},"a\"NaN\\",{"$int":"18446744073709551616"},0.18446744073709551616,7]"#;
        assert_eq!(String::from_utf8(tag_all(given)).unwrap(), meant);
        let by_the_byte = Tagged::new(io::BufReader::with_capacity(1, &given[..]));
        assert_eq!(io::read_to_string(by_the_byte).unwrap(), meant);
    }
}
