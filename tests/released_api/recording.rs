//! Errors, sessions, tests and run directories.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use perfscribe::rabbit::Layout;
use perfscribe::{
    Clocks, Contents, Error, GpuSample, Gpus, LogWriter, Metric, Outcome, PerfResult, RecordedTest,
    RepairReport, Result, Run, RunDirectory, Session, SessionBuilder, SessionProperties, Test,
    Value,
};

implements! { Error: Send + Sync + std::error::Error }
const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;

const _: fn(u32) -> Clocks = Clocks::sm;
const _: fn(Clocks, u32) -> Clocks = Clocks::memory;

const _: fn(Vec<String>) -> Gpus = Gpus::List;
const _: [Gpus; 3] = [Gpus::Visible, Gpus::All, Gpus::None];

implements! { Session: Send + Sync }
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

const _: fn(SessionBuilder, Layout) -> SessionBuilder = SessionBuilder::layout;
const _: fn(SessionBuilder, Gpus) -> SessionBuilder = SessionBuilder::gpus;
const _: fn(SessionBuilder, Duration) -> SessionBuilder = SessionBuilder::interval;
const _: fn(SessionBuilder, Clocks) -> SessionBuilder = SessionBuilder::lock_clocks;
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

implements! { Test: Send + Sync }
implements! { LogWriter: Write }
const _: fn(&mut Test) -> Result<()> = Test::restart;
const _: fn(&mut Test, Metric) -> &mut Test = Test::metric;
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

fields! { Contents => runs: Vec<Run> }

fields! { RecordedTest => result: PerfResult }

fn recorded_test_for_each_gpu_sample(
    it: &RecordedTest,
    visit: impl FnMut(&GpuSample),
) -> Result<()> {
    RecordedTest::for_each_gpu_sample(it, visit)
}

fields! {
    Run => run_id: String, sessions: Vec<SessionProperties>, results: Vec<RecordedTest>
}

const _: fn(&RunDirectory) -> Result<Contents> = RunDirectory::load;
const _: fn(&RunDirectory) -> Result<RepairReport> = RunDirectory::repair;

fn run_directory_open(path: impl AsRef<Path>) -> Result<RunDirectory> {
    RunDirectory::open(path)
}

fn run_directory_merge(sources: &[RunDirectory], target: impl AsRef<Path>) -> Result<RepairReport> {
    RunDirectory::merge(sources, target)
}
