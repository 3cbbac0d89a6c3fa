//! Each test's full output, in `logs/`.
//!
//! While a test runs, its two streams go to two files, so that neither section is ever repeated.
//! Afterwards the second is moved to the end of the first.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{LogOpener, RunDirectory};
use crate::formats::rabbit::raw_result::Section;
use crate::formats::rabbit::{Layout, raw_result, section_header};
use crate::model::PerfResult;
use crate::secrets;
use crate::support::{Error, IoContext, Result, Span, files, if_present, open_regular, tail};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub(crate) const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    fn section(self) -> &'static str {
        if self == Self::Stdout { "stdout" } else { "stderr" }
    }
}

/// A unique file stem that still shows which test it belongs to.
pub(crate) fn log_stem(test_name: &str, journal: &str, test: u64) -> String {
    format!("{}-{journal}-{test}", name_in_stem(test_name))
}

/// The part of a stem that is made of the test's name. It has no hyphen.
pub(super) fn name_in_stem(test_name: &str) -> String {
    let last_part = test_name.split_once("::").map_or(test_name, |(_, rest)| rest);
    let words = last_part.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    name.truncate(80);
    if name.is_empty() { "test".to_owned() } else { name }
}

/// The path of a test's log or attachment, whose second part is made of the test's name. An earlier
/// release left that name's secrets in it, where they cannot be told from the rest.
#[cfg(feature = "analysis")]
pub(crate) fn shown_path(path: &Path, test_name: &str) -> PathBuf {
    let mut parts: Vec<&std::ffi::OsStr> = path.iter().collect();
    if test_name.contains(secrets::MASK)
        && let [_, stem, ..] = &mut parts[..]
        && !stem.to_string_lossy().starts_with(&format!("{}-", name_in_stem(test_name)))
    {
        *stem = "…".as_ref();
    }
    parts.into_iter().collect()
}

pub(crate) struct TestLog<'a> {
    dir: &'a RunDirectory,
    stem: String,
    /// The greatest length of a `raw_result`.
    limit: Option<usize>,
}

impl<'a> TestLog<'a> {
    pub(crate) fn new(dir: &'a RunDirectory, stem: &str, layout: &Layout) -> Self {
        // The stem may come from a journal of unknown origin.
        Self { dir, stem: stem.replace(['/', '\0'], "_"), limit: layout.raw_result_limit }
    }

    fn relative(&self, ending: &str) -> PathBuf {
        format!("logs/{}.{ending}", self.stem).into()
    }

    pub(crate) fn path(&self, stream: Stream) -> PathBuf {
        let ending = if stream == Stream::Stdout { "log" } else { "stderr.log" };
        self.dir.path().join(self.relative(ending))
    }

    pub(crate) fn opener(&self, stream: Stream, test_name: &str) -> LogOpener {
        LogOpener::new(self.path(stream), section_header(stream.section(), test_name))
    }

    /// Masks what was written past the masker, or before it was known to be secret.
    pub(crate) fn mask_afterwards(&self, stream: Stream) -> Result<()> {
        let path = self.path(stream);
        let Some(file) = if_present(open_regular(&path)).cannot("read", &path)? else {
            return Ok(());
        };
        let secrets = secrets::known();
        if !secrets.copy_masked(Span::whole(&file), io::sink()).cannot("read", &path)? {
            return Ok(());
        }
        files::replace(&path, |masked| {
            secrets.copy_masked(Span::whole(&file), masked).map(drop).cannot("write", &path)
        })
    }

    /// Points `result` at the captured output and returns its `raw_result`, if there is any.
    pub(crate) fn captured(&self, result: &mut PerfResult) -> Result<Option<String>> {
        let mut files = Vec::new();
        for stream in Stream::BOTH {
            let path = self.path(stream);
            let file = if_present(open_regular(&path)).cannot("read", &path)?;
            files.extend(file.map(|file| (stream, file)));
        }
        if files.is_empty() {
            return Ok(None);
        }
        // The sections are known, so output that looks like a header stays output.
        let read = || {
            let mut sections = Vec::new();
            for (stream, file) in &files {
                let header = BufReader::new(Span::whole(file)).skip_until(b'\n')? as u64;
                let range = header..file.metadata()?.len();
                sections.push(Section { name: Some(stream.section().to_owned()), file, range });
            }
            raw_result::of_sections(
                &sections,
                &self.relative("log"),
                result.return_code,
                self.limit,
            )
        };
        let raw_result = read().cannot("read", &self.path(Stream::Stdout))?;
        result.log_file = Some(self.relative("log"));
        Ok(Some(raw_result))
    }

    /// A short `raw_result` for a result whose log has been captured or copied in.
    pub(crate) fn brief(&self, result: &mut PerfResult, was_captured: bool) -> Option<String> {
        const LIMIT: Option<usize> = Some(4096);
        let log = result.log_file.clone()?;
        if was_captured && log == self.relative("log") {
            return Self { stem: self.stem.clone(), limit: LIMIT, ..*self }
                .captured(result)
                .ok()?;
        }
        let excerpt =
            raw_result::of_log(&self.dir.path().join(&log), &log, result.return_code, LIMIT);
        Some(secrets::known().mask(&excerpt.ok()?).into_owned())
    }

    /// Joins the two streams into one file. If that fails, both stay as they are.
    pub(crate) fn join_streams(&self) -> Result<()> {
        let [main, side] = Stream::BOTH.map(|stream| self.path(stream));
        let join = || {
            let Some(mut source) = if_present(open_regular(&side))? else { return Ok(()) };
            let target = if_present(File::options().read(true).write(true).open(&main))?;
            let Some(mut target) = target else { return fs::rename(&side, &main) };
            let length = target.seek(SeekFrom::End(0))?;
            let line_end: &[u8] = if tail(&target, 1)? == b"\n" { b"" } else { b"\n" };
            match target.write_all(line_end).and_then(|()| io::copy(&mut source, &mut target)) {
                Ok(_) => fs::remove_file(&side),
                Err(error) => target.set_len(length).and(Err(error)),
            }
        };
        join().cannot("write", &main)
    }

    /// Copies in a log that something else wrote, points `result` at the copy and returns its
    /// `raw_result`.
    pub(crate) fn copy_in(&self, source: &Path, result: &mut PerfResult) -> Result<String> {
        if !fs::metadata(source).cannot("read", source)?.is_file() {
            return Err(Error::unusable(source, "a log must be a regular file"));
        }
        let original = File::open(source).cannot("read", source)?;
        let ending = if self.path(Stream::Stdout).exists() { "attached.log" } else { "log" };
        let (relative, copy) = (self.relative(ending), self.dir.path().join(self.relative(ending)));
        let copied = fs::create_dir_all(self.dir.logs())
            .and_then(|()| secrets::known().copy_masked(original, File::create(&copy)?));
        let kind = copied.as_ref().err().map(io::Error::kind);
        if let Some(ErrorKind::StorageFull | ErrorKind::FileTooLarge) = kind {
            // The excerpt may still fit, and can name the log where it is.
            let _ = fs::remove_file(&copy);
            let source = std::path::absolute(source).cannot("read", source)?;
            result.log_file = Some(source.clone());
            let excerpt = raw_result::of_log(&source, &source, result.return_code, self.limit)?;
            return Ok(secrets::known().mask(&excerpt).into_owned());
        }
        copied.cannot("write", &copy)?;
        result.log_file = Some(relative.clone());
        raw_result::of_log(&copy, &relative, result.return_code, self.limit)
    }
}
