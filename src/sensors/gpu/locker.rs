//! A session's clock locks. The driver is called on threads that are never waited for without end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::clocks::{Changes, Clocks};
use super::lease;
use super::lease::Lease;
use crate::model::{ClockLock, GpuProperties};
use crate::support::lock;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

/// One card, for the length of one errand.
struct Errand {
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
        Self {
            nvml,
            uuids: cards.iter().map(|card| card.uuid.clone()).collect(),
            held: Mutex::default(),
        }
    }

    /// Resets the clocks that a killed process left locked. Returns what there is to say.
    pub(crate) fn free_abandoned(&self) -> Vec<String> {
        let is_filled = |card: &usize| self.uuids[*card].as_deref().is_some_and(Lease::is_filled);
        let cards: Vec<usize> = (0..self.uuids.len()).filter(is_filled).collect();
        let notes = self.on_each(&cards, RELEASE_PATIENCE, |errand| {
            let lease = Lease::open(&errand.uuid).ok()?;
            let freed = lease
                .at_the_gate(|others_hold| (!others_hold).then(|| errand.reset(&lease))?)
                .ok()??;
            Some(freed.map_or_else(
                |note| note,
                |()| "a killed run had left its clocks locked; they are free again".to_owned(),
            ))
        });
        fold(notes.into_iter().filter_map(|(card, note)| Some((card, note??))))
    }

    /// Locks those of the cards that have not been tried yet, and returns warnings.
    pub(crate) fn lock(&self, cards: &[usize], target: Clocks) -> Vec<String> {
        let mut held = lock(&self.held);
        let new: Vec<usize> =
            cards.iter().copied().filter(|card| !held.contains_key(card)).collect();
        let mut notes = Vec::new();
        for (card, answer) in self.on_each(&new, LOCK_PATIENCE, move |errand| errand.lock(target)) {
            let (state, note) =
                answer.unwrap_or(Err("the driver does not answer".to_owned())).unwrap_or_else(
                    |cause| (NOT_HELD, Some(format!("clocks are not locked: {cause}"))),
                );
            held.insert(card, state);
            notes.extend(note.map(|note| (card, note)));
        }
        fold(notes)
    }

    pub(crate) fn method(&self, card: usize) -> ClockLock {
        lock(&self.held).get(&card).map_or(ClockLock::NotLocked, |held| held.method)
    }

    /// Lets go of every card, and resets those that nobody else holds. Returns warnings.
    pub(crate) fn release(&self) -> Vec<String> {
        let held = std::mem::take(&mut *lock(&self.held)).into_iter();
        let leases: BTreeMap<usize, Arc<Lease>> =
            held.filter_map(|(card, held)| Some((card, held.lease?))).collect();
        let cards: Vec<usize> = leases.keys().copied().collect();
        let notes = self.on_each(&cards, RELEASE_PATIENCE, move |errand| {
            let lease = &leases[&errand.card];
            lease
                .at_the_gate(|others_hold| (!others_hold).then(|| errand.reset(lease))?)
                .ok()??
                .err()
        });
        let silent = || {
            Some(
                "the driver does not answer, so its clocks stay locked until the next run"
                    .to_owned(),
            )
        };
        fold(
            notes.into_iter().filter_map(|(card, note)| Some((card, note.unwrap_or_else(silent)?))),
        )
    }

    /// Runs `work` for all cards at once. A card that does not answer in time gives `None`.
    fn on_each<T: Send + 'static>(
        &self,
        cards: &[usize],
        patience: Duration,
        work: impl Fn(&Errand) -> T + Clone + Send + 'static,
    ) -> Vec<(usize, Option<T>)> {
        let start = |card: &usize| {
            let (answer, answered) = mpsc::channel();
            if let Some(uuid) = self.uuids[*card].clone() {
                let (errand, work) = (Errand { nvml: self.nvml, card: *card, uuid }, work.clone());
                let thread = thread::Builder::new().name("perfscribe-clocks".to_owned());
                let _ = thread.spawn(move || answer.send(work(&errand)));
            }
            (*card, answered)
        };
        let (began, errands) = (Instant::now(), cards.iter().map(start).collect::<Vec<_>>());
        let wait = |answered: mpsc::Receiver<T>| {
            answered.recv_timeout(patience.saturating_sub(began.elapsed())).ok()
        };
        errands.into_iter().map(|(card, answered)| (card, wait(answered))).collect()
    }
}

impl Errand {
    fn device(&self) -> Result<Device<'static>, NvmlError> {
        self.nvml.device_by_index(self.card as u32)
    }

    fn lock(&self, target: Clocks) -> Result<(Held, Option<String>), String> {
        let no_lease = |error| {
            format!(
                "cannot use {} ({error}); run as root or set PERFSCRIBE_LEASE_DIR",
                lease::path(&self.uuid).display()
            )
        };
        let lease = Lease::open(&self.uuid).map_err(no_lease)?;
        let take = |others_hold: bool| {
            let mut device = self.device().map_err(|error| explain(&error))?;
            let mut changes = match lease.read() {
                Some(theirs) if others_hold && theirs.target != target => {
                    return Err(format!("another run holds them at {} MHz", theirs.target));
                }
                // What a dead holder left is undone together with what is changed now.
                Some(mut earlier) => {
                    earlier.target = target;
                    earlier
                }
                None => Changes::none_yet(&device, target),
            };
            lease.write(&changes).and_then(|()| lease.hold()).map_err(no_lease)?;
            let applied = changes.apply(&mut device, &|changes| drop(lease.write(changes)));
            if !changes.any() {
                lease.clear();
            }
            applied.map_err(|error| explain(&error))
        };
        let (method, memory_error) = lease.at_the_gate(take).map_err(no_lease)??;
        let note = memory_error.map(|error| {
            format!("the SM clock is locked, but not the memory clock: {}", explain(&error))
        });
        Ok((Held { method, lease: Some(Arc::new(lease)) }, note))
    }

    /// `None` if there was nothing to reset.
    fn reset(&self, lease: &Lease) -> Option<Result<(), String>> {
        let changes = lease.read().filter(Changes::any)?;
        let undone = self.device().and_then(|mut device| changes.undo(&mut device));
        Some(undone.map(|()| lease.clear()).map_err(|error| {
            format!(
                "its clocks stay locked at {} MHz: {}; `perfscribe doctor` tries again",
                changes.target,
                explain(&error)
            )
        }))
    }
}

fn explain(error: &NvmlError) -> String {
    match error {
        NvmlError::NoPermission => "no permission (it takes root)".to_owned(),
        NvmlError::InvalidArg => {
            "the card refuses these values (see nvidia-smi -q -d SUPPORTED_CLOCKS)".to_owned()
        }
        other => other.to_string(),
    }
}

/// One line for each different note.
fn fold(notes: impl IntoIterator<Item = (usize, String)>) -> Vec<String> {
    let mut cards_by_note: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (card, note) in notes {
        cards_by_note.entry(note).or_default().push(card.to_string());
    }
    cards_by_note
        .into_iter()
        .map(|(note, cards)| format!("GPU {}: {note}", cards.join(", ")))
        .collect()
}
