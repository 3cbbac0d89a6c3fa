//! Fields that a line holds beside their record, and not within it.
//!
//! The first release drops a line whose result or session has a field that it does not know, but
//! ignores a new key of the line itself.

use serde::{Deserialize, Deserializer};

use super::{Finish, GpuScope, SessionEntry};
use crate::model::{FieldType, Tolerant};

pub(crate) trait Beside {
    /// Moves the fields out of the record, to write the line.
    fn set_apart(&mut self);

    /// Moves them back.
    fn rejoin(&mut self);
}

impl Beside for SessionEntry {
    fn set_apart(&mut self) {
        self.host_properties = self.properties.host_properties.take();
    }

    fn rejoin(&mut self) {
        let own = &mut self.properties.host_properties;
        *own = own.take().or(self.host_properties.take());
    }
}

impl Beside for Finish {
    fn set_apart(&mut self) {
        self.host_usage = self.result.host_usage.take();
        self.omissions = std::mem::take(&mut self.result.omissions);
        for gpu in &mut self.result.gpu_usage {
            let scope = GpuScope { shared: gpu.shared.take(), timed_part: gpu.timed_part.take() };
            self.gpu_scopes.push(scope);
        }
        if self.gpu_scopes.iter().all(|scope| *scope == GpuScope::default()) {
            self.gpu_scopes.clear();
        }
    }

    fn rejoin(&mut self) {
        self.result.host_usage = self.result.host_usage.take().or(self.host_usage.take());
        self.result.omissions.append(&mut self.omissions);
        for (gpu, scope) in self.result.gpu_usage.iter_mut().zip(self.gpu_scopes.drain(..)) {
            gpu.shared = scope.shared;
            gpu.timed_part = scope.timed_part;
        }
    }
}

pub(super) fn rejoined<'de, D, T>(deserializer: D) -> Result<Box<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Beside + Deserialize<'de>,
{
    let mut line = Box::<T>::deserialize(deserializer)?;
    line.rejoin();
    Ok(line)
}

/// Reads a record to which a later release may have added fields.
pub(super) fn boxed<'de, D, T>(deserializer: D) -> Result<Option<Box<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: FieldType,
{
    Ok(Option::deserialize(deserializer)?.map(|Tolerant(record)| Box::new(record)))
}
