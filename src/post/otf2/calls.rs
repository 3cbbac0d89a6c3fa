//! One rank's MPI calls, sorted by their start in bounded memory, as the script lists them.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::trace::{Trace, scratch_folder};
use crate::post::sorter::{Keyed, RUN, Sorter};
use crate::support::{IoContext, Result, parallel};

const CALLS_PER_WRITE: usize = 4096;
static THREE_DIGITS: [[u8; 3]; 1000] = {
    let (mut table, mut number) = ([[0; 3]; 1000], 0);
    while number < 1000 {
        table[number] = [
            b'0' + (number / 100) as u8,
            b'0' + (number / 10 % 10) as u8,
            b'0' + (number % 10) as u8,
        ];
        number += 1;
    }
    table
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Call {
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) function: u32,
}

impl Keyed for Call {
    type Key = i64;

    fn key(&self) -> i64 {
        self.start
    }
}

#[derive(Default)]
pub(super) struct Calls {
    recent: Vec<Call>,
    /// The calls that were too many for memory.
    earlier: Option<Sorter<Call>>,
    /// The lines, if there are no such calls.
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
        let earlier = self.earlier.get_or_insert_with(|| Sorter::new(&scratch_folder(path)));
        earlier.append(&mut self.recent)
    }

    /// Does what can be done before it is this rank's turn to write.
    pub(super) fn finish(&mut self, trace: &Trace) -> Result<()> {
        if let Some(earlier) = &self.earlier {
            return earlier.append(&mut self.recent);
        }
        self.recent.sort_by_key(Call::key);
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
        if self.earlier.is_some() || !self.text.is_empty() {
            out.write_all(format!("\n# Rank {rank}\nFunction;StartTime;EndTime\n").as_bytes())
                .cannot("write", path)?;
        }
        let Some(sorted) = self.earlier.take().map(Sorter::finish) else {
            return out.write_all(&self.text).cannot("write", path);
        };
        let (mut merge, mut read) = (sorted.read()?, Ok(()));
        parallel::in_order(
            |(calls, _): &mut (Vec<Call>, Vec<u8>)| {
                calls.clear();
                let next = || merge.next().map_err(|error| read = Err(error)).ok().flatten();
                calls.extend(std::iter::from_fn(next).take(CALLS_PER_WRITE));
                read.is_ok() && !calls.is_empty()
            },
            |(calls, text)| write_lines(trace, calls, text),
            |(_, text)| out.write_all(text).cannot("write", path),
        )?;
        read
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
    let (whole, fraction) = (rounded as u64 / 1_000_000, (rounded as u64 % 1_000_000) as usize);
    let ([a, b, c], [d, e, f]) = (THREE_DIGITS[fraction / 1000], THREE_DIGITS[fraction % 1000]);
    if whole < 10 {
        return out.extend_from_slice(&[b';', b'0' + whole as u8, b'.', a, b, c, d, e, f]);
    }
    out.push(b';');
    out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    out.extend_from_slice(&[b'.', a, b, c, d, e, f]);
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
