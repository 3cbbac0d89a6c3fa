//! Sorts more records than memory should hold, by way of sorted runs in a scratch file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::support::{IoContext, Result, lock};

/// So many records make a run.
pub(super) const RUN: usize = 1 << 17;
const RECORDS_PER_READ: usize = 512;

pub(super) trait Keyed: Pod {
    type Key: Ord + Copy;

    fn key(&self) -> Self::Key;
}

/// Any thread may add to it. Of two equal records from one thread, the earlier stays first.
pub(super) struct Sorter<T> {
    folder: PathBuf,
    recent: Mutex<Vec<T>>,
    /// The file, and the bytes of each run.
    runs: Mutex<Option<(File, Vec<Range<u64>>)>>,
}

impl<T: Keyed> Sorter<T> {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), recent: Mutex::default(), runs: Mutex::default() }
    }

    /// Leaves `records` empty.
    pub(super) fn append(&self, records: &mut Vec<T>) -> Result<()> {
        let mut recent = lock(&self.recent);
        if recent.is_empty() {
            std::mem::swap(&mut *recent, records);
        }
        recent.append(records);
        if recent.len() < RUN {
            return Ok(());
        }
        std::mem::swap(&mut *recent, records);
        drop(recent);
        records.sort_by_key(T::key);
        let written = self.write(bytemuck::cast_slice(records));
        records.clear();
        written.cannot("write a scratch file in", &self.folder)
    }

    fn write(&self, run: &[u8]) -> io::Result<()> {
        let mut runs = lock(&self.runs);
        let (file, runs) = match &mut *runs {
            Some(runs) => runs,
            none => none.insert((tempfile::tempfile_in(&self.folder)?, Vec::new())),
        };
        let start = runs.last().map_or(0, |run| run.end);
        runs.push(start..start + run.len() as u64);
        file.write_all(run)
    }

    pub(super) fn finish(self) -> Sorted<T> {
        let mut last = self.recent.into_inner().unwrap_or_else(PoisonError::into_inner);
        last.sort_by_key(T::key);
        let runs = self.runs.into_inner().unwrap_or_else(PoisonError::into_inner);
        Sorted { folder: self.folder, last, runs }
    }
}

/// A sorter that one thread fills record by record. Its scratch file is in the temporary folder.
pub(super) struct Queue<T> {
    sorter: Sorter<T>,
    recent: Vec<T>,
}

impl<T: Keyed> Default for Queue<T> {
    fn default() -> Self {
        Self { sorter: Sorter::new(&std::env::temp_dir()), recent: Vec::new() }
    }
}

impl<T: Keyed> Queue<T> {
    #[inline]
    pub(super) fn push(&mut self, record: T) -> Result<()> {
        self.recent.push(record);
        if self.recent.len() < RUN { Ok(()) } else { self.sorter.append(&mut self.recent) }
    }

    pub(super) fn finish(mut self) -> Result<Sorted<T>> {
        self.sorter.append(&mut self.recent)?;
        Ok(self.sorter.finish())
    }
}

pub(super) struct Sorted<T> {
    folder: PathBuf,
    last: Vec<T>,
    runs: Option<(File, Vec<Range<u64>>)>,
}

impl<T: Keyed> Sorted<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.last.is_empty() && self.runs.is_none()
    }

    pub(super) fn read(&self) -> Result<Merge<'_, T>> {
        let stored = self.runs.iter().flat_map(|(_, runs)| runs);
        let stored =
            stored.map(|unread| Run { records: Vec::new(), at: 0, unread: unread.clone() });
        let last = Run { records: self.last.clone(), at: 0, unread: 0..0 };
        let (mut runs, mut heads) = (Vec::from_iter(stored.chain([last])), BinaryHeap::new());
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(run.head(self)?.map(|key| Reverse((key, number))));
        }
        Ok(Merge { sorted: self, runs, heads })
    }
}

struct Run<T> {
    records: Vec<T>,
    at: usize,
    unread: Range<u64>,
}

impl<T: Keyed> Run<T> {
    #[inline]
    fn head(&mut self, sorted: &Sorted<T>) -> Result<Option<T::Key>> {
        if self.at == self.records.len()
            && let Some((file, _)) = &sorted.runs
        {
            let left = (self.unread.end - self.unread.start) as usize / size_of::<T>();
            self.records.resize(left.min(RECORDS_PER_READ), T::zeroed());
            let bytes = bytemuck::cast_slice_mut(&mut self.records);
            let read = file.read_exact_at(bytes, self.unread.start);
            read.cannot("read a scratch file in", &sorted.folder)?;
            (self.at, self.unread.start) = (0, self.unread.start + bytes.len() as u64);
        }
        Ok(self.records.get(self.at).map(T::key))
    }
}

/// The records in their order.
pub(super) struct Merge<'a, T: Keyed> {
    sorted: &'a Sorted<T>,
    runs: Vec<Run<T>>,
    heads: BinaryHeap<Reverse<(T::Key, usize)>>,
}

impl<T: Keyed> Merge<'_, T> {
    #[inline]
    pub(super) fn peek(&self) -> Option<&T> {
        let run = &self.runs[self.heads.peek()?.0.1];
        run.records.get(run.at)
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<T>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let run = &mut self.runs[head.0.1];
        let record = run.records[run.at];
        run.at += 1;
        match run.head(self.sorted)? {
            Some(key) => head.0.0 = key,
            None => drop(PeekMut::pop(head)),
        }
        Ok(Some(record))
    }

    #[inline]
    pub(super) fn next_if(&mut self, is_wanted: impl Fn(&T) -> bool) -> Result<Option<T>> {
        if self.peek().is_some_and(is_wanted) { self.next() } else { Ok(None) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keyed for [u32; 2] {
        type Key = u32;

        fn key(&self) -> u32 {
            self[0]
        }
    }

    #[test]
    fn several_runs_are_merged_and_equal_records_keep_their_order() {
        let record = |number: u32| [number.wrapping_mul(2_654_435_761) % 1000, number];
        let mut all = Vec::from_iter((0..2 * RUN as u32 + 777).map(record));
        let sorter = Sorter::new(&std::env::temp_dir());
        all.chunks(5000).for_each(|chunk| sorter.append(&mut chunk.to_vec()).unwrap());
        let sorted = sorter.finish();
        all.sort_unstable();
        let mut merge = sorted.read().unwrap();
        assert!(std::iter::from_fn(|| merge.next().unwrap()).eq(all));
    }
}
