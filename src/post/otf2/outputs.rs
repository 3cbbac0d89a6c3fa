//! The files that grow rank by rank, and appear when all ranks are done.

use std::io::Write;
use std::path::PathBuf;

use super::Otf2;
use super::rank::Rank;
use super::trace::Trace;
use crate::formats::rabbit::{spreadsheet, write_float};
use crate::render::charts;
use crate::render::charts::Matrix;
use crate::support::{Error, Pending, Result};

pub(super) struct Outputs<'a> {
    trace: &'a Trace<'a>,
    calls: Option<Pending>,
    profile: Option<Pending>,
    matrix: Option<Pending>,
    chrome: Option<Pending>,
    bytes_sent: Option<Matrix>,
    is_first: bool,
}

impl<'a> Outputs<'a> {
    pub(super) fn open(options: &Otf2, trace: &'a Trace) -> Result<Self> {
        let Otf2 { calls, profile, matrix, heat_map, chrome, .. } = options;
        let paths =
            Vec::from_iter([calls, profile, matrix, heat_map, chrome].into_iter().flatten());
        for (index, path) in paths.iter().enumerate() {
            if trace.archive.owns(path) || paths[..index].contains(path) {
                let reason = "it is a file of the trace, or another output; choose another name";
                return Err(Error::unusable(path, reason));
            }
        }
        let open = |path: &Option<PathBuf>, start: &str| {
            let file = path.as_deref().map(Pending::open).transpose()?;
            file.iter().try_for_each(|file| file.write(start.as_bytes())).map(|()| file)
        };
        Ok(Self {
            trace,
            calls: open(&options.calls, "")?,
            profile: open(&options.profile, "rank,function,calls,inclusive__sec,exclusive__sec\n")?,
            matrix: open(&options.matrix, "sender,receiver,messages,bytes\n")?,
            chrome: open(&options.chrome, "[")?,
            bytes_sent: options.heat_map.as_ref().map(|_| Matrix::new(trace.rank_count)),
            is_first: true,
        })
    }

    pub(super) fn add(&mut self, rank: &mut Rank) -> Result<()> {
        let (trace, number) = (self.trace, rank.number());
        if let Some(out) = &self.calls {
            rank.calls.write(trace, number, out.file(), out.path())?;
        }
        if let Some(out) = &self.chrome {
            let is_first = std::mem::take(&mut self.is_first);
            out.describe(rank.slices.write(number, is_first, out.file()))?;
        }
        if let Some(out) = &self.profile {
            let mut rows = Vec::new();
            for &function in &rank.called {
                let spent = rank.spent[function as usize];
                let _ = write!(rows, "{number},");
                let name = trace.functions[function as usize].name;
                spreadsheet::write_cell(name.as_bytes(), &mut rows);
                let _ = write!(rows, ",{}", spent.calls);
                for ticks in [spent.inclusive, spent.exclusive] {
                    rows.push(b',');
                    write_float(trace.seconds(ticks), &mut rows);
                }
                rows.push(b'\n');
            }
            out.write(&rows)?;
        }
        if let Some(out) = &self.matrix {
            let mut sent = Vec::from_iter(&rank.counts.sent);
            sent.sort_unstable_by_key(|(peer, _)| **peer);
            let rows =
                sent.iter().map(|(to, it)| format!("{number},{to},{},{}\n", it.messages, it.bytes));
            out.write(rows.collect::<String>().as_bytes())?;
        }
        if let Some(matrix) = &mut self.bytes_sent {
            rank.counts.sent.iter().for_each(|(peer, sent)| matrix.add(number, *peer, sent.bytes));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Vec<PathBuf>> {
        self.chrome.iter().try_for_each(|out| out.write(b"\n]\n"))?;
        let files = [self.calls, self.profile, self.matrix, self.chrome].into_iter().flatten();
        let mut written = files.map(Pending::commit).collect::<Result<Vec<_>>>()?;
        if let Some((path, matrix)) = self.trace.options.heat_map.as_ref().zip(self.bytes_sent) {
            charts::save(path, &matrix.heat_map())?;
            written.push(path.clone());
        }
        Ok(written)
    }
}
