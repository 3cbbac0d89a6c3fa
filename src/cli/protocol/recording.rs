//! The requests that record a session and its tests.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::follow::{Follower, Log, Source};
use super::relay::Relay;
use super::request::{Request, reply};
use crate::cli::project;
use crate::model::{FieldType, Fields, Incomplete, Map, Metric, Outcome, PerfResult, Value};
use crate::post;
use crate::run_dir::{LogWriter, Stream};
use crate::secrets;
use crate::sensors::host::Python;
use crate::session::{Block, Session, SessionBuilder, Test};
use crate::support::{Error, IoContext, Result};

const STREAMS: [(Stream, &str); 2] = [(Stream::Stdout, "stdout"), (Stream::Stderr, "stderr")];

pub(super) struct Recording {
    builder: SessionBuilder,
    /// The fields that every result starts with.
    defaults: PerfResult,
    session: Option<Session>,
    /// Whether the client has said that it ends the session itself.
    will_close: bool,
    tests: IndexMap<u64, Test>,
    /// Each with the number of its test.
    blocks: HashMap<u64, (u64, Block)>,
    sources: Vec<(Stream, Box<dyn Source>)>,
    pub(super) warnings: Vec<String>,
}

impl Recording {
    pub(super) fn new(builder: SessionBuilder, defaults: PerfResult) -> Self {
        let (tests, blocks, sources, warnings) = Default::default();
        Self {
            builder,
            defaults,
            session: None,
            will_close: false,
            tests,
            blocks,
            sources,
            warnings,
        }
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.extend(self.session.iter().flat_map(Session::take_warnings));
        std::mem::take(&mut self.warnings)
    }

    pub(super) fn answer(&mut self, op: &str, request: &mut Request) -> Result<Map> {
        match op {
            "open" => return self.open(request),
            "capture" => self.capture(request)?,
            "start" => self.start(request)?,
            "update" => update(self.test(request)?, request)?,
            "secrets" => learn_secrets(request)?,
            "flush" => self.flush(),
            "pause" => self.pause(),
            "resume" => {
                let id = request.take("test")?;
                self.follow(id)?;
            }
            "begin_timing" => self.test(request)?.begin_timing(),
            "end_timing" => self.test(request)?.end_timing(),
            "begin_block" => self.begin_block(request)?,
            "end_block" => return reply([("energy__J", self.end_block(request)?.into())]),
            "post" => self.post(request)?,
            "attach" => {
                let file: PathBuf = request.take("path")?;
                self.test(request)?.attach(file)?;
            }
            "finish" => return self.finish(request),
            "has_bounds" => {
                let config = request.take::<Option<PathBuf>>("config")?;
                return reply([("has_bounds", project::has_bounds(config.as_deref())?.into())]);
            }
            "close" => {
                if request.take::<Option<bool>>("interrupted")? == Some(true) {
                    self.mark_incomplete(Incomplete::Interrupted);
                }
                self.close(Outcome::Interrupted, "the session was closed during the test")?
            }
            _ => {
                return Err(Error::Usage(format!(
                    "there is no request {op:?}; docs/reference/protocol.md lists them"
                )));
            }
        }
        reply([])
    }

    fn open(&mut self, request: &mut Request) -> Result<Map> {
        let is_worker = request.take::<Option<bool>>("worker")? == Some(true);
        self.will_close = request.take::<Option<bool>>("will_close")? == Some(true);
        let python = request.take::<Option<Map>>("python")?.map(stated_python).transpose()?;
        let builder = self.builder.clone().worker(is_worker).workload(|it| it.python = python);
        let session = match &mut self.session {
            Some(session) => session,
            closed => closed.insert(builder.open()?),
        };
        reply([
            ("run_id", session.run_id().into()),
            ("gpus", session.default_uuids().into()),
            ("journal_only", session.is_journal_only().into()),
        ])
    }

    fn capture(&mut self, request: &mut Request) -> Result<()> {
        self.sources.clear();
        let mut relay_to = Request(request.take::<Option<Map>>("relay_to")?.unwrap_or_default());
        for (stream, key) in STREAMS {
            let Some(path) = request.take::<Option<PathBuf>>(key)? else { continue };
            let source: Box<dyn Source> = match relay_to.take::<Option<u32>>(key)? {
                Some(onward) => {
                    Box::new(Relay::start(&path, onward.cast_signed()).cannot("relay", &path)?)
                }
                None => Box::new(File::open(&path).and_then(Follower::of).cannot("read", &path)?),
            };
            self.sources.push((stream, source));
        }
        Ok(())
    }

    fn start(&mut self, request: &mut Request) -> Result<()> {
        let closed = || Error::Usage("no session is open; send `open` first".to_owned());
        let session = self.session.as_ref().ok_or_else(closed)?;
        let (id, mut result) = (request.take("test")?, self.defaults.clone());
        if self.tests.contains_key(&id) {
            return Err(Error::Usage(format!(
                "test {id} is running already; give each a number of its own"
            )));
        }
        for (key, value) in request.take::<Map>("result")? {
            result.set(&key, value)?;
        }
        let test = match request.take::<Option<String>>("gpus")? {
            Some(gpus) => session.start_on(result, &gpus.parse()?)?,
            None => session.start(result)?,
        };
        self.tests.insert(id, test);
        self.follow(id)
    }

    fn follow(&self, id: u64) -> Result<()> {
        let test = self.tests.get(&id).ok_or_else(|| not_running(id))?;
        for (stream, source) in &self.sources {
            source.log_to(Some(Log::new(test.log_opener(*stream))));
        }
        Ok(())
    }

