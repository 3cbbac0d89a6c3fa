//! Pages and charts.

pub(crate) mod charts;
pub(crate) mod report;
