//! Numbers keys that come in small groups, such as the metrics of one test.
//!
//! A group's keys are met one after the other, so walking them stays in the cache. One table of a
//! million hashes does not.

use std::hash::Hash;

use foldhash::HashMap;

const NONE: u32 = u32::MAX;
/// The keys of a group beyond so many are hashed.
const MOST_WALKED: usize = 16;

/// The caller keeps the keys, by their numbers.
#[derive(Debug, Clone)]
pub(super) struct Groups<Key> {
    /// For each group, the number of its first key.
    first: Vec<u32>,
    /// For each key, the number of the next in its group.
    next: Vec<u32>,
    others: HashMap<Key, u32>,
}

impl<Key> Default for Groups<Key> {
    fn default() -> Self {
        Self { first: Vec::new(), next: Vec::new(), others: HashMap::default() }
    }
}

impl<Key: Hash + Eq> Groups<Key> {
    /// A new key gets the count of the keys so far. Equal keys must be of one group.
    #[inline]
    pub(super) fn number(&mut self, group: usize, key: Key, key_of: impl Fn(usize) -> Key) -> u32 {
        let unused = self.next.len() as u32;
        if group >= self.first.len() {
            self.first.resize(group + 1, NONE);
        }
        let mut previous = None;
        let mut current = self.first[group];
        for _ in 0..MOST_WALKED {
            if current == NONE {
                match previous {
                    Some(previous) => self.next[previous] = unused,
                    None => self.first[group] = unused,
                }
                self.next.push(NONE);
                return unused;
            } else if key_of(current as usize) == key {
                return current;
            }
            previous = Some(current as usize);
            current = self.next[current as usize];
        }
        let number = *self.others.entry(key).or_insert(unused);
        if number == unused {
            self.next.push(NONE);
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;

    use super::Groups;

    #[test]
    fn it_numbers_keys_as_a_set_does_in_small_and_large_groups() {
        let mut groups = Groups::default();
        let mut set = IndexSet::new();
        for step in 0..3000_usize {
            let group = step * 7 % 5;
            let key = (group, step * 13 % (3 + 12 * group));
            let number = groups.number(group, key, |number| set[number]);
            assert_eq!(number as usize, set.insert_full(key).0);
        }
        assert!(!groups.others.is_empty());
    }
}
