//! A file's text as UTF-8, however it was encoded or compressed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::support::{BUFFER_BYTES, Error, IoContext, Result, Span};

const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a workbook or a zip archive"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook"),
    (b"%PDF", "a PDF"),
    (b"\xFF\xFE\0\0", "UTF-32"),
    (b"\0\0\xFE\xFF", "UTF-32"),
];

type Reader<'a> = Box<dyn Read + Send + 'a>;

struct Noting<'a, F>(Span<'a>, F);

impl<F: Fn(u64)> Read for Noting<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1(*count as u64))
    }
}

/// A text file that can be read from its start any number of times.
pub(crate) struct SavedFile {
    pub(crate) path: PathBuf,
    file: File,
    is_gzip: bool,
    utf16: Option<&'static Encoding>,
    has_bom: bool,
}

impl SavedFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).cannot("read", path)?;
        if !file.metadata().cannot("read", path)?.is_file() {
            // A pipe can be read only once.
            let mut copy = tempfile::tempfile().cannot("keep a copy of", path)?;
            io::copy(&mut file, &mut copy).cannot("read", path)?;
            file = copy;
        }
        let is_gzip = Span::new(&file, 0..2).into_bytes().cannot("read", path)? == b"\x1F\x8B";
        let mut saved = Self { path: path.to_owned(), file, is_gzip, utf16: None, has_bom: false };
        let mut magic = Vec::new();
        saved.bytes().take(4).read_to_end(&mut magic).cannot("read", path)?;
        if let Some((_, what)) = OTHER_FORMATS.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::unusable(path, format!("it is {what}; save it as UTF-8 text")));
        }
        let marked = Encoding::for_bom(&magic).map(|(encoding, _)| encoding);
        saved.has_bom = marked.is_some();
        saved.utf16 = match magic[..] {
            [1..=255, 0, 1..=255, 0] if marked.is_none() => Some(UTF_16LE),
            [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
            _ => marked.filter(|encoding| *encoding != UTF_8),
        };
        Ok(saved)
    }

    fn bytes(&self) -> Reader<'_> {
        self.unpacked(Span::whole(&self.file))
    }

    fn unpacked<'a>(&self, stored: impl Read + Send + 'a) -> Reader<'a> {
        if self.is_gzip { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) }
    }

    /// The content without a BOM. Pieces of it that are not UTF-8 are for [`text_of`].
    pub(crate) fn reader(&self) -> Reader<'_> {
        self.decoded(self.bytes())
    }

    /// Also tells `note` how many bytes each read took from the file.
    pub(crate) fn reader_noting<'a>(&'a self, note: impl Fn(u64) + Send + 'a) -> Reader<'a> {
        self.decoded(self.unpacked(Noting(Span::whole(&self.file), note)))
    }

    fn decoded<'a>(&self, bytes: Reader<'a>) -> Reader<'a> {
        if self.utf16.is_none() && !self.has_bom {
            return bytes;
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.utf16).utf8_passthru(true).strip_bom(true);
        Box::new(decoder.build(bytes))
    }

    /// Enough of the content to tell what it is.
    pub(crate) fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let read = self.reader().take(BUFFER_BYTES as u64).read_to_end(&mut head);
        if head.is_empty() {
            read.cannot("read", &self.path)?;
        }
        Ok(head)
    }

    /// The encoding, unless it is plain UTF-8 as far as the first bytes tell.
    pub(crate) fn odd_encoding(&self) -> Option<&'static str> {
        self.utf16.map(|_| "UTF-16").or(self.has_bom.then_some("a byte order mark"))
    }
}

/// UTF-8 as it is, and anything else as Windows-1252, which alone is `Owned`.
pub(crate) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}
