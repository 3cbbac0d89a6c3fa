//! A session's clock locks. The driver is called on other threads, with a timeout.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::clocks::{Changes, Clocks, pinned_at};
use super::faults::in_words;
use super::lease;
use super::lease::Lease;
use crate::model::{ClockLock, GpuProperties};
use crate::support::{lock, within};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// What a thread needs to lock or reset one card.
struct LockTarget {
    nvml: &'static Nvml,
    card: usize,
    uuid: String,
}

pub(crate) struct Locker {
    nvml: &'static Nvml,
    uuids: Vec<Option<String>>,
    held: Mutex<BTreeMap<usize, Held>>,
}

#[derive(Clone)]
struct Held {
    method: ClockLock,
    lease: Option<Arc<Lease>>,
}

const NOT_HELD: Held = Held { method: ClockLock::NotLocked, lease: None };

impl Locker {
    pub(super) fn new(nvml: &'static Nvml, cards: &[GpuProperties]) -> Self {
        let uuids = cards.iter().map(|card| card.uuid.clone()).collect();
        Self { nvml, uuids, held: Mutex::default() }
    }

    /// Resets the clocks that a killed process left locked. Returns warnings.
    pub(crate) fn free_abandoned(&self) -> Vec<String> {
        let is_filled = |card: &usize| self.uuids[*card].as_deref().is_some_and(Lease::is_filled);
        let cards: Vec<usize> = (0..self.uuids.len()).filter(is_filled).collect();
        let notes = self.on_each(&cards, RELEASE_TIMEOUT, |gpu| {
            let note = "a killed run had left its clocks locked; they are free again";
            let freed = gpu.reset_if_unused(&Lease::open(&gpu.uuid).ok()?)?;
            Some(freed.err().unwrap_or(note.to_owned()))
        });
        group_by_note(notes.into_iter().filter_map(|(card, note)| Some((card, note??))))
    }

    /// Locks those of the cards that have not been tried yet, and returns warnings.
    /// With `keep`, they stay locked after their release.
    pub(crate) fn lock(&self, cards: &[usize], target: Clocks, keep: bool) -> Vec<String> {
        let mut held = lock(&self.held);
        let new: Vec<usize> =
            cards.iter().copied().filter(|card| !held.contains_key(card)).collect();
        let mut notes = Vec::new();
        for (card, answer) in self.on_each(&new, LOCK_TIMEOUT, move |gpu| gpu.lock(target, keep)) {
            let (state, own_notes) =
                answer.unwrap_or(Err("the driver does not answer".to_owned())).unwrap_or_else(
                    |cause| (NOT_HELD, vec![format!("clocks are not locked: {cause}")]),
                );
            held.insert(card, state);
            notes.extend(own_notes.into_iter().map(|note| (card, note)));
        }
        group_by_note(notes)
    }

    pub(crate) fn method(&self, card: usize) -> ClockLock {
        lock(&self.held).get(&card).map_or(ClockLock::NotLocked, |held| held.method)
    }

    /// Releases every card, and resets those that nobody else holds. Returns warnings.
    pub(crate) fn release(&self) -> Vec<String> {
        let held = std::mem::take(&mut *lock(&self.held)).into_iter();
        let leases: BTreeMap<usize, Arc<Lease>> =
            held.filter_map(|(card, held)| Some((card, held.lease?))).collect();
        let cards: Vec<usize> = leases.keys().copied().collect();
        let notes = self.on_each(&cards, RELEASE_TIMEOUT, move |gpu| {
            gpu.reset_if_unused(&leases[&gpu.card])?.err()
        });
        let hung = "the driver does not answer, so its clocks stay locked until the next run";
        let note = |(card, note): (_, Option<_>)| Some((card, note.unwrap_or(Some(hung.into()))?));
        group_by_note(notes.into_iter().filter_map(note))
    }

