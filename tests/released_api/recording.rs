//! Errors, sessions, tests and run directories.

use std::fmt::{Debug, Display};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::str::FromStr;
use std::time::Duration;

use perfscribe::rabbit::Layout;
use perfscribe::{
    Clocks, Contents, Error, FieldError, GpuProperties, GpuSample, GpuUsage, Gpus, LogWriter,
    Metric, Outcome, PerfResult, RecordedTest, RepairReport, Result, Run, RunDirectory, Session,
    SessionBuilder, SessionProperties, Test, Value,
};
use serde::{Deserialize, Serialize};

use crate::Auto;

const _: fn(Error) -> Option<(&'static str, PathBuf, std::io::Error)> = |it| match it {
    Error::Io { action, path, source, .. } => Some((action, path, source)),
    _ => None,
};
const _: fn(Error) -> Option<(PathBuf, String)> = |it| match it {
    Error::Unusable { path, reason, .. } => Some((path, reason)),
    _ => None,
};
const _: fn(FieldError) -> Error = Error::Field;
const _: fn(String) -> Error = Error::Usage;
implements! { Error: Send + Sync + Unpin + Debug + std::error::Error + Display + From<FieldError> }

const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(Result<u8, ()>) -> std::result::Result<u8, ()> = |result| result;

fields! { Clocks => sm_mhz: u32, memory_mhz: Option<u32> }
implements! {
    Clocks: Auto + Debug + Clone + Copy + PartialEq + Eq + Serialize + for<'de> Deserialize<'de> +
        FromStr<Err = Error> + Display
}
const _: fn(u32) -> Clocks = Clocks::sm;
const _: fn(Clocks, u32) -> Clocks = Clocks::memory;

const _: fn(Vec<String>) -> Gpus = Gpus::List;
const _: [Gpus; 3] = [Gpus::Visible, Gpus::All, Gpus::None];
implements! { Gpus: Auto + Debug + Clone + Default + PartialEq + Eq + FromStr<Err = Error> }

implements! { Session: Send + Sync + Unpin + Debug }
const _: fn(&Session) -> &str = Session::run_id;
const _: fn(&Session) -> bool = Session::is_journal_only;
const _: fn(&Session) -> &SessionProperties = Session::properties;
const _: fn(&Session) -> &[GpuProperties] = Session::gpus;
const _: fn(&Session) -> Vec<String> = Session::take_warnings;
const _: fn(Session) -> Result<Vec<String>> = Session::close;

fn session_open(dir: impl AsRef<Path>) -> Result<Session> {
    Session::open(dir)
}

fn session_builder(dir: impl AsRef<Path>) -> SessionBuilder {
    Session::builder(dir)
}

fn session_start(it: &Session, test: impl Into<PerfResult>) -> Result<Test> {
    Session::start(it, test)
}

fn session_start_on(it: &Session, test: impl Into<PerfResult>, gpus: &Gpus) -> Result<Test> {
    Session::start_on(it, test, gpus)
}

implements! { SessionBuilder: Auto + Debug + Clone }
const _: fn(SessionBuilder, Layout) -> SessionBuilder = SessionBuilder::layout;
const _: fn(SessionBuilder, Gpus) -> SessionBuilder = SessionBuilder::gpus;
const _: fn(SessionBuilder, Duration) -> SessionBuilder = SessionBuilder::interval;
const _: fn(SessionBuilder, Option<Duration>) -> SessionBuilder = SessionBuilder::thin_after;
const _: fn(SessionBuilder, Clocks) -> SessionBuilder = SessionBuilder::lock_clocks;
const _: fn(SessionBuilder, bool) -> SessionBuilder = SessionBuilder::journal_only;
const _: fn(SessionBuilder) -> Result<Session> = SessionBuilder::open;

fn session_builder_run_id(it: SessionBuilder, id: impl Into<String>) -> SessionBuilder {
    SessionBuilder::run_id(it, id)
}

fn session_builder_set(
    it: SessionBuilder,
    key: impl Into<String>,
    value: impl Into<Value>,
) -> SessionBuilder {
    SessionBuilder::set(it, key, value)
}

implements! { Test: Send + Sync + Unpin + Debug }
const _: fn(&mut Test) -> Result<()> = Test::restart;
const _: fn(&mut Test, Metric) -> &mut Test = Test::metric;
const _: fn(&Test) -> &PerfResult = Test::result;
const _: fn(&Test) -> Result<LogWriter> = Test::stdout;
const _: fn(&Test) -> Result<LogWriter> = Test::stderr;
const _: fn(Test) -> Result<PerfResult> = Test::finish;

fn test_measure<T>(it: &mut Test, name: &str, work: impl FnOnce() -> T) -> T {
    Test::measure(it, name, work)
}

fn test_set<'a>(it: &'a mut Test, key: &str, value: impl Into<Value>) -> Result<&'a mut Test> {
    Test::set(it, key, value)
}

fn test_fail(it: Test, reason: impl Into<String>) -> Result<PerfResult> {
    Test::fail(it, reason)
}

fn test_finish_as(it: Test, outcome: Outcome, reason: impl Into<String>) -> Result<PerfResult> {
    Test::finish_as(it, outcome, reason)
}

fields! { Contents => runs: Vec<Run>, warnings: Vec<String>, errors: Vec<String> }
implements! { Contents: Auto + Debug + Clone + Default + Serialize }

implements! { LogWriter: Auto + Debug + Write }
implements! { Stdio: From<LogWriter> }

fields! { RecordedTest => result: PerfResult, shared_gpu: bool }
implements! { RecordedTest: Auto + Debug + Clone + Serialize }
const _: fn(&RecordedTest) -> Result<String> = RecordedTest::raw_result;

fn recorded_test_for_each_gpu_sample(
    it: &RecordedTest,
    visit: impl FnMut(&GpuSample),
) -> Result<()> {
    RecordedTest::for_each_gpu_sample(it, visit)
}

fields! {
    RepairReport => crashed_tests: Vec<String>, changes: Vec<String>, warnings: Vec<String>,
        refusals: Vec<String>
}
implements! { RepairReport: Auto + Debug + Clone + Default }

fields! {
    Run => run_id: String, sessions: Vec<SessionProperties>, gpus: Vec<GpuProperties>,
        results: Vec<RecordedTest>, unassigned_gpu_usage: Vec<GpuUsage>
}
implements! { Run: Auto + Debug + Clone + Default + Serialize }

fn run_for_each_unassigned_gpu_sample(it: &Run, visit: impl FnMut(&GpuSample)) -> Result<()> {
    Run::for_each_unassigned_gpu_sample(it, visit)
}

implements! { RunDirectory: Auto + Debug + Clone + PartialEq + Eq }
const _: fn(&RunDirectory) -> &Path = RunDirectory::path;
const _: fn(&RunDirectory) -> Result<Contents> = RunDirectory::load;
const _: fn(&RunDirectory) -> Result<RepairReport> = RunDirectory::repair;

fn run_directory_open(path: impl AsRef<Path>) -> Result<RunDirectory> {
    RunDirectory::open(path)
}

fn run_directory_merge(sources: &[RunDirectory], target: impl AsRef<Path>) -> Result<RepairReport> {
    RunDirectory::merge(sources, target)
}
