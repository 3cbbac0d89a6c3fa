//! Python's `json` module writes NaN, the infinities and integers of any size as bare words.
//! This rewrites them as the tagged objects that [`Value`](crate::Value) reads.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use memchr::memmem;

/// No word that needs a tag is longer.
const LONGEST_WORD: usize = 41;

#[derive(Default)]
struct Tagger {
    in_string: bool,
    escaped: bool,
    word: Vec<u8>,
}

impl Tagger {
    fn feed(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for &byte in bytes {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else if byte.is_ascii_alphanumeric() || b"+-.".contains(&byte) {
                if self.word.len() > LONGEST_WORD {
                    out.push(self.word.remove(0));
                }
                self.word.push(byte);
                continue;
            } else {
                self.end_word(out);
                self.in_string = byte == b'"';
            }
            out.push(byte);
        }
    }

    fn end_word(&mut self, out: &mut Vec<u8>) {
        let is_wide_integer = |word: &[u8]| {
            let int = str::from_utf8(word).ok().and_then(|word| word.parse::<i128>().ok());
            int.is_some_and(|int| i64::try_from(int).is_err())
        };
        let tag: &[u8] = match self.word.as_slice() {
            b"NaN" | b"Infinity" | b"-Infinity" => br#"{"$float":""#,
            word if (19..=LONGEST_WORD).contains(&word.len()) && is_wide_integer(word) => {
                br#"{"$int":""#
            }
            _ => return out.append(&mut self.word),
        };
        out.extend_from_slice(tag);
        out.append(&mut self.word);
        out.extend_from_slice(br#""}"#);
    }
}

pub(super) fn tag_all(json: &[u8]) -> Vec<u8> {
    let (mut tagger, mut out) = (Tagger::default(), Vec::with_capacity(json.len()));
    tagger.feed(json, &mut out);
    tagger.end_word(&mut out);
    out
}

/// Makes the text strict JSON, at almost no cost if it is so already.
pub(super) fn make_strict(json: &[u8]) -> Cow<'_, [u8]> {
    let holds = |word: &[u8]| memmem::find(json, word).is_some();
    if holds(b"NaN") || holds(b"Infinity") { tag_all(json).into() } else { json.into() }
}

/// Tags a stream.
pub(super) struct Tagged<R> {
    source: R,
    tagger: Tagger,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Tagged<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, tagger: Tagger::default(), ready: io::Cursor::default() }
    }
}

impl<R: BufRead> Read for Tagged<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() {
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            let chunk = self.source.fill_buf()?;
            if chunk.is_empty() {
                self.tagger.end_word(self.ready.get_mut());
                break;
            }
            self.tagger.feed(chunk, self.ready.get_mut());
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
