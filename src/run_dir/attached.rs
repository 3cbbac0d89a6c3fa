//! Copies a file that is attached to a result, without its secrets.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::masked_database::{SQLITE_MAGIC, mask_database};
use crate::secrets;
use crate::support::{BUFFER_BYTES, Error, IoContext, Result, open_regular, publish};

/// Ends where a gzip file is cut off, since what comes before is still of use.
struct UpToCut<R>(R);

impl<R: Read> Read for UpToCut<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            other => other,
        }
    }
}

/// What a file holds, from its start, and whether it is gzipped.
fn content(mut file: &File) -> io::Result<(Box<dyn Read + '_>, bool)> {
    let mut magic = Vec::new();
    file.rewind()?;
    file.take(2).read_to_end(&mut magic)?;
    file.rewind()?;
    if magic == b"\x1F\x8B" {
        Ok((Box::new(UpToCut(MultiGzDecoder::new(BufReader::new(file)))), true))
    } else {
        Ok((Box::new(file), false))
    }
}

/// A path in `folder` that is not taken: the name, or else the name after a number.
fn unused_path(folder: &Path, name: &str) -> PathBuf {
    let names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{number}-{name}")));
    names.map(|name| folder.join(name)).find(|path| !path.exists()).unwrap_or_default()
}

/// A file without a secret is copied byte for byte. Masking would break one that is neither text
/// nor a database, so that is refused if it has a secret.
pub(crate) fn copy_without_secrets(source: &Path, folder: &Path) -> Result<PathBuf> {
    let known = secrets::known();
    let file = open_regular(source).cannot("attach", source)?;
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let target = unused_path(folder, &known.mask(&name));
    let (mut unpacked, is_gzip) = content(&file).cannot("read", source)?;
    let mut head = Vec::new();
    (&mut unpacked).take(BUFFER_BYTES as u64).read_to_end(&mut head).cannot("read", source)?;

    if head.starts_with(SQLITE_MAGIC) && !is_gzip {
        let mut scratch = tempfile::NamedTempFile::new().cannot("keep a copy of", source)?;
        io::copy(&mut head.chain(unpacked), &mut scratch).cannot("keep a copy of", source)?;
        mask_database(scratch.path()).map_err(|error| {
            Error::unusable(
                source,
                format!("it cannot be searched for secrets ({error}), so it is not attached"),
            )
        })?;
        copy_as_it_is(scratch.as_file(), &target)?;
    } else if !known.copy_masked(head.chain(unpacked), io::sink()).cannot("read", source)? {
        copy_as_it_is(&file, &target)?;
    } else if head.contains(&0) {
        let reason = "it holds a secret, and is no text in which that could be masked, so it is \
                      not attached; make it without the secret in its environment";
        return Err(Error::unusable(source, reason));
    } else {
        publish(&target, |copy| write_masked(&file, copy).cannot("write", &target))?;
    }
    Ok(target)
}

fn copy_as_it_is(mut file: &File, target: &Path) -> Result<()> {
    publish(target, |mut copy| {
        file.rewind()
            .and_then(|()| io::copy(&mut file, &mut copy))
            .map(drop)
            .cannot("write", target)
    })
}

fn write_masked(file: &File, copy: &File) -> io::Result<()> {
    let (unpacked, is_gzip) = content(file)?;
    if is_gzip {
        let mut packed = GzEncoder::new(copy, Compression::fast());
        secrets::known().copy_masked(unpacked, &mut packed)?;
        packed.try_finish()
    } else {
        secrets::known().copy_masked(unpacked, copy).map(drop)
    }
}
