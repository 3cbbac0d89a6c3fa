//! One rank's MPI calls, sorted by their start in bounded memory, as the script lists them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use super::trace::{Trace, scratch_folder};
use crate::support::{IoContext, Result, Span, parallel};

/// More calls than these wait in a scratch file, in sorted runs of this length.
const RUN: usize = 1 << 17;
const CALLS_PER_WRITE: usize = 4096;
const STORED_BYTES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) function: u32,
}

impl Call {
    fn store(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.start.to_ne_bytes());
        out.extend_from_slice(&self.end.to_ne_bytes());
        out.extend_from_slice(&self.function.to_ne_bytes());
    }

    fn load(run: &mut impl BufRead) -> io::Result<Option<Self>> {
        if run.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (mut start, mut end, mut function) = ([0; 8], [0; 8], [0; 4]);
        run.read_exact(&mut start)?;
        run.read_exact(&mut end)?;
        run.read_exact(&mut function)?;
        let [start, end] = [start, end].map(i64::from_ne_bytes);
        Ok(Some(Self { start, end, function: u32::from_ne_bytes(function) }))
    }
}

#[derive(Default)]
pub(super) struct Calls {
    recent: Vec<Call>,
    /// The scratch file, and how many runs it has.
    runs: Option<(File, u64)>,
    /// The lines, if there was no need for runs.
    text: Vec<u8>,
}

impl Calls {
    #[inline(always)]
    pub(super) fn add(&mut self, trace: &Trace, call: Call) -> Result<()> {
        let Some(path) = &trace.options.calls else { return Ok(()) };
        if self.recent.len() == RUN {
            self.spill(path)?;
        }
        self.recent.push(call);
        Ok(())
    }

    #[cold]
    fn spill(&mut self, path: &Path) -> Result<()> {
        self.recent.sort_by_key(|call| call.start);
        self.text.clear();
        self.recent.drain(..).for_each(|call| call.store(&mut self.text));
        let (mut file, count) = match self.runs.take() {
            Some(runs) => runs,
            None => (tempfile::tempfile_in(scratch_folder(path)).cannot("write", path)?, 0),
        };
        file.write_all(&self.text).cannot("write", path)?;
        self.runs = Some((file, count + 1));
        Ok(())
    }

    /// Does what can be done before it is this rank's turn to write.
    pub(super) fn finish(&mut self, trace: &Trace) -> Result<()> {
        if let Some(path) = trace.options.calls.as_ref().filter(|_| self.runs.is_some()) {
            return self.spill(path);
        }
        self.recent.sort_by_key(|call| call.start);
        write_lines(trace, &self.recent, &mut self.text);
        self.recent.clear();
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        trace: &Trace,
        rank: u32,
        mut out: &File,
        path: &Path,
    ) -> Result<()> {
        if self.runs.is_some() || !self.text.is_empty() {
            out.write_all(format!("\n# Rank {rank}\nFunction;StartTime;EndTime\n").as_bytes())
                .cannot("write", path)?;
        }
        let Some((file, count)) = self.runs.take() else {
            return out.write_all(&self.text).cannot("write", path);
        };
        let (mut merge, mut read) = (Merge::new(&file, count).cannot("write", path)?, Ok(()));
        parallel::in_order(
            |(calls, _): &mut (Vec<Call>, Vec<u8>)| {
                calls.clear();
                if read.is_ok() {
                    read = merge.fill(calls);
                }
                !calls.is_empty()
            },
            |(calls, text)| write_lines(trace, calls, text),
            |(_, text)| out.write_all(text).cannot("write", path),
        )?;
        read.cannot("write", path)
    }
}

/// Merges the sorted runs. If two calls start together, the one from the earlier run comes first.
struct Merge<'a> {
    runs: Vec<BufReader<Span<'a>>>,
    heads: BinaryHeap<Reverse<(i64, usize, Call)>>,
}

impl<'a> Merge<'a> {
    fn new(file: &'a File, count: u64) -> io::Result<Self> {
        let length = (RUN * STORED_BYTES) as u64;
        let mut merge = Self { runs: Vec::new(), heads: BinaryHeap::new() };
        for number in 0..count {
            let span = Span::new(file, number * length..(number + 1) * length);
            let mut run = BufReader::with_capacity(16 << 10, span);
            let first = Call::load(&mut run)?;
            merge.heads.extend(first.map(|call| Reverse((call.start, merge.runs.len(), call))));
            merge.runs.push(run);
        }
        Ok(merge)
    }

    fn fill(&mut self, calls: &mut Vec<Call>) -> io::Result<()> {
        while calls.len() < CALLS_PER_WRITE
            && let Some(mut head) = self.heads.peek_mut()
        {
            let Reverse((_, run, call)) = *head;
            calls.push(call);
            match Call::load(&mut self.runs[run])? {
                Some(next) => *head = Reverse((next.start, run, next)),
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

fn write_lines(trace: &Trace, calls: &[Call], out: &mut Vec<u8>) {
    out.clear();
    for call in calls {
        out.extend_from_slice(trace.functions[call.function as usize].name.as_bytes());
        write_seconds(trace.seconds(call.start), out);
        write_seconds(trace.seconds(call.end), out);
        out.push(b'\n');
    }
}

/// `;%.6f`, by way of an integer unless the product is too near a tie to be trusted.
#[inline(always)]
fn write_seconds(seconds: f64, out: &mut Vec<u8>) {
    let micros = seconds * 1e6;
    let rounded = (micros + 0.5) as i64;
    if !(0.0..1e12).contains(&micros) || (micros - rounded as f64).abs() > 0.499 {
        let _ = write!(out, ";{seconds:.6}");
        return;
    }
    match rounded as u64 / 1_000_000 {
        whole @ ..10 => out.extend_from_slice(&[b';', b'0' + whole as u8]),
        whole => {
            out.push(b';');
            out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
        }
    }
    let fraction = (rounded as u64 % 1_000_000) as u32;
    let digit = |place: u32| b'0' + (fraction / place % 10) as u8;
    // An array's `map` is not always inlined, and then these become real divisions.
    out.extend_from_slice(&[b'.', digit(100_000), digit(10_000), digit(1000)]);
    out.extend_from_slice(&[digit(100), digit(10), digit(1)]);
}

#[cfg(test)]
mod tests {
    use super::write_seconds;

    #[test]
    fn seconds_are_rounded_as_printf_rounds_them() {
        for ticks in (0..3000_i64).flat_map(|count| {
            [count * 500, count * 999_999_500, count * count * count * 7_919, -count]
        }) {
            let (seconds, mut text) = (ticks as f64 / 1e9, Vec::new());
            write_seconds(seconds, &mut text);
            assert_eq!(String::from_utf8_lossy(&text), format!(";{seconds:.6}"));
        }
    }
}