    fn flush(&mut self) {
        let errors = self.sources.iter().filter_map(|(_, source)| source.flush().err());
        self.warnings.extend(errors.map(|error| format!("{error}. The log is cut short")));
    }

    fn pause(&mut self) {
        self.flush();
        self.sources.iter().for_each(|(_, source)| source.log_to(None));
    }

    fn test(&mut self, request: &mut Request) -> Result<&mut Test> {
        let id = request.take("test")?;
        self.tests.get_mut(&id).ok_or_else(|| not_running(id))
    }

    fn begin_block(&mut self, request: &mut Request) -> Result<()> {
        let (id, name) = (request.take("test")?, request.take::<Option<String>>("name")?);
        let test = self.tests.get_mut(&id).ok_or_else(|| not_running(id))?;
        self.blocks.insert(request.take("block")?, (id, test.begin_block(name.as_deref())));
        Ok(())
    }

    fn end_block(&mut self, request: &mut Request) -> Result<Option<f64>> {
        let block = self.blocks.remove(&request.take("block")?);
        let has_failed = request.take::<Option<bool>>("failed")? == Some(true);
        let end = |(id, block)| self.tests.get_mut::<u64>(&id)?.end_block(block).1;
        Ok(block.filter(|_| !has_failed).and_then(end))
    }

    fn post(&mut self, request: &mut Request) -> Result<()> {
        let wanted: post::Request = request.take::<String>("input")?.parse()?;
        let test = self.test(request)?;
        let processed = wanted.job(test)()?;
        processed.attach(test);
        self.warnings.extend(processed.warnings);
        Ok(())
    }

    fn finish(&mut self, request: &mut Request) -> Result<Map> {
        let id = request.take("test")?;
        let outcome = request.take::<Option<Outcome>>("outcome")?.unwrap_or(Outcome::Passed);
        let reason = request.take::<Option<String>>("reason")?.unwrap_or_default();
        let mut test = self.tests.shift_remove(&id).ok_or_else(|| not_running(id))?;
        self.pause();
        // The result is recorded even if a field is invalid.
        self.warnings.extend(update(&mut test, request).err().map(|error| error.to_string()));
        for (key, value) in
            request.take::<Option<Map>>("defaults").ok().flatten().unwrap_or_default()
        {
            if test.result().field(&key).is_none_or(|known| known.is_null()) {
                self.warnings.extend(test.set(&key, value).err().map(|error| error.to_string()));
            }
        }
        let result = test.finish_as(outcome, reason)?;
        reply([("state", result.state.to_value()), ("reason", result.reason.into())])
    }

    fn mark_incomplete(&self, why: Incomplete) {
        if let Some(session) = &self.session {
            session.mark_incomplete(why);
        }
    }

    /// Ends a session that its client has left open.
    pub(super) fn abandon(&mut self, was_signalled: bool) -> Result<()> {
        if was_signalled || self.will_close {
            self.mark_incomplete(Incomplete::Interrupted);
        } else {
            self.mark_incomplete(Incomplete::Unclosed);
        }
        if was_signalled {
            self.close(Outcome::Interrupted, "the recorder was told to stop")
        } else {
            self.close(Outcome::Crashed, "the process died during the test")
        }
    }

    /// Ends the tests that are still running, and the session.
    fn close(&mut self, outcome: Outcome, reason: &str) -> Result<()> {
        self.pause();
        self.blocks.clear();
        let mut ended = Ok(());
        for (_, test) in self.tests.drain(..) {
            self.warnings
                .push(format!("{}: {reason}; recorded as failed", test.result().perf_case_name));
            ended = ended.and(test.finish_as(outcome, reason).map(drop));
        }
        self.warnings
            .extend(self.session.take().map(Session::close).transpose()?.into_iter().flatten());
        ended
    }
}

fn stated_python(fields: Map) -> Result<Python> {
    let mut fields = Request(fields);
    Ok(Python { version: fields.take("version")?, path: fields.take("path")? })
}

/// Takes note of the secrets among what the client has and will not send as part of a result.
fn learn_secrets(request: &mut Request) -> Result<()> {
    let secrets = secrets::known();
    let variables = request.take::<Option<Map>>("variables")?.unwrap_or_default();
    let texts = variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    secrets.learn_from_variables(texts);
    secrets.learn_from_arguments(&request.take::<Vec<String>>("arguments")?);
    secrets.mask_record(&mut request.take::<Value>("values")?);
    Ok(())
}

fn not_running(id: u64) -> Error {
    Error::Usage(format!("test {id} is not running"))
}

/// Applies every valid metric, output and field of a request, and returns the first error.
fn update(test: &mut Test, request: &mut Request) -> Result<()> {
    let mut outcomes = Vec::new();
    for metric in request.take::<Vec<Value>>("metrics")? {
        let metric = Metric::from_value(metric).map_err(Error::from);
        outcomes.push(metric.map(|metric| _ = test.metric(metric)));
    }
    for (stream, key) in STREAMS {
        if let Some(text) = request.take::<Option<String>>(key)? {
            let opener = test.log_opener(stream);
            let write = |mut log: LogWriter| opener.describe(log.write_all(text.as_bytes()));
            outcomes.push(opener.open().and_then(write));
        }
    }
    for (key, value) in request.take::<Option<Map>>("fields")?.unwrap_or_default() {
        outcomes.push(test.set(&key, value).map(drop));
    }
    outcomes.into_iter().collect()
}
