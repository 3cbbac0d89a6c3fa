//! A Chrome trace: each rank's calls and counters, and the arrows of the messages.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::path::Path;

use super::trace::{Trace, scratch_folder};
use super::waits::{Shift, Waits};
use crate::support::{IoContext, Pending, Result};

const MOST_BYTES_IN_MEMORY: usize = 1 << 20;

/// Each event is written after a comma, so some other event must come first in the file.
#[derive(Default)]
pub(super) struct Slices {
    text: Vec<u8>,
    earlier: Option<File>,
    /// The `pid` and `tid` fields of the present thread.
    ids: String,
    /// Its name, until its first slice is written.
    name: Option<String>,
    thread: u32,
    shift: Option<Shift>,
}

fn nanoseconds(trace: &Trace, ticks: i64) -> u64 {
    (trace.seconds(ticks) * 1e9 + 0.5) as u64
}

/// Links the call that sends each message to the one that completes its receive.
pub(super) fn write_arrows(trace: &Trace, waits: &Waits, out: &Pending) -> Result<()> {
    let (mut text, mut id) = (BufWriter::new(out.file()), 0_u64);
    waits.messages(trace, |ends| {
        id += 1;
        for ((rank, thread, time), phase) in ends.into_iter().zip([r#""s""#, r#""f","bp":"e""#]) {
            let (pid, time) = (pid(rank), nanoseconds(trace, time));
            out.describe(write!(
                text,
                ",\n{{\"name\":\"message\",\"cat\":\"MPI\",\"ph\":{phase},\"id\":{id},\"pid\":{pid},\"tid\":{thread},\"ts\":{}.{:03}}}",
                time / 1000,
                time % 1000
            ))?;
        }
        Ok(())
    })?;
    out.describe(text.flush())
}

/// Perfetto treats a pid or a tid of 0 as missing.
fn pid(rank: u32) -> u64 {
    u64::from(rank) + 1
}

impl Slices {
    pub(super) fn begin_thread(
        &mut self,
        rank: u32,
        thread: u32,
        name: &str,
        shift: Option<Shift>,
    ) {
        self.ids = format!(r#""pid":{},"tid":{thread}"#, pid(rank));
        (self.name, self.thread, self.shift) = (Some(name.to_owned()), thread, shift);
    }

    fn aligned(&self, trace: &Trace, ticks: i64) -> u64 {
        nanoseconds(trace, self.shift.map_or(ticks, |shift| shift.added_to(ticks)))
    }

    pub(super) fn add_counter(
        &mut self,
        trace: &Trace,
        id: u32,
        time: i64,
        value: f64,
    ) -> Result<()> {
        let Some(path) = &trace.options.chrome else { return Ok(()) };
        let name = serde_json::json!(*trace.archive.definitions().counters.members[&id].name);
        // Counters belong to a process, so the id keeps those of its threads apart.
        let (time, Self { ids, thread, text, .. }) =
            (self.aligned(trace, time) as f64 / 1e3, &mut *self);
        let _ = write!(
            text,
            ",\n{{\"name\":{name},\"ph\":\"C\",{ids},\"id\":\"{thread}\",\"ts\":{time:.3},\"args\":{{\"value\":{value:?}}}}}"
        );
        self.spill(path).cannot("write", path)
    }

    #[inline(always)]
    pub(super) fn add(
        &mut self,
        trace: &Trace,
        function: u32,
        span: Range<i64>,
        is_open: bool,
    ) -> Result<()> {
        let Some(path) = &trace.options.chrome else { return Ok(()) };
        self.add_slice(trace, function, span, is_open, path).cannot("write", path)
    }

    fn add_slice(
        &mut self,
        trace: &Trace,
        function: u32,
        span: Range<i64>,
        is_open: bool,
        path: &Path,
    ) -> io::Result<()> {
        // Both ends are rounded, so that a slice stays within its caller's.
        let [start, end] = [span.start, span.end].map(|ticks| self.aligned(trace, ticks));
        let (function, text) = (&trace.functions[function as usize], &mut self.text);
        if !function.is_listed {
            return Ok(());
        } else if let Some(name) = self.name.take() {
            let (ids, args) = (&self.ids, serde_json::json!({"name": name}));
            write!(text, ",\n{{\"name\":\"thread_name\",\"ph\":\"M\",{ids},\"args\":{args}}}")?;
        }
        text.extend_from_slice(b",\n{\"name\":");
        serde_json::to_writer(&mut *text, function.name)?;
        text.extend_from_slice(br#","ph":"X","#);
        text.extend_from_slice(self.ids.as_bytes());
        for (key, nanoseconds) in [(r#","ts":"#, start), (r#","dur":"#, end.saturating_sub(start))]
        {
            text.extend_from_slice(key.as_bytes());
            text.extend_from_slice(itoa::Buffer::new().format(nanoseconds / 1000).as_bytes());
            text.push(b'.');
            text.extend([100, 10, 1].iter().map(|place| b'0' + (nanoseconds / place % 10) as u8));
        }
        text.extend_from_slice(if is_open { br#","args":{"unfinished":true}}"# } else { b"}" });
        self.spill(path)
    }

    fn spill(&mut self, path: &Path) -> io::Result<()> {
        if self.text.len() > MOST_BYTES_IN_MEMORY {
            let create = || tempfile::tempfile_in(scratch_folder(path));
            let mut file = self.earlier.take().map_or_else(create, Ok)?;
            file.write_all(&self.text)?;
            self.text.clear();
            self.earlier = Some(file);
        }
        Ok(())
    }

    pub(super) fn write(&mut self, rank: u32, is_first: bool, mut out: &File) -> io::Result<()> {
        let comma = if is_first { "" } else { "," };
        let name = format!(
            r#"{{"name":"process_name","ph":"M","pid":{},"args":{{"name":"Rank {rank}"}}}}"#,
            pid(rank)
        );
        out.write_all(format!("{comma}\n{name}").as_bytes())?;
        if let Some(mut earlier) = self.earlier.take() {
            earlier.rewind()?;
            io::copy(&mut earlier, &mut out)?;
        }
        out.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }
}
