//! Copies a file that is attached to a result, without its secrets.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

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

/// A file without a secret is copied byte for byte. Masking would break one that is not text, so
/// that is refused if it has a secret.
pub(crate) fn copy_without_secrets(source: &Path, folder: &Path) -> Result<PathBuf> {
    let known = secrets::known();
    let mut file = open_regular(source).cannot("attach", source)?;
    let target =
        unused_path(folder, &known.mask(&source.file_name().unwrap_or_default().to_string_lossy()));
    let mut head = Vec::new();
    let scanned = content(&file).and_then(|(mut content, _)| {
        (&mut content).take(BUFFER_BYTES as u64).read_to_end(&mut head)?;
        known.copy_masked(head.chain(content), io::sink())
    });
    if !scanned.cannot("read", source)? {
        file.rewind().cannot("read", source)?;
        publish(&target, |mut copy| io::copy(&mut file, &mut copy).cannot("write", &target))?;
        return Ok(target);
    }
    if head.contains(&0) {
        let reason = "it holds a secret, and is no text in which that could be masked, so it is \
                      not attached; make it without the secret in its environment";
        return Err(Error::unusable(source, reason));
    }
    publish(&target, |copy| {
        let written = content(&file).and_then(|(content, is_gzip)| {
            if is_gzip {
                let mut packed = GzEncoder::new(copy, Compression::fast());
                known.copy_masked(content, &mut packed)?;
                packed.try_finish()
            } else {
                known.copy_masked(content, copy).map(drop)
            }
        });
        written.cannot("write", &target)
    })?;
    Ok(target)
}
