//! Tells a profile's format by its content.

use std::io::Read;
use std::path::Path;

use super::{cachegrind, folded, perf};
use crate::formats::text_input::TextFile;
use crate::run_dir::SQLITE_MAGIC;
use crate::support::{Error, Result, quoted};

/// How far into a JSON file its events are looked for.
const MOST_BYTES_BEFORE_EVENTS: u64 = 32 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Trace,
    Nsys,
    Perf,
    Folded,
    Cachegrind,
    Vacc,
    Otf2,
    /// These are the tools' own files, which only they can read.
    NsysReport,
    PerfData,
}

impl Format {
    pub(super) fn of(file: &TextFile) -> Result<Option<Self>> {
        let head = file.head()?;
        let has_extension = |wanted: &str| file.path.extension().is_some_and(|own| own == wanted);
        let text = String::from_utf8_lossy(&head).replace('\r', "\n");
        let is_list_of_objects = text
            .trim_start()
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with('{'));
        Ok(if head.starts_with(SQLITE_MAGIC) {
            Some(Self::Nsys)
        } else if head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP") {
            Some(Self::PerfData)
        } else if head.starts_with(b"NVIDIA Tegra Profiler Report")
            || has_extension("nsys-rep")
            || has_extension("qdrep")
        {
            Some(Self::NsysReport)
        } else if has_extension("otf2") {
            Some(Self::Otf2)
        } else if text.contains("LOG_TRACE:") {
            Some(Self::Vacc)
        } else if text.trim_start().starts_with('{') || is_list_of_objects {
            (has_events(&head) || has_events_later(file)).then_some(Self::Trace)
        } else if cachegrind::recognise(&text) {
            Some(Self::Cachegrind)
        } else if perf::recognise(&text) {
            Some(Self::Perf)
        } else {
            folded::recognise(&text).then_some(Self::Folded)
        })
    }
}

fn has_events(text: &[u8]) -> bool {
    [&b"\"traceEvents\""[..], b"\"ph\""].iter().any(|key| memchr::memmem::find(text, key).is_some())
}

fn has_events_later(file: &TextFile) -> bool {
    let mut text = Vec::new();
    // What came before a failure is enough to tell.
    let _ = file.reader().take(MOST_BYTES_BEFORE_EVENTS).read_to_end(&mut text);
    has_events(&text)
}

/// The error for a file that is no profile, or that must be converted first.
pub(super) fn refusal(path: &Path, format: Option<Format>) -> Error {
    let shell_word = |path: &Path| quoted(&path.to_string_lossy());
    let input = shell_word(path);
    let reason = match format {
        Some(Format::NsysReport) => {
            let output = shell_word(&path.with_extension("sqlite"));
            format!(
                "only Nsight Systems reads its reports; convert it with \
                 `nsys export --type sqlite --output {output} {input}`"
            )
        }
        Some(Format::PerfData) => {
            let output = shell_word(&path.with_added_extension("txt"));
            format!("only perf reads its data; convert it with `perf script -i {input} > {output}`")
        }
        _ if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) => {
            "it is empty; see whether the profiler failed".to_owned()
        }
        _ => "it is no PyTorch or Chrome trace, Nsight Systems database, text of `perf script`, \
              folded stacks, cachegrind file, OTF2 trace or vacc log"
            .to_owned(),
    };
    Error::unusable(path, reason)
}
