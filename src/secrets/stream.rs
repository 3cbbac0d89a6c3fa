//! Masks output that arrives in pieces, of which any may end within a secret.

use std::io::{self, Read, Write};

use super::Secrets;
use super::known::{Scope, Source, write_masked};
use super::scan::{CONTEXT_BYTES, Found};

const PIECE_BYTES: usize = 256 << 10;

/// Passes each piece on at once, but for an end that may turn out to be part of a secret.
#[derive(Debug)]
pub(crate) struct StreamMasker<'a> {
    secrets: &'a Secrets,
    /// The last of what was passed on, which may hold a name, and then what is held back.
    text: Vec<u8>,
    held_from: usize,
    has_masked: bool,
}

impl<'a> StreamMasker<'a> {
    pub(crate) fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, text: Vec::new(), held_from: 0, has_masked: false }
    }

    pub(crate) fn write(&mut self, bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
        bytes.chunks(PIECE_BYTES).try_for_each(|piece| {
            self.text.extend_from_slice(piece);
            self.pass_on(false, out)
        })
    }

    /// Passes on what was held back.
    pub(crate) fn end(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.held_from == self.text.len() { Ok(()) } else { self.pass_on(true, out) }
    }

    #[cfg(test)]
    pub(super) fn held_bytes(&self) -> usize {
        self.text.len() - self.held_from
    }

    fn pass_on(&mut self, is_end: bool, out: &mut impl Write) -> io::Result<()> {
        let text = &self.text[..];
        let scan = self.secrets.search().scanner.scan(text);
        let mut end = scan.unfinished.filter(|_| !is_end).unwrap_or(text.len());
        let is_whole = |found: &&Found| (self.held_from..end).contains(&found.at.start);
        self.secrets.learn_found(text, scan.secrets.iter().filter(is_whole), Source::Prose);

        let search = self.secrets.search();
        if !is_end {
            let starts =
                [search.start_of_unfinished_value(text), scan.start_of_unfinished_prefix()];
            end = starts.into_iter().flatten().fold(end, usize::min);
        }
        let stated = scan.secrets.into_iter().map(|found| found.at).collect();
        let secrets = search.with_known_values(text, stated, Scope::Output);
        if let Some(divided) = secrets.iter().find(|secret| secret.start < end && end < secret.end)
        {
            end = divided.start;
        }
        let part = self.held_from..end.max(self.held_from);

        let written =
            if secrets.iter().any(|secret| secret.end > part.start && secret.start < part.end) {
                let mut masked = Vec::with_capacity(part.len());
                if !part.is_empty() {
                    write_masked(text, part.clone(), &secrets, &mut masked);
                    self.has_masked |= masked != text[part.clone()];
                }
                out.write_all(&masked)
            } else {
                out.write_all(&text[part.clone()])
            };
        let forgotten = part.end.saturating_sub(CONTEXT_BYTES);
        self.text.drain(..forgotten);
        self.held_from = part.end - forgotten;
        written
    }
}

impl Secrets {
    /// Copies a stream with its secrets masked, and says whether it had any.
    pub(crate) fn copy_masked(
        &self,
        mut source: impl Read,
        mut out: impl Write,
    ) -> io::Result<bool> {
        struct Masking<'a, W>(StreamMasker<'a>, W);
        impl<W: Write> Write for Masking<'_, W> {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.write(bytes, &mut self.1).map(|()| bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                self.1.flush()
            }
        }
        let mut masking = Masking(StreamMasker::new(self), &mut out);
        io::copy(&mut io::BufReader::with_capacity(PIECE_BYTES, &mut source), &mut masking)?;
        masking.0.end(&mut masking.1)?;
        Ok(masking.0.has_masked)
    }
}
