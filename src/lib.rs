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
//! [`Session`] records, [`mod@bench`] times quick functions, [`RunDirectory`] reads and repairs,
//! and [`rabbit`] writes single files.
//! With the feature `read`, `load` and `validate` read any RABBIT file, and with `compare` a `Gate`
//! judges results. With `analysis`, `history` finds changes over many runs, `post` turns logs and
//! traces into results, and `report` shows them. All three are on by default.
//! The library installs no signal handler, and prints nothing unless you use [`bench::Harness`].

// What only a larger set of features uses is checked in the default build.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

/// Compiles the page's Rust as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/guide/record-from-rust.md")]
struct Guide;

pub mod bench;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "compare")]
mod dataset;
mod formats;
#[cfg(feature = "read")]
mod ingest;
mod journal;
#[cfg(feature = "compare")]
mod judge;
#[cfg(feature = "cli")]
mod measure;
mod model;
#[cfg(feature = "analysis")]
pub mod post;
#[cfg(feature = "analysis")]
mod render;
mod run_dir;
mod secrets;
mod sensors;
mod session;
mod support;

pub use formats::rabbit;
pub use model::{
    Better, ClockLock, Contents, EnergyMethod, Fields, GpuProperties, GpuSample, GpuUsage,
    HostProperties, HostUsage, Incomplete, Map, Metric, Number, Outcome, PerfResult, RecordedTest,
    Run, SessionProperties, Side, Stat, State, Timestamp, Value,
};
pub use run_dir::{LogWriter, RepairReport, RunDirectory};
pub use sensors::gpu::{Clocks, Gpus};
pub use session::{Session, SessionBuilder, Test};
pub use support::{Error, FieldError, Result};

#[cfg(feature = "analysis")]
pub use {formats::otf2, judge::history, render::report::report};
#[cfg(feature = "read")]
pub use {
    ingest::schema::{schema, schema_names},
    ingest::validate::{CheckedFile, Validation, validate},
    ingest::{Conversion, convert, for_each_observation, for_each_result, load},
    model::Observation,
    support::{Finding, Severity},
};
#[cfg(feature = "compare")]
pub use {
    judge::compare,
    judge::explain::{PartChange, Reason},
    model::{Part, PartId, PartKind, Profile},
};
