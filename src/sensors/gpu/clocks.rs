//! Locks one card's clocks at a target, and resets them.

use std::fmt;
use std::str::FromStr;

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::enums::device::GpuLockedClocksSetting;
use nvml_wrapper::error::NvmlError;
use serde::{Deserialize, Serialize};

use super::card::{is_missing_function, process_count, throttle_reasons};
use crate::model::ClockLock;
use crate::support::Error;

/// The reason that NVML gives for clocks that somebody has set.
const CLOCKS_SETTING: u64 = 0x2;

/// The clocks to hold during tests, in MHz. Parses from `SM` or `SM,MEMORY`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clocks {
    /// The SM clock.
    pub sm_mhz: u32,
    /// The memory clock, if it is to be held too.
    pub memory_mhz: Option<u32>,
}

impl Clocks {
    /// Holds the SM clock alone.
    pub fn sm(sm_mhz: u32) -> Self {
        Self { sm_mhz, memory_mhz: None }
    }

    /// Holds the memory clock too.
    #[must_use]
    pub fn memory(self, memory_mhz: u32) -> Self {
        Self { memory_mhz: Some(memory_mhz), ..self }
    }
}

impl FromStr for Clocks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split(',').map(|part| part.trim().parse().ok().filter(|mhz| *mhz > 0));
        match parts.collect::<Vec<_>>()[..] {
            [Some(sm)] => Ok(Self::sm(sm)),
            [Some(sm), Some(memory)] => Ok(Self::sm(sm).memory(memory)),
            _ => Err(Error::Usage(format!(
                "{text:?} names no clocks; write SM or SM,MEMORY in MHz, such as 1410"
            ))),
        }
    }
}

impl fmt::Display for Clocks {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.sm_mhz)?;
        self.memory_mhz.map_or(Ok(()), |memory| write!(formatter, ",{memory}"))
    }
}

/// What has been, or is about to be, changed on a card: all that it takes to undo it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Changes {
    pub(super) target: Clocks,
    sm_locked: bool,
    memory_locked: bool,
    application_clocks_set: bool,
    /// The memory and graphics application clocks as an administrator had set them.
    earlier_application_clocks: Option<(u32, u32)>,
    /// A holder asked that none of it be undone.
    #[serde(default)]
    pub(super) keep: bool,
}

/// The SM clock, if somebody seems to have locked it. No call reads a lock back.
pub(super) fn pinned_at(device: &Device) -> Option<u32> {
    let mhz = device.clock_info(Clock::SM).ok()?;
    // A card may rest at its application clock, and then says that its clocks are set. That is no
    // lock: application clocks can be read back, and are restored.
    let application_mhz = device.applications_clock(Clock::Graphics).ok();
    let graphics_mhz = device.clock_info(Clock::Graphics).unwrap_or(mhz);
    if application_mhz == Some(graphics_mhz) {
        return None;
    }
    let is_set = throttle_reasons(device).is_some_and(|reasons| reasons & CLOCKS_SETTING != 0)
        && changed_application_clocks(device).is_none();
    let is_idle = device.utilization_rates().is_ok_and(|rates| rates.gpu == 0)
        && process_count(device) == Some(0);
    let stays_high = device.max_clock_info(Clock::Graphics).is_ok_and(|highest| {
        // Driver 590 no longer tells the application clock, which on many cards is the highest.
        let may_be_application_clock = application_mhz.is_none() && graphics_mhz >= highest;
        // Otherwise an idle card falls to a fifth of its highest clock or less.
        graphics_mhz > highest / 3 && !may_be_application_clock
    });
    (is_set || (is_idle && stays_high)).then_some(mhz)
}

/// The memory and graphics application clocks, unless they are the default ones.
fn changed_application_clocks(device: &Device) -> Option<(u32, u32)> {
    let kinds = [Clock::Memory, Clock::Graphics];
    let [memory, graphics] = kinds.map(|kind| device.applications_clock(kind).ok());
    let defaults = kinds.map(|kind| device.default_applications_clock(kind).ok());
    memory.zip(graphics).filter(|_| [memory, graphics] != defaults)
}

fn is_unsupported(error: &NvmlError) -> bool {
    matches!(error, NvmlError::NotSupported | NvmlError::UnexpectedVariant(26))
        || is_missing_function(error)
}

impl Changes {
    pub(super) fn none_yet(device: &Device, target: Clocks) -> Self {
        Self {
            target,
            sm_locked: false,
            memory_locked: false,
            application_clocks_set: false,
            earlier_application_clocks: changed_application_clocks(device),
            keep: false,
        }
    }

    /// Sets the clocks. `note` saves each change first, so that it can be undone after a kill.
    /// Also returns why the memory clock is not held, if only that failed.
    pub(super) fn apply(
        &mut self,
        device: &mut Device,
        note: &impl Fn(&Self),
    ) -> Result<(ClockLock, Option<NvmlError>), NvmlError> {
        let Clocks { sm_mhz, memory_mhz } = self.target;
        let range =
            GpuLockedClocksSetting::Numeric { min_clock_mhz: sm_mhz, max_clock_mhz: sm_mhz };
        match self.change(|all| &mut all.sm_locked, note, || device.set_gpu_locked_clocks(range)) {
            Err(error) if is_unsupported(&error) => {
                return self
                    .set_application_clocks(device, note)
                    .map(|()| (ClockLock::ApplicationClocks, None));
            }
            locked => locked?,
        }
        let memory = memory_mhz.map_or(Ok(()), |mhz| {
            let call = || device.set_mem_locked_clocks(mhz, mhz);
            match self.change(|all| &mut all.memory_locked, note, call) {
                // Hopper locks the SM clock only.
                Err(error) if is_unsupported(&error) => self.set_application_clocks(device, note),
                locked => locked,
            }
        });
        Ok((ClockLock::LockedClocks, memory.err()))
    }

    fn set_application_clocks(
        &mut self,
        device: &mut Device,
        note: &impl Fn(&Self),
    ) -> Result<(), NvmlError> {
        let Clocks { sm_mhz, memory_mhz } = self.target;
        let memory_mhz = memory_mhz.map_or_else(|| device.applications_clock(Clock::Memory), Ok)?;
        let call = || device.set_applications_clocks(memory_mhz, sm_mhz);
        self.change(|all| &mut all.application_clocks_set, note, call)
    }

    fn change(
        &mut self,
        flag: fn(&mut Self) -> &mut bool,
        note: &impl Fn(&Self),
        call: impl FnOnce() -> Result<(), NvmlError>,
    ) -> Result<(), NvmlError> {
        let before = std::mem::replace(flag(self), true);
        note(self);
        call().inspect_err(|_| {
            *flag(self) = before;
            note(self);
        })
    }

    pub(super) fn any(&self) -> bool {
        self.sm_locked || self.memory_locked || self.application_clocks_set
    }

    /// Tries every reset, even after one has failed.
    pub(super) fn undo(&self, device: &mut Device) -> Result<(), NvmlError> {
        let outcomes = [
            self.sm_locked.then(|| device.reset_gpu_locked_clocks()),
            self.memory_locked.then(|| device.reset_mem_locked_clocks()),
            self.application_clocks_set.then(|| match self.earlier_application_clocks {
                Some((memory, graphics)) => device.set_applications_clocks(memory, graphics),
                None => device.reset_applications_clocks(),
            }),
        ];
        outcomes
            .into_iter()
            .flatten()
            .filter(|it| !it.as_ref().is_err_and(is_unsupported))
            .collect()
    }
}
