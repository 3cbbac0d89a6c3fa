//! What every source produces and every output shows. Data only.

#[macro_use]
mod declare;
mod fields;
mod gpu;
mod json;
mod kind;
mod metric;
mod result;
mod session;
mod timestamp;
mod usage;
mod value;

pub use crate::support::FieldError;
pub use fields::Fields;
pub(crate) use fields::{FieldType, MAX_DEPTH, nearest};
pub(crate) use gpu::device_subtype;
pub use gpu::{GpuProperties, GpuSample};
pub(crate) use kind::{Field, Kind};
pub use metric::{Better, Metric};
pub use result::{Outcome, PerfResult, State};
pub use session::SessionProperties;
pub use timestamp::Timestamp;
pub(crate) use usage::UsageMeter;
pub use usage::{ClockLock, EnergyMethod, GpuUsage};
pub use value::{Map, Number, Value};
