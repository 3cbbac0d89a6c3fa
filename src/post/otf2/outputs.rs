//! The files that grow rank by rank, and appear when all ranks are done.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use super::rank::{Findings, Rank, Spent};
use super::timeline::{self, MainThread};
use super::trace::Trace;
use super::waits::{Clocks, Waits};
use super::{Otf2, Otf2Summary, chrome};
use crate::formats::otf2::LocationKind;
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
    waits: Option<Pending>,
    locations: Option<Pending>,
    counters: Option<Pending>,
    bytes_sent: Option<Matrix>,
    main_threads: Vec<MainThread<'a>>,
    is_first: bool,
}

impl<'a> Outputs<'a> {
    pub(super) fn open(options: &Otf2, trace: &'a Trace) -> Result<Self> {
        let paths = options.paths();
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
            waits: open(
                &options.waits,
                "kind,function,waiting_rank,causing_rank,count,waited__sec\n",
            )?,
            locations: open(
                &options.locations,
                "rank,location,name,kind,function,calls,inclusive__sec,exclusive__sec\n",
            )?,
            counters: open(
                &options.counters,
                "rank,location,name,kind,counter,unit,samples,min,mean,max,increase\n",
            )?,
            main_threads: Vec::new(),
            bytes_sent: options.heat_map.as_ref().map(|_| Matrix::new(trace.rank_count)),
            is_first: true,
        })
    }

    pub(super) fn add(&mut self, rank: &mut Rank<'a>) -> Result<()> {
        let (trace, number) = (self.trace, rank.number());
        if let Some(out) = &self.calls {
            rank.calls.write(trace, number, out.file(), out.path())?;
        }
        if let Some(out) = &self.chrome {
            let is_first = std::mem::take(&mut self.is_first);
            out.describe(rank.slices.write(number, is_first, out.file()))?;
        }
        if let Some(out) = &self.profile {
            let mut all = BTreeMap::<u32, Spent>::new();
            for (function, spent) in rank.locations.iter().flat_map(|found| &found.functions) {
                let sum = all.entry(*function).or_default();
                sum.calls += spent.calls;
                sum.inclusive = sum.inclusive.saturating_add(spent.inclusive);
                sum.exclusive = sum.exclusive.saturating_add(spent.exclusive);
            }
            out.write(&function_rows(trace, format!("{number},").as_bytes(), all))?;
        }
        for found in &rank.locations {
            if let Some(out) = &self.locations {
                out.write(&function_rows(
                    trace,
                    &place(number, found),
                    found.functions.iter().copied(),
                ))?;
            }
            if let Some(out) = &self.counters {
                out.write(&counter_rows(&place(number, found), found))?;
            }
        }
        let thread = &rank.counts.main_thread;
        if let Some(found) = (thread.number as usize).checked_sub(1).map(|at| &rank.locations[at])
            && (rank.counts.mpi_calls > 0 || rank.process.is_some_and(|process| !process.is_extra))
        {
            self.main_threads.push(MainThread {
                rank: number,
                location: found.location,
                thread: thread.clone(),
            });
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

    /// Adds the waits to the profile too.
    pub(super) fn finish(
        self,
        waits: Option<&Waits>,
        clocks: &Clocks,
        profile: &mut Otf2Summary,
    ) -> Result<Vec<PathBuf>> {
        let (trace, Otf2 { heat_map, timeline, plot_options, function, .. }) =
            (self.trace, self.trace.options);
        if let Some(waits) = waits {
            waits.sum_up(trace, profile, self.waits.as_ref())?;
            // With a filter, an arrow may lack the slices that it joins.
            let mut chrome = self.chrome.iter().filter(|_| function.is_none());
            chrome.try_for_each(|out| chrome::write_arrows(trace, waits, out))?;
        }
        self.chrome.iter().try_for_each(|out| out.write(b"\n]\n"))?;
        let mut plots = Vec::from_iter(
            heat_map.as_ref().zip(self.bytes_sent.map(|it| it.heat_map(plot_options))),
        );
        if let Some(path) = timeline {
            let lanes = timeline::lanes(trace, &self.main_threads, waits, clocks)?;
            plots.push((path, lanes.chart(profile.clock_spread.is_some(), plot_options)));
        }
        let files = [
            self.calls,
            self.profile,
            self.matrix,
            self.chrome,
            self.waits,
            self.locations,
            self.counters,
        ];
        let mut written =
            files.into_iter().flatten().map(Pending::commit).collect::<Result<Vec<_>>>()?;
        for (path, svg) in plots {
            charts::save(path, &svg)?;
            written.push(path.clone());
        }
        Ok(written)
    }
}

/// The first cells of a location's rows.
fn place(rank: u32, Findings { location, .. }: &Findings) -> Vec<u8> {
    let mut cells = format!("{rank},{},", location.id).into_bytes();
    spreadsheet::write_cell(location.name.as_bytes(), &mut cells);
    cells.extend_from_slice(match location.kind {
        LocationKind::Thread => b",thread,",
        LocationKind::Accelerator => b",accelerator,",
        LocationKind::Metric => b",metric,",
        LocationKind::Unknown => b",unknown,",
    });
    cells
}

fn function_rows(
    trace: &Trace,
    start: &[u8],
    functions: impl IntoIterator<Item = (u32, Spent)>,
) -> Vec<u8> {
    let mut rows = Vec::new();
    for (function, spent) in functions {
        rows.extend_from_slice(start);
        spreadsheet::write_cell(trace.functions[function as usize].name.as_bytes(), &mut rows);
        let _ = write!(rows, ",{}", spent.calls);
        for ticks in [spent.inclusive, spent.exclusive] {
            rows.push(b',');
            write_float(trace.seconds(ticks), &mut rows);
        }
        rows.push(b'\n');
    }
    rows
}

fn counter_rows(start: &[u8], found: &Findings) -> Vec<u8> {
    let mut rows = Vec::new();
    for (_, counter) in &found.counters {
        rows.extend_from_slice(start);
        for text in [&counter.name, &counter.unit] {
            spreadsheet::write_cell(text.as_bytes(), &mut rows);
            rows.push(b',');
        }
        let _ = write!(rows, "{}", counter.samples);
        for value in [Some(counter.min), Some(counter.mean), Some(counter.max), counter.increase] {
            rows.push(b',');
            value.into_iter().for_each(|value| write_float(value, &mut rows));
        }
        rows.push(b'\n');
    }
    rows
}
