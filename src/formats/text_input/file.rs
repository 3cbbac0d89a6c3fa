//! Opens a text file that may be gzipped or begin with a byte order mark (BOM).

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::support::{
    Allowance, BUFFER_BYTES, Error, Finding, Findings, IoContext, Result, ResultLimit, Span,
    line_at, open_regular,
};

/// The limit for a file that is held in memory whole.
const LARGEST_DOCUMENT: u64 = 1 << 30;
/// The reason for which such a file is refused.
pub(crate) const UTF_16_WITHOUT_BOM: &str =
    "it looks like UTF-16 without a byte order mark; save it as UTF-8 text";

/// Reports the size of each read to a callback.
struct Counting<'a, F>(Span<'a>, F);

impl<F: Fn(u64)> Read for Counting<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1(*count as u64))
    }
}

/// A text file that can be read from its start any number of times.
pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    /// What a warning calls the file's BOM, if it has one.
    pub(crate) bom: Option<&'static str>,
    file: File,
    length: u64,
    is_gzip: bool,
}

impl TextFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).cannot("read", path)?;
        if !file.metadata().cannot("read", path)?.is_file() {
            // A pipe can be read only once.
            let mut copy = tempfile::tempfile().cannot("keep a copy of", path)?;
            io::copy(&mut file, &mut copy).cannot("read", path)?;
            file = copy;
        }
        Self::of(path, file, u64::MAX)
    }

    /// Opens a file that no user has named, and that therefore must not be a pipe.
    pub(crate) fn found(path: &Path) -> Result<Self> {
        Self::of(path, open_regular(path).cannot("read", path)?, u64::MAX)
    }

    /// The first `length` bytes of a regular file.
    pub(crate) fn of(path: &Path, file: File, length: u64) -> Result<Self> {
        let is_gzip = Span::new(&file, 0..2).into_bytes().cannot("read", path)? == b"\x1F\x8B";
        let (mut opened, mut magic) =
            (Self { path: path.to_owned(), bom: None, file, length, is_gzip }, Vec::new());
        opened.unzipped(|_| ()).take(4).read_to_end(&mut magic).cannot("read", path)?;
        let refuse =
            |what| Err(Error::unusable(path, format!("it is {what}; save it as UTF-8 text")));
        opened.bom = match magic[..] {
            [b'P', b'K', 3, 4] => return refuse("a workbook or a zip archive"),
            [0xD0, 0xCF, 0x11, 0xE0] => return refuse("an Excel workbook"),
            [b'%', b'P', b'D', b'F'] => return refuse("a PDF"),
            [0xFF, 0xFE, 0, 0] | [0, 0, 0xFE, 0xFF] => return refuse("UTF-32"),
            [1..=255, 0, 1..=255, 0] | [0, 1..=255, 0, 1..=255] => {
                return Err(Error::unusable(path, UTF_16_WITHOUT_BOM));
            }
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Some("UTF-16"),
            [0xEF, 0xBB, 0xBF, ..] => Some("a byte order mark"),
            _ => None,
        };
        Ok(opened)
    }

    fn unzipped<'a>(&'a self, progress: impl Fn(u64) + Send + 'a) -> Box<dyn Read + Send + 'a> {
        let stored = Counting(Span::new(&self.file, 0..self.length), progress);
        if self.is_gzip { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) }
    }

    /// Reads the text as UTF-8 without a BOM.
    ///
    /// Invalid bytes pass through. That is fast, and lets a reader name the line that has them.
    pub(crate) fn reader(&self) -> impl Read + Send {
        self.reader_with_progress(|_| ())
    }

    /// Also tells `progress` how many bytes each read took from the disk.
    pub(crate) fn reader_with_progress<'a>(
        &'a self,
        progress: impl Fn(u64) + Send + 'a,
    ) -> impl Read + Send {
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.unzipped(progress))
    }

    /// Reads up to `limit` bytes. A gzip file that is cut off gives the bytes before the cut.
    fn read_up_to(&self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.reader().take(limit).read_to_end(&mut bytes) {
            Err(error)
                if bytes.is_empty()
                    || !self.is_gzip
                    || error.kind() == io::ErrorKind::OutOfMemory =>
            {
                Err(error).cannot("read", &self.path)
            }
            _ => Ok(bytes),
        }
    }

    /// Reads enough of the text to tell its format.
    pub(crate) fn head(&self) -> Result<Vec<u8>> {
        self.read_up_to(BUFFER_BYTES as u64)
    }

    fn stored_length(&self) -> Result<u64> {
        Ok(self.file.metadata().cannot("read", &self.path)?.len())
    }

    pub(crate) fn allowance(&self) -> Result<Allowance> {
        self.stored_length().map(Allowance::for_file_of)
    }

    pub(crate) fn result_limit(&self) -> Result<ResultLimit> {
        self.stored_length().map(ResultLimit::for_file_of)
    }

    /// Reads all of the text. Bytes that are not UTF-8 become U+FFFD, with a warning.
    pub(crate) fn read_all(&self, warnings: &mut Vec<String>) -> Result<String> {
        match self.allowance()?.bytes_left() {
            allowed @ ..LARGEST_DOCUMENT => self.read_under(allowed, Allowance::EXCEEDED, warnings),
            _ => self.read_under(LARGEST_DOCUMENT, "it holds 1 GiB or more; split it", warnings),
        }
    }

    /// Does the same, but refuses a text of `limit` bytes or more for the `reason`.
    pub(crate) fn read_under(
        &self,
        limit: u64,
        reason: &str,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        let check =
            |length| if length < limit { Ok(()) } else { Err(Error::unusable(&self.path, reason)) };
        check(self.stored_length()?)?;
        let bytes = self.read_up_to(limit)?;
        check(bytes.len() as u64)?;
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| {
            let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
            // A file that is cut off inside its last character is still UTF-8.
            if error.utf8_error().error_len().is_some() {
                let mut findings = Findings::new(&self.path);
                findings.not_utf8(line_at(&text, error.utf8_error().valid_up_to()) as u64);
                warnings.extend(findings.into_sorted().iter().map(Finding::without_severity));
            }
            text
        }))
    }
}
