//! What every source produces and every output shows. Data only.

#[macro_use]
mod declare;
#[cfg(feature = "compare")]
mod derived;
mod direction;
#[cfg(feature = "compare")]
mod expression;
mod fields;
mod gpu;
mod host;
mod incomplete;
mod json;
mod kind;
mod labels;
#[cfg(feature = "analysis")]
pub(crate) mod load;
mod metric;
#[cfg(feature = "read")]
mod observation;
pub(crate) mod parameters;
mod part_kind;
#[cfg(feature = "compare")]
mod part_metrics;
#[cfg(feature = "compare")]
mod profile;
mod result;
mod run;
mod session;
mod stats;
#[cfg(feature = "compare")]
mod tails;
mod test_name;
mod timestamp;
mod tolerant;
#[cfg(feature = "compare")]
mod unit;
mod usage;
mod value;

pub use crate::support::FieldError;
pub use fields::Fields;
pub(crate) use fields::{FieldType, Streamed, TextVisitor, can_be_column};
pub(crate) use gpu::device_subtype;
pub use gpu::{GpuProperties, GpuSample};
pub use host::{HostProperties, HostUsage};
pub use incomplete::Incomplete;
pub(crate) use kind::{Field, Kind};
pub(crate) use labels::RunLabels;
pub use metric::{Better, Metric};
#[cfg(feature = "read")]
pub use observation::Observation;
pub use part_kind::PartKind;
#[cfg(feature = "compare")]
pub use profile::{Part, PartId, Profile};
pub use result::{Outcome, PerfResult, Side, State};
pub use run::{Contents, RecordedTest, Run};
pub(crate) use run::{Found, Kept, Storage, VisitSample};
pub use session::SessionProperties;
pub use stats::Stat;
#[cfg(feature = "compare")]
pub(crate) use tails::TAIL_SUFFIX;
pub(crate) use test_name::TestName;
pub use timestamp::Timestamp;
pub(crate) use tolerant::{OPEN_ENUMS, Record, RecordVisitor, Tolerant};
pub(crate) use usage::UsageMeter;
pub use usage::{ClockLock, EnergyMethod, GpuUsage};
pub use value::{Map, Number, Value};
#[cfg(feature = "compare")]
pub(crate) use {derived::Derived, metric::Statistic, run::Deferred, unit::conversion_factor};
#[cfg(feature = "read")]
pub(crate) use {
    fields::{MAX_DEPTH, nearest},
    run::HarnessFile,
};
#[cfg(feature = "compare")]
pub(crate) use {
    part_metrics::PartFigure,
    profile::{StackFrame, is_standard_library, name_within},
};
