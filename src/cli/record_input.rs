//! Records the sessions and results of a JSON Lines stream, adding nothing of this machine.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::options::Labels;
use crate::formats::json::{JsonLines, RecordLine};
use crate::formats::rabbit::GpuRef;
use crate::journal::SampleBatch;
use crate::model::{GpuSample, SessionProperties};
use crate::session::{Recorder, Started};
use crate::support::{BUFFER_BYTES, Error, IoContext, Result};

/// How many samples go to the views at once. Lines and logs count by the weights below.
const MOST_UNPUBLISHED: usize = 2048;
const SAMPLES_PER_JOURNAL_LINE: usize = 512;
const WEIGHT_OF_A_LINE: usize = 2;
const WEIGHT_OF_A_LOG: usize = 512;

pub(crate) struct InputRecorder<'a> {
    recorder: &'a Recorder,
    labels: &'a Labels,
    /// The views are emptied only once there is a good result to put in them.
    overwrite_pending: bool,
    latest_session: SessionProperties,
    unpublished: usize,
    pub(crate) counts: Counts,
}

/// What has been read so far.
#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) sessions: u64,
    pub(crate) results: u64,
    pub(crate) samples: u64,
    pub(crate) rejected: u64,
    pub(crate) extra_keys: HashSet<String>,
}

impl<'a> InputRecorder<'a> {
    pub(super) fn new(recorder: &'a Recorder, labels: &'a Labels, overwrite: bool) -> Self {
        let (latest_session, counts) = Default::default();
        Self {
            recorder,
            labels,
            overwrite_pending: overwrite,
            latest_session,
            unpublished: 0,
            counts,
        }
    }

    /// Reads to the end, and calls `reject` with the number and the error of each bad line.
    pub(crate) fn read(
        &mut self,
        input: File,
        name: &Path,
        reject: impl FnMut(u64, &str),
    ) -> Result<()> {
        let (recorder, (publisher, batches)) = (self.recorder, sync_channel(0));
        // One batch goes to the views while the next is read.
        thread::scope(|scope| {
            let publish = move || batches.iter().for_each(|()| recorder.publish());
            let thread = thread::Builder::new().name("perfscribe-views".to_owned());
            thread.spawn_scoped(scope, publish).cannot("start a thread to record", name)?;
            let read = self.read_lines(input, name, &publisher, reject);
            let _ = publisher.send(());
            drop(publisher);
            recorder.sync();
            read
        })
    }

    fn read_lines(
        &mut self,
        input: File,
        name: &Path,
        publisher: &SyncSender<()>,
        mut reject: impl FnMut(u64, &str),
    ) -> Result<()> {
        let source = PublishWhenIdle { input, recorder: self.recorder };
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut lines = JsonLines::new(BufReader::with_capacity(BUFFER_BYTES, decoded));
        loop {
            let (recorder, test) = (self.recorder, self.recorder.number());
            let tests = &[test.id];
            let mut journal = |samples: &[GpuSample]| {
                let mut chunks = samples.chunks(SAMPLES_PER_JOURNAL_LINE);
                chunks.try_for_each(|samples| {
                    recorder.samples(&SampleBatch { tests, thinned: &[], samples })
                })
            };
            let mut line = RecordLine::new(&mut journal);
            let Some(parsed) = lines.next_record(&mut line).cannot("read", name)? else {
                return Ok(());
            };
            let checked = line.check(parsed, recorder.layout());
            match checked.and_then(|()| self.record_line(test, line)) {
                Ok(()) if self.unpublished > MOST_UNPUBLISHED => {
                    self.unpublished = 0;
                    let _ = publisher.send(());
                }
                Ok(()) => {}
                Err(Error::Field(fault)) => {
                    self.counts.rejected += 1;
                    reject(lines.number(), &fault.to_string());
                }
                Err(error) => {
                    let (name, number) = (name.display(), lines.number());
                    let extent =
                        format!("{name} is recorded up to, but not including, line {number}");
                    return Err(Error::Usage(format!("{error}. {extent}")));
                }
            }
        }
    }

    fn record_line(&mut self, test: Started, mut line: RecordLine) -> Result<()> {
        if let Some(mut session) = line.session.take() {
            self.labels.apply(&mut session);
            self.recorder.session(session.clone(), Vec::new())?;
            self.latest_session = session;
            self.counts.sessions += 1;
        }
        self.unpublished += WEIGHT_OF_A_LINE;
        self.record_result(test, line)
    }

    fn record_result(&mut self, test: Started, mut line: RecordLine) -> Result<()> {
        let Some(mut result) = line.result.take() else { return Ok(()) };
        let in_memory = line.save_samples()?;
        if std::mem::take(&mut self.overwrite_pending) {
            self.recorder.overwrite()?;
        }
        result.inherit_machine(&self.latest_session);
        if result.gpu_usage.is_empty() {
            let uuid = line.gpu_uuid.clone().filter(|_| line.meters.len() == 1);
            result.gpu_usage =
                line.meters.iter().map(|(id, meter)| meter.usage(*id, uuid.clone())).collect();
        }
        self.counts.extra_keys.extend(result.extra.keys().cloned());
        let log_weight = if result.log_file.is_some() { WEIGHT_OF_A_LOG } else { 0 };
        self.unpublished += line.sample_count + log_weight;
        let gpus = vec![GpuRef { uuid: line.gpu_uuid, index: None }];
        self.recorder.finish(test, result, gpus, in_memory)?;
        self.counts.results += 1;
        self.counts.samples += line.sample_count as u64;
        Ok(())
    }
}

/// Batches results while more input is ready, and updates the views before a read would block.
struct PublishWhenIdle<'a> {
    input: File,
    recorder: &'a Recorder,
}

impl Read for PublishWhenIdle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut readable = [PollFd::new(&self.input, PollFlags::IN)];
        if poll(&mut readable, Some(&Timespec::default())) != Ok(1) {
            self.recorder.publish();
        }
        self.input.read(buffer)
    }
}
