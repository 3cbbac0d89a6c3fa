//! The faults that a GPU can have. Each is reported only once.

use std::collections::{BTreeMap, BTreeSet};

use nvml_wrapper::error::NvmlError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Lost,
    Hung,
    Refused,
    OldDriver,
    Mig,
}

impl Fault {
    /// For a test's own record.
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Hung => "hung",
            Self::Refused => "refused",
            Self::OldDriver => "old driver",
            Self::Mig => "MIG",
        }
    }

    fn warning(self, gpus: &str, driver: &str) -> String {
        match self {
            Self::Lost => format!(
                "{gpus}: lost (fallen off the bus), so samples stop there; look for Xid errors in dmesg"
            ),
            Self::Hung => format!(
                "{gpus}: a driver call hung for over a second, so samples are missing; check nvidia-smi"
            ),
            Self::Refused => format!(
                "{gpus}: the driver refuses access, so there are no samples; check the permissions of /dev/nvidia*"
            ),
            Self::OldDriver => format!(
                "driver {driver} is old: readings that it lacks stay empty, and memory in use \
                 includes the driver's own; 535 or later has them all"
            ),
            Self::Mig => format!(
                "{gpus}: MIG is on, so utilisation stays empty, and power and energy are the whole card's"
            ),
        }
    }
}

/// The faults seen, and those already warned about.
#[derive(Debug, Default)]
pub(super) struct Faults {
    seen: BTreeSet<(Fault, usize)>,
    reported: BTreeSet<(Fault, usize)>,
}

impl Faults {
    pub(super) fn note(&mut self, fault: Fault, card: usize) {
        self.seen.insert((fault, if fault == Fault::OldDriver { 0 } else { card }));
    }

    /// One warning for each kind of fault that has not been reported yet.
    pub(super) fn take_warnings(&mut self, driver: &str) -> Vec<String> {
        let mut new: BTreeMap<Fault, Vec<String>> = BTreeMap::new();
        for (fault, card) in std::mem::take(&mut self.seen) {
            if self.reported.insert((fault, card)) {
                new.entry(fault).or_default().push(card.to_string());
            }
        }
        let warn = |(fault, cards): (Fault, Vec<String>)| {
            fault.warning(&format!("GPU {}", cards.join(", ")), driver)
        };
        new.into_iter().map(warn).collect()
    }
}

/// Why there is nothing to sample, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StartFailure {
    #[error(
        "no NVIDIA driver was found (libnvidia-ml.so.1 does not load); \
         in a container, pass the GPUs in, or give --gpus none to do without"
    )]
    NoLibrary,
    #[error("{0}")]
    Other(String),
}

pub(super) fn explain_start_failure(error: &NvmlError) -> StartFailure {
    StartFailure::Other(match error {
        NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => {
            return StartFailure::NoLibrary;
        }
        NvmlError::DriverNotLoaded => {
            "the NVIDIA driver is not loaded; check nvidia-smi, or give --gpus none to do without"
                .to_owned()
        }
        NvmlError::LibRmVersionMismatch => {
            "the NVIDIA driver and its library differ in version; reboot to finish the upgrade"
                .to_owned()
        }
        other => format!("NVML did not start ({}); check nvidia-smi", in_words(other)),
    })
}

/// An error's text, also for the codes that are newer than nvml-wrapper.
pub(super) fn in_words(error: &NvmlError) -> String {
    let NvmlError::UnexpectedVariant(code) = error else { return error.to_string() };
    let meaning = match code {
        23 => "the driver has run out of resources",
        24 => "the card does not support this frequency",
        25 => "the driver expects another version of this call",
        26 => "the driver has dropped this call",
        27 => "the system is not ready",
        28 => "no GPU was found",
        29 => "the card's state does not allow this",
        _ => return format!("NVML error {code}"),
    };
    format!("{meaning}, NVML error {code}")
}
