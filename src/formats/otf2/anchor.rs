//! The anchor file, from whose path all others follow.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::cursor::{Cursor, byte_order};
use crate::support::{Error, IoContext, Result, some_of};

const FIXED_PART: u64 = 30;
/// The byte order mark and the text `OTF2`, with its terminator.
const MAGIC_BYTES: usize = 7;
const CHUNK_SIZES: std::ops::RangeInclusive<u64> = 1 << 18..=1 << 24;

#[derive(Debug)]
pub(super) struct Anchor {
    pub(super) path: PathBuf,
    /// The anchor's path without its extension.
    pub(super) stem: PathBuf,
    pub(super) version: [u8; 3],
    pub(super) event_chunk: u64,
    pub(super) definition_chunk: u64,
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FIXED_PART).read_to_end(&mut start))
        .cannot("read", path)?;
    Ok(start)
}

fn is_anchor(start: &[u8]) -> bool {
    byte_order(start).is_some() && start[2..].starts_with(b"OTF2\0")
}

impl Anchor {
    pub(super) fn find(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::read(path);
        }
        let mut files: Vec<PathBuf> =
            fs::read_dir(path).cannot("read", path)?.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let is_candidate = |file: &&PathBuf| {
            file.extension().is_some_and(|extension| extension == "otf2")
                || (file.is_file() && start_of(file).is_ok_and(|start| is_anchor(&start)))
        };
        let names = |files: &[&PathBuf]| {
            let names = files.iter().map(|file| file.file_name().unwrap_or_default());
            some_of(&Vec::from_iter(names.map(|name| name.to_string_lossy())), 5)
        };
        let beside = path.with_added_extension("otf2");
        let reason = match Vec::from_iter(files.iter().filter(is_candidate))[..] {
            [anchor] => return Self::read(anchor),
            [] if beside.is_file() => return Self::read(&beside),
            [] if files.is_empty() => {
                "looked for an anchor file such as traces.otf2, and saw nothing".to_owned()
            }
            [] => format!(
                "looked for an anchor file such as traces.otf2, and saw {}; a job that was killed may not have written one",
                names(&Vec::from_iter(&files))
            ),
            ref several => format!("it holds several traces; name one of {}", names(several)),
        };
        Err(Error::unusable(path, reason))
    }

    fn read(path: &Path) -> Result<Self> {
        let start = start_of(path)?;
        let refuse = |reason: &str| Err(Error::unusable(path, reason));
        if !is_anchor(&start) {
            return refuse(
                "it is no OTF2 anchor file; name the trace's .otf2 file or its directory",
            );
        }
        let [layout, format, major, minor, patch, ref sizes @ .., substrate, compression] =
            start[MAGIC_BYTES..]
        else {
            return refuse("the anchor file is cut short");
        };
        let mut sizes = Cursor { rest: sizes, is_big_endian: byte_order(&start) == Some(true) };
        let mut size = || sizes.fixed().filter(|size| CHUNK_SIZES.contains(size));
        match (size().zip(size()), substrate, compression) {
            _ if format > 2 => refuse(&format!(
                "OTF2 {major}.{minor} wrote it in trace format {format}, which is newer than the format 2 that perfscribe reads"
            )),
            (Some(_), 2, _) => refuse(
                "its events are in a SION container, which perfscribe does not read; record with SCOREP_TRACING_USE_SION=false",
            ),
            (Some(_), 3, _) => refuse("its writer discarded the events (substrate NONE)"),
            (Some(_), _, 2) => refuse(
                "it is compressed with zlib, which neither perfscribe nor OTF2 3 reads; record without compression",
            ),
            (Some((event_chunk, definition_chunk)), 1, 1) if layout > 0 => Ok(Self {
                path: path.to_owned(),
                stem: path.with_extension(""),
                version: [major, minor, patch],
                event_chunk,
                definition_chunk,
            }),
            _ => refuse(
                "the anchor file is damaged or cut short: its layout, chunk sizes, substrate or compression are none of OTF2's",
            ),
        }
    }
}
