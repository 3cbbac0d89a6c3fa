//! The table, the key of a series, and the history's store.

mod context;
pub(crate) mod decisions;
#[cfg(feature = "analysis")]
pub(crate) mod files;
mod groups;
mod labels;
mod measure;
pub(crate) mod repeats;
mod same_rows;
mod series;
mod series_key;
#[cfg(feature = "analysis")]
pub(crate) mod store;
mod subjects;
mod table;
mod trend;

pub(crate) use self::context::{Context, Round, Unstored, setup_name};
pub use self::labels::Labels;
pub(crate) use self::measure::{Exact, Measure, OfSamples, SetBy, Threshold};
pub(crate) use self::series::{Dataset, Series, TestSeries};
pub(crate) use self::series_key::Purpose;
pub(crate) use self::subjects::{
    Ending, Subject, Subjects, Text, VALID, labelled, likely_number_of,
};
pub(crate) use self::table::{Detail, DetailKind, ENTRY_BYTES, ROW_BYTES, Row, Table, ranks};
pub(crate) use self::trend::Trend;
