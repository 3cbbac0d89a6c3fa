//! Concludes the tests that a dead writer left open.
//!
//! The recovered results go in a journal of their own beside the dead one, which stays as its writer
//! left it. If that writer finishes a test after all, the real result overrides the recovered one.

use std::collections::HashSet;
use std::io::Write;

use super::RunDirectory;
use super::logs::{Stream, TestLog};
use crate::formats::rabbit::{GpuRef, SampleScope, Samples, raw_result};
use crate::journal::{
    self, Finish, Header, JournalIndex, Liveness, OpenTest, SampleSource, TestEntry,
};
use crate::model::{Outcome, UsageMeter};
use crate::support::{IoContext, Result, Span, files};

const RECOVERY_ENDING: &str = ".recovered";

pub(super) fn recovery_name(journal: &str) -> String {
    format!("{journal}{RECOVERY_ENDING}")
}

pub(super) fn is_recovery(journal: &str) -> bool {
    journal.ends_with(RECOVERY_ENDING)
}

/// Builds a result from what the journal has of an open test. It gets no end time.
pub(super) fn partial_test(
    dir: &RunDirectory,
    journal: &JournalIndex,
    open: &OpenTest,
) -> Result<TestEntry> {
    let mut result = open.start.result.clone();
    match journal.liveness {
        Liveness::Alive => result.conclude(Outcome::Running, None),
        _ => result.conclude(Outcome::Crashed, Some("the recording process died".to_owned())),
    }
    let captured =
        TestLog::new(dir, &open.start.log, journal.header.layout()).captured(&mut result);
    let mut after = open.after.clone();
    after.sort_unstable();
    let finish = Box::new(Finish {
        test: open.start.test,
        at: journal.last_sign_of_life,
        raw_result: captured.ok().flatten().unwrap_or_else(|| raw_result::without_log(None)),
        result,
        gpus: open.start.gpus.clone(),
        live: true,
        after,
        samples_in: Some(open.samples_from.written..journal.end.written),
        ..Finish::default()
    });
    let samples = SampleSource::Journal(journal.samples_between(open.samples_from, journal.end));
    let mut entry = TestEntry { finish, samples };

    let gpus = &open.start.gpus;
    let mut meters = vec![UsageMeter::default(); gpus.len()];
    entry.each(SampleScope::All, &mut |sample| {
        if let Some(gpu) = gpus.iter().position(|gpu| gpu.index == sample.gpu_id) {
            meters[gpu].add(sample);
        }
        Ok(())
    })?;
    let usage = |(meter, gpu): (&UsageMeter, &GpuRef)| meter.usage(gpu.index, gpu.uuid.clone());
    entry.finish.result.gpu_usage = meters.iter().zip(gpus).map(usage).collect();
    Ok(entry)
}

/// Records a dead writer's open tests as failed, and returns those that were not recorded yet.
pub(super) fn recover(dir: &RunDirectory, dead: &JournalIndex) -> Result<Vec<TestEntry>> {
    if dead.open.is_empty() || dead.liveness == Liveness::Alive {
        return Ok(Vec::new());
    }
    let name = recovery_name(&dead.name);
    let earlier = dir.index(&name, Some(dead))?;
    let places = earlier.iter().flat_map(|earlier| &earlier.entries);
    let known: HashSet<u64> = places.filter_map(|place| place.test).collect();
    let mut entries: Vec<TestEntry> = Vec::new();
    for open in dead.open.values().filter(|open| !known.contains(&open.start.test)) {
        if dead.liveness == Liveness::Dead {
            // A child may have written straight to the log.
            let log = TestLog::new(dir, &open.start.log, dead.header.layout());
            Stream::BOTH.into_iter().for_each(|stream| drop(log.mask_afterwards(stream)));
        }
        let mut entry = partial_test(dir, dead, open)?;
        let after = &mut entry.finish.after;
        after.extend(entries.iter().map(|entry| entry.finish.test).chain(known.clone()));
        after.sort_unstable();
        entries.push(entry);
    }
    if entries.is_empty() {
        return Ok(entries);
    }

    // A gzipped one is left as it is, since the plain one is read in its place.
    let path = dir.journals().join(format!("{name}.jsonl"));
    let header = Header { recovers: Some(dead.name.clone()), ..dead.header.clone() };
    let mut lines = match &earlier {
        Some(earlier) => {
            let whole_lines = 0..earlier.end.offset;
            Span::new(&*earlier.file.open()?, whole_lines).into_bytes().cannot("read", &path)?
        }
        None => journal::line("journal", &header),
    };
    lines.extend((!lines.ends_with(b"\n")).then_some(b'\n'));
    lines.extend(entries.iter().flat_map(|entry| journal::line("finish", &entry.finish)));
    files::replace_synced(&path, |mut file| file.write_all(&lines))?;
    // A writer that is only presumed dead may still be writing its logs.
    for open in dead.open.values().filter(|_| dead.liveness == Liveness::Dead) {
        // If joining fails, the output is still complete, in two files.
        let _ = TestLog::new(dir, &open.start.log, dead.header.layout()).join_streams();
    }
    Ok(entries)
}
