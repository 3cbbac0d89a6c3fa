//! The keys that the YAML views hold, as a hash table on disk.
//!
//! It finds the next free `name#2` in the same time however many results there are.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::formats::rabbit::{View, numbered, split_number};
use crate::support::{IoContext, Result, Span};

/// A key's hash and a number; both are zero in a free slot.
type Slot = [u8; 16];

const SLOT_BYTES: u64 = size_of::<Slot>() as u64;
const FEWEST_SLOTS: u64 = 256;
/// Nearly every search ends within so many.
const SLOTS_PER_READ: usize = 8;
/// A larger write makes larger pages in the kernel's cache, in which changing a slot costs more.
const SLOTS_PER_WRITE: usize = 1024;

fn hash(view: View, key: &str) -> u64 {
    xxh3_64_with_seed(key.as_bytes(), view as u64).max(1)
}

/// Maps each key that is in use to the highest number that a repeat of it has been given.
pub(super) trait Names: Send {
    /// Sets a key's number unless it has one, and returns the one that it had.
    fn add(&mut self, hash: u64, number: u64) -> Result<Option<u64>>;
    /// Changes the number of a key that has one.
    fn put(&mut self, hash: u64, number: u64) -> Result<()>;

    fn claim(&mut self, view: View, name: &str) -> Result<String> {
        let Some(last) = self.add(hash(view, name), 1)? else { return Ok(name.to_owned()) };
        let mut number = last + 1;
        while self.add(hash(view, &numbered(name, number)), 1)?.is_some() {
            number += 1;
        }
        self.put(hash(view, name), number)?;
        Ok(numbered(name, number))
    }
}

/// The table while a repair rebuilds it.
#[derive(Default)]
pub(super) struct NamesInMemory(HashMap<u64, u64>);

impl NamesInMemory {
    /// Adds the keys of another view.
    pub(super) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Notes a key that a file already has.
    pub(super) fn note(&mut self, view: View, key: &str) {
        self.0.entry(hash(view, key)).or_insert(1);
        let (name, number) = split_number(key);
        if let Some(last) = self.0.get_mut(&hash(view, name)).filter(|last| **last + 1 == number) {
            *last = number;
        }
    }
}

impl Names for NamesInMemory {
    fn add(&mut self, hash: u64, number: u64) -> Result<Option<u64>> {
        let old = self.0.get(&hash).copied();
        self.0.entry(hash).or_insert(number);
        Ok(old)
    }

    fn put(&mut self, hash: u64, number: u64) -> Result<()> {
        self.0.insert(hash, number);
        Ok(())
    }
}

pub(super) struct NameIndex {
    file: File,
    path: PathBuf,
    pub(super) capacity: u64,
    pub(super) used: u64,
}

impl NameIndex {
    pub(super) fn new(file: File, path: PathBuf) -> Self {
        Self { file, path, capacity: 0, used: 0 }
    }

    /// Uses the table as the ledger describes it. Returns false if the file does not match.
    pub(super) fn resume(&mut self, capacity: u64, used: u64) -> bool {
        let matches = capacity == self.capacity
            || self.file.metadata().is_ok_and(|file| file.len() / SLOT_BYTES == capacity);
        let usable = matches && capacity > 0;
        (self.capacity, self.used) = if usable { (capacity, used) } else { (0, 0) };
        usable
    }

    pub(super) fn replace_with(&mut self, names: NamesInMemory) -> Result<()> {
        self.rebuild(names.0.into_iter().collect())
    }

    /// Writes in place, because other writers keep the file open.
    fn rebuild(&mut self, entries: Vec<(u64, u64)>) -> Result<()> {
        let capacity = (entries.len() as u64 * 4).max(FEWEST_SLOTS);
        let mut slots = vec![Slot::default(); capacity as usize];
        for (hash, number) in &entries {
            let mut slot = (hash % capacity) as usize;
            while decode(slots[slot]).0 != 0 {
                slot = (slot + 1) % slots.len();
            }
            slots[slot] = encode(*hash, *number);
        }
        (self.capacity, self.used) = (capacity, entries.len() as u64);
        for (first, piece) in (0..).step_by(SLOTS_PER_WRITE).zip(slots.chunks(SLOTS_PER_WRITE)) {
            self.write(first, piece)?;
        }
        self.file.set_len(capacity * SLOT_BYTES).cannot("write", &self.path)
    }

    fn write(&self, first: u64, slots: &[Slot]) -> Result<()> {
        self.file.write_all_at(slots.as_flattened(), first * SLOT_BYTES).cannot("write", &self.path)
    }

    /// The slot that holds `hash` with its number, or the free one where it belongs.
    fn find(&self, hash: u64) -> Result<(u64, Option<u64>)> {
        let (mut buffer, mut searched) = ([Slot::default(); SLOTS_PER_READ], 0);
        while searched < self.capacity {
            let first = (hash % self.capacity + searched) % self.capacity;
            let slots = &mut buffer[..SLOTS_PER_READ.min((self.capacity - first) as usize)];
            let read = self.file.read_exact_at(slots.as_flattened_mut(), first * SLOT_BYTES);
            read.cannot("read", &self.path)?;
            for (slot, bytes) in (first..).zip(&*slots) {
                match decode(*bytes) {
                    (0, _) => return Ok((slot, None)),
                    (found, number) if found == hash => return Ok((slot, Some(number))),
                    _ => searched += 1,
                }
            }
        }
        Err(io::Error::other("the index is damaged")).cannot("read", &self.path)
    }
}

impl Names for NameIndex {
    fn add(&mut self, hash: u64, number: u64) -> Result<Option<u64>> {
        if self.used * 2 >= self.capacity {
            let bytes = Span::whole(&self.file).into_bytes().cannot("read", &self.path)?;
            let slots = bytes.as_chunks().0.iter().copied().map(decode);
            self.rebuild(slots.filter(|(hash, _)| *hash != 0).collect())?;
        }
        let (slot, old) = self.find(hash)?;
        if old.is_none() {
            self.used += 1;
            self.write(slot, &[encode(hash, number)])?;
        }
        Ok(old)
    }

    fn put(&mut self, hash: u64, number: u64) -> Result<()> {
        self.write(self.find(hash)?.0, &[encode(hash, number)])
    }
}

fn encode(hash: u64, number: u64) -> Slot {
    (u128::from(hash) << 64 | u128::from(number)).to_le_bytes()
}

fn decode(slot: Slot) -> (u64, u64) {
    let both = u128::from_le_bytes(slot);
    ((both >> 64) as u64, both as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_repeats_across_growth_and_around_names_that_look_numbered() {
        let mut index = NameIndex::new(tempfile::tempfile().unwrap(), PathBuf::new());
        index.replace_with(NamesInMemory::default()).unwrap();
        let mut claim = |name: &str| index.claim(View::ResultsYaml, name).unwrap();
        let keys = ["t#2", "t", "t", "t#3"].map(&mut claim);
        assert_eq!(keys, ["t#2", "t", "t#3", "t#3#2"]);
        for number in 0..2000 {
            assert_eq!(claim(&format!("n{number}")), format!("n{number}"));
        }
        assert_eq!([claim("n7"), claim("t")], ["n7#2", "t#4"]);
    }
}
