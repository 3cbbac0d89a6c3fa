//! vacc logs to Chrome traces.

mod events;
mod nesting;
mod payload;
mod processes;
mod totals;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use self::events::Events;
use self::processes::Process;
#[cfg(feature = "cli")]
pub(crate) use self::totals::Total;
use self::totals::{Slices, Summary, Totals};
use super::walk::Found;
use super::{PostProcessor, Processed, Progress, lines, nothing_usable, result};
use crate::support::{IoContext, OwnFile, Result, counted, files, lock, parallel};

const THREADS: [(u32, &str); 10] = [
    (0, "module"),
    (1, "megatron"),
    (2, "deepspeed"),
    (10, "vacc-odsp"),
    (11, "vacc-dlc"),
    (12, "vacc-vccl"),
    (13, "vacc-cpu"),
    (14, "vacc-cpu_fallback"),
    (15, "vacc-ddr"),
    (20, "lib-vccl"),
];

/// Turns the `LOG_TRACE:` lines of `vacc*` logs into traces. Its inputs are directories or logs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Vacc {
    /// The directory for the traces; the working directory by default.
    pub output: PathBuf,
    /// Whether all processes go into one `trace_merged.json`.
    pub merge: bool,
    /// How many operations get metrics, by their total time.
    pub top: usize,
}

impl Default for Vacc {
    fn default() -> Self {
        Self { output: PathBuf::new(), merge: false, top: 10 }
    }
}

impl PostProcessor for Vacc {
    fn process_with(&self, inputs: &[PathBuf], progress: &Progress) -> Result<Processed> {
        Ok(self.analyse(inputs, progress)?.0)
    }
}

impl Vacc {
    pub(crate) fn analyse(
        &self,
        inputs: &[PathBuf],
        progress: &Progress,
    ) -> Result<(Processed, Summary)> {
        let found = Found::under(inputs, usize::MAX, |name| name.starts_with("vacc"));
        let mut processed = Processed { warnings: found.warnings.clone(), ..Processed::default() };
        let mut processes = processes::of(&found.files, &mut processed.warnings);
        let mut has_events = false;
        // A trace without events must not replace a good one because its log cannot be read.
        processes.retain(|process| {
            let mut trouble = Vec::new();
            if process.first_event(&mut trouble).is_some() {
                has_events = true;
                return true;
            }
            let is_quiet = trouble.is_empty() && process.name.parse::<u64>().is_ok();
            processed.warnings.extend(trouble);
            let logs = process.logs.iter().map(|log| log.display());
            processed.warnings.extend(logs.map(|log| format!("{log} has no event")));
            is_quiet
        });
        if !has_events {
            let mut seen = processed.warnings;
            let empty = found.files.first().filter(|_| seen.is_empty());
            seen.extend(empty.map(|log| format!("{}, which is empty", log.display())));
            seen.extend(found.others());
            let looked_for = "files named vacc* whose lines have LOG_TRACE: and a JSON object";
            return Err(nothing_usable(looked_for, &seen));
        }
        progress.expect_files(&found.files);
        let path = |name: &str| self.output.join(format!("trace_{name}.json"));
        let numbered = Vec::from_iter(processes.iter().enumerate());
        let traces: Vec<(PathBuf, &[_])> = match self.merge {
            true => vec![(path("merged"), &numbered)],
            false => numbered.chunks(1).map(|one| (path(&one[0].1.name), one)).collect(),
        };
        traces.iter().try_for_each(|(path, _)| TRACE_FILE.check_replaceable(path))?;
        let all = Mutex::new(Totals::default());
        let write = |(path, processes): &(PathBuf, &[_])| {
            files::publish(path, |file| write_trace(file, path, processes, &all, progress))
        };
        for warnings in parallel::map(&traces, write) {
            processed.warnings.extend(warnings?);
        }
        processed.outputs = traces.into_iter().map(|(path, _)| path).collect();
        let all = std::mem::take(&mut *lock(&all));
        processed.warnings.extend(all.warning());
        processed.profile = Some(all.parts());
        let summary = all.summary(|place| processes[place].name.clone(), self.top);
        processed.results = vec![result("vacc".to_owned(), summary.metrics(), None)];
        Ok((processed, summary))
    }
}

const TRACE_FILE: OwnFile = OwnFile(&["[\n{\"name\": \"thread_name\",\"ph\": \"M\",\"pid\": "]);

/// Each process comes with its place among all. Returns the warnings.
fn write_trace(
    mut file: &File,
    path: &Path,
    processes: &[(usize, &Process)],
    all: &Mutex<Totals>,
    progress: &Progress,
) -> Result<Vec<String>> {
    let mut write = |bytes: &[u8]| file.write_all(bytes).cannot("write", path);
    let mut warnings = Vec::new();
    for (index, (place, process)) in processes.iter().enumerate() {
        let (pid, mut slices) = (process.pid(), Slices::default());
        let names = THREADS.map(|(tid, name)| format!(r#"{{"name": "thread_name","ph": "M","pid": {pid},"tid": {tid},"args": {{"name": "{name}"}}}}"#));
        write(format!("{}\n{}", if index == 0 { '[' } else { ',' }, names.join(",\n")).as_bytes())?;
        for log in &process.logs {
            let mut incomplete = 0;
            lines::parse(log, &(), progress, &mut warnings, |events: &mut Events| {
                slices.add(events);
                incomplete += events.incomplete;
                write(&events.text)
            })?;
            if incomplete > 0 {
                let (log, events) = (log.display(), counted(incomplete, "event"));
                warnings.push(format!("{log}: Perfetto will drop {events} without ph, ts or dur"));
            }
        }
        lock(all).absorb(*place, slices);
    }
    write(b"\n]\n")?;
    Ok(warnings)
}
