//! vacc logs to Chrome traces.

mod events;
mod payload;
mod processes;
mod totals;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use self::events::Events;
use self::processes::Process;
use self::totals::Totals;
use super::walk::Found;
use super::{PostProcessor, Processed, Progress, lines, nothing_usable, result};
use crate::support::{IoContext, Result, counted, files, parallel};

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
        let traces: Vec<(PathBuf, &[Process])> = match self.merge {
            true => vec![(path("merged"), &processes)],
            false => processes.chunks(1).map(|one| (path(&one[0].name), one)).collect(),
        };
        let all = std::sync::Mutex::new(Totals::default());
        let write = |(path, processes): &(PathBuf, &[Process])| {
            let (totals, warnings) =
                files::publish(path, |file| write_trace(file, path, processes, progress))?;
            crate::support::lock(&all).absorb(totals);
            Ok(warnings)
        };
        for warnings in parallel::map(&traces, write) {
            let warnings: Result<Vec<String>> = warnings;
            processed.warnings.extend(warnings?);
        }
        processed.outputs = traces.into_iter().map(|(path, _)| path).collect();
        let all = crate::support::lock(&all);
        processed.warnings.extend(all.warning());
        processed.results = vec![result("vacc".to_owned(), all.metrics(self.top), None)];
        Ok(processed)
    }
}

fn write_trace(
    mut file: &File,
    path: &Path,
    processes: &[Process],
    progress: &Progress,
) -> Result<(Totals, Vec<String>)> {
    let mut write = |bytes: &[u8]| file.write_all(bytes).cannot("write", path);
    let (mut totals, mut warnings) = (Totals::default(), Vec::new());
    for (index, process) in processes.iter().enumerate() {
        let pid = process.pid();
        let names = THREADS.map(|(tid, name)| format!(r#"{{"name": "thread_name","ph": "M","pid": {pid},"tid": {tid},"args": {{"name": "{name}"}}}}"#));
        write(format!("{}\n{}", if index == 0 { '[' } else { ',' }, names.join(",\n")).as_bytes())?;
        for log in &process.logs {
            let mut incomplete = 0;
            lines::parse(log, &(), progress, &mut warnings, |events: &mut Events| {
                totals.add(events);
                incomplete += events.incomplete;
                write(&events.text)
            })?;
            if incomplete > 0 {
                let (log, events) = (log.display(), counted(incomplete, "event"));
                warnings.push(format!("{log}: Perfetto will drop {events} without ph, ts or dur"));
            }
        }
        totals.end_process();
    }
    write(b"\n]\n")?;
    Ok((totals, warnings))
}
