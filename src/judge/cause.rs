//! One thing besides the code that changed.

/// A fact of the machine or its software that differs between two runs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    pub(crate) kind: CauseKind,
    /// Such as `driver` or `torch`.
    pub(crate) name: String,
    pub(crate) from: String,
    pub(crate) to: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CauseKind {
    /// The GPU's driver and its CUDA.
    Driver,
    /// Which machine it was.
    Hardware,
    /// How the host was set up.
    HostSetting,
    /// A package, a container image or a variable.
    Software,
}

impl Cause {
    pub(crate) fn code(&self) -> &'static str {
        match self.kind {
            CauseKind::Driver => "driver_changed",
            CauseKind::Hardware => "hardware_changed",
            CauseKind::HostSetting => "host_setting_changed",
            CauseKind::Software => "software_changed",
        }
    }

    /// Such as "torch changed from 2.12 to 2.13 at this run".
    pub(crate) fn clause(&self) -> String {
        let Self { kind, name, from, to } = self;
        match kind {
            CauseKind::Software => format!("{name} changed from {from} to {to} at this run"),
            CauseKind::HostSetting => format!("the {name} changed from {from} to {to} at this run"),
            CauseKind::Driver | CauseKind::Hardware => {
                format!("the {name} changed from {from} to {to}")
            }
        }
    }
}
