//! From a path to runs, and to the table. Every guess about what a run is stands in [`infer`].

mod convert;
pub(crate) mod find;
mod fingerprint;
mod gather;
mod harness_file;
mod runs;
mod samples;
pub(crate) mod schema;
mod spool;
mod tests_of_rows;
pub(crate) mod validate;

#[cfg(feature = "compare")]
mod ancestry;
#[cfg(feature = "compare")]
mod deriver;
#[cfg(feature = "compare")]
pub(crate) mod infer;
#[cfg(feature = "compare")]
mod paths;
#[cfg(feature = "compare")]
mod rows_of_runs;
#[cfg(feature = "compare")]
mod sample_lists;
#[cfg(feature = "compare")]
mod source;
#[cfg(feature = "compare")]
mod table_of_runs;
#[cfg(feature = "compare")]
mod tables;

#[cfg(feature = "analysis")]
mod asv;
#[cfg(feature = "analysis")]
mod github_benchmark;
#[cfg(feature = "analysis")]
mod into_store;
#[cfg(feature = "analysis")]
mod table_kind;
#[cfg(feature = "analysis")]
mod table_to_runs;

#[cfg(feature = "cli")]
pub(crate) use self::convert::convert_in_place;
pub use self::convert::{Conversion, convert};
pub(crate) use self::harness_file::harness_file;
pub use self::runs::{for_each_observation, for_each_result, load};
pub(crate) use self::runs::{load_with, sort_by_time};
#[cfg(feature = "compare")]
pub(crate) use self::{
    ancestry::{CommitNames, commits_between, names_of_commits},
    deriver::Deriver,
    paths::given_paths,
    rows_of_runs::Keep,
    sample_lists::SampleLists,
    source::{Source, SourceKind},
    table_of_runs::add_run,
    tables::{Reading, Tables},
};
#[cfg(feature = "analysis")]
pub(crate) use self::{
    table_kind::TableKind,
    table_to_runs::{import_table, results_of_rows},
};
