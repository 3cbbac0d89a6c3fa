//! Records performance tests: each test's results, the machine's properties and NVML samples of
//! its GPUs, as a crash-safe journal and as the RABBIT files that TensorRT-LLM's pipelines read.
//!
//! ```
//! use perfscribe::{Metric, Session};
//!
//! # let dir = tempfile::tempdir()?;
//! let session = Session::open(&dir)?;
//! let mut test = session.start("bench.rs::sum[1k]")?;
//! let began = std::time::Instant::now();
//! std::hint::black_box((0..1000).sum::<u64>());
//! test.metric(Metric::new("latency", began.elapsed().as_secs_f64()).unit("s"));
//! test.finish()?;
//! for warning in session.close()? {
//!     eprintln!("warning: {warning}");
//! }
//! # assert!(dir.path().join("perf_script_test_results.csv").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Session`] records, [`RunDirectory`] reads and repairs, and [`rabbit`] writes single files.
//! With the feature `analysis`, which is on by default, `load` and `validate` read any RABBIT file,
//! `post` turns logs, traces and samples into results, `compare` judges them and `report` shows them.
//! The library prints nothing and installs no signal handler.

// Parts of the store serve the command alone; the default build still finds all dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

/// Compiles the page's Rust as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/getting-started.md")]
struct GettingStarted;

mod error;
mod files;
mod gpu;
mod host;
mod model;
mod reporter;
mod store;
mod sync;
mod words;

#[cfg(feature = "analysis")]
pub mod compare;
#[cfg(feature = "analysis")]
pub mod otf2;
#[cfg(feature = "analysis")]
pub mod post;
pub mod rabbit;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "analysis")]
mod exchange;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "analysis")]
mod finding;
#[cfg(feature = "analysis")]
mod load;
#[cfg(feature = "analysis")]
mod parallel;
#[cfg(feature = "analysis")]
mod plot;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "analysis")]
mod report;
#[cfg(feature = "analysis")]
mod saved;
#[cfg(feature = "analysis")]
mod schema;
#[cfg(feature = "cli")]
mod serve;
#[cfg(feature = "analysis")]
mod stats;
#[cfg(feature = "analysis")]
mod validate;

pub use error::{Error, Result};
pub use gpu::{Clocks, Gpus};
pub use model::{
    Better, ClockLock, EnergyMethod, FieldError, Fields, GpuProperties, GpuSample, GpuUsage, Map,
    Metric, Number, Outcome, PerfResult, SessionProperties, State, Timestamp, Value,
};
pub use reporter::{Session, SessionBuilder, Test};
pub use store::{Contents, LogWriter, RecordedTest, RepairReport, Run, RunDirectory};

#[cfg(feature = "analysis")]
pub use {
    finding::{Finding, Severity},
    load::{Conversion, convert, load},
    report::report,
    schema::{schema, schema_names},
    validate::{CheckedFile, Validation, validate},
};