    /// Runs `work` for all cards at once. A card that does not answer in time gives `None`.
    fn on_each<T: Send + 'static>(
        &self,
        cards: &[usize],
        timeout: Duration,
        work: impl Fn(&LockTarget) -> T + Clone + Send + 'static,
    ) -> Vec<(usize, Option<T>)> {
        let task = |&card: &usize| {
            let (nvml, uuid, work) = (self.nvml, self.uuids[card].clone(), work.clone());
            move || Some(work(&LockTarget { nvml, card, uuid: uuid? }))
        };
        let answers = within(timeout, "perfscribe-clocks", cards.iter().map(task));
        cards.iter().copied().zip(answers.into_iter().map(Option::flatten)).collect()
    }
}

impl LockTarget {
    fn device(&self) -> Result<Device<'static>, NvmlError> {
        self.nvml.device_by_index(self.card as u32)
    }

    fn lock(&self, target: Clocks, keep: bool) -> Result<(Held, Vec<String>), String> {
        let no_lease = |error| {
            let path = lease::path(&self.uuid);
            format!(
                "cannot use {} ({error}); run as root or set PERFSCRIBE_LEASE_DIR",
                path.display()
            )
        };
        let lease = Lease::open(&self.uuid).map_err(no_lease)?;
        let mut pinned = None;
        let take = |others_hold: bool| {
            let mut device = self.device().map_err(|error| explain(&error))?;
            let mut changes = match lease.read() {
                Some(theirs) if others_hold && theirs.target != target => {
                    return Err(format!("another run holds them at {} MHz", theirs.target));
                }
                // What a dead holder left is undone together with what is changed now.
                Some(mut earlier) => {
                    (earlier.target, earlier.keep) = (target, earlier.keep && others_hold);
                    earlier
                }
                None => {
                    pinned = pinned_at(&device).filter(|_| !keep);
                    Changes::none_yet(&device, target)
                }
            };
            changes.keep |= keep;
            lease.write(&changes).and_then(|()| lease.hold()).map_err(no_lease)?;
            let applied = changes.apply(&mut device, &|changes| drop(lease.write(changes)));
            if !changes.any() {
                lease.clear();
            }
            applied.map_err(|error| explain(&error))
        };
        let (method, memory_error) = lease.exclusively(take).map_err(no_lease)??;
        let note = memory_error.map(|error| {
            format!("the SM clock is locked, but not the memory clock: {}", explain(&error))
        });
        let pinned = pinned.filter(|_| method == ClockLock::LockedClocks).map(|mhz| {
            format!(
                "its clocks looked locked at {mhz} MHz already, and the reset at the end removes \
                 that lock too; to keep one, give --lock-clocks {mhz} --keep-clocks"
            )
        });
        let held = Held { method, lease: Some(Arc::new(lease)) };
        Ok((held, note.into_iter().chain(pinned).collect()))
    }

    /// Returns `None` if another process holds the lease or there was nothing to reset.
    fn reset_if_unused(&self, lease: &Lease) -> Option<Result<(), String>> {
        lease.exclusively(|others_hold| (!others_hold).then(|| self.reset(lease))?).ok()?
    }

    fn reset(&self, lease: &Lease) -> Option<Result<(), String>> {
        let changes = lease.read().filter(Changes::any)?;
        if changes.keep {
            lease.clear();
            return None;
        }
        let undone = self.device().and_then(|mut device| changes.undo(&mut device));
        Some(undone.map(|()| lease.clear()).map_err(|error| {
            let (mhz, cause) = (changes.target, explain(&error));
            format!("its clocks stay locked at {mhz} MHz: {cause}; `perfscribe doctor` tries again")
        }))
    }
}

fn explain(error: &NvmlError) -> String {
    match error {
        NvmlError::NoPermission => "no permission (it takes root)".to_owned(),
        NvmlError::InvalidArg => {
            "the card refuses these values (see nvidia-smi -q -d SUPPORTED_CLOCKS)".to_owned()
        }
        other => in_words(other),
    }
}

/// One line for each different note.
fn group_by_note(notes: impl IntoIterator<Item = (usize, String)>) -> Vec<String> {
    let mut cards_by_note: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (card, note) in notes {
        cards_by_note.entry(note).or_default().push(card.to_string());
    }
    let line = |(note, cards): (_, Vec<String>)| format!("GPU {}: {note}", cards.join(", "));
    cards_by_note.into_iter().map(line).collect()
}
