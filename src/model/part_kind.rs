//! The kinds of a profile's parts, with which the names of their metrics begin.

use serde::Serialize;

use super::Metric;

/// Begins the name of the metric that counts a part's calls.
pub(super) const CALLS_PREFIX: &str = "calls:";

/// What a part is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PartKind {
    /// Code that a GPU ran.
    Kernel,
    /// Memory that a GPU copied or set.
    Copy,
    /// Time in which a GPU ran nothing. Its name is what the host was doing.
    Idle,
    /// An operator of a framework, on the host.
    Operator,
    /// A function on the host.
    Function,
    /// A range that the program marked.
    Region,
    /// A step, or one of a team's own timers.
    Phase,
}

impl PartKind {
    pub(crate) const ALL: [Self; 7] = [
        Self::Kernel,
        Self::Copy,
        Self::Idle,
        Self::Operator,
        Self::Function,
        Self::Region,
        Self::Phase,
    ];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        ["kernel", "copy", "idle", "operator", "function", "region", "phase"][self as usize]
    }

    /// Splits a metric's name such as `kernel:gemm`.
    pub(super) fn split(metric: &str) -> Option<(Self, &str)> {
        let (word, name) = metric.split_once(':')?;
        Some((Self::ALL.into_iter().find(|kind| kind.as_str() == word)?, name))
    }

    pub(crate) fn is_on_gpu(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Idle)
    }
}

impl Metric {
    /// Whether it is a part of a profile, or the calls of one. A team's own timer is not.
    pub(crate) fn is_of_profile(&self) -> bool {
        let name = self.name.strip_prefix(CALLS_PREFIX).unwrap_or(&self.name);
        self.part_of.is_some() && PartKind::split(name).is_some()
    }
}
