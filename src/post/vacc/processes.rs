//! Groups vacc logs by the process that their names give.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::events::Events;
use crate::post::walk::file_name;
use crate::post::{Progress, lines};
use crate::support::{Error, natural};

pub(super) struct Process {
    /// What its logs' names have where the pid should be.
    pub(super) name: String,
    /// In the order of their rotation.
    pub(super) logs: Vec<PathBuf>,
}

/// `vacc_7.2.log.gz` gives `7` and `2.log`.
fn split(file_name: &str) -> (&str, &str) {
    let name = file_name.trim_end_matches(".gz");
    let last_part = name.rsplit('_').next().unwrap_or(name);
    let (pid, rest) = last_part.split_once('.').unwrap_or((last_part, ""));
    (if pid.is_empty() { "vacc" } else { pid }, rest)
}

pub(super) fn of(logs: &[PathBuf], warnings: &mut Vec<String>) -> Vec<Process> {
    let mut by_name = IndexMap::<String, Vec<PathBuf>>::new();
    let is_empty = |log: &PathBuf| log.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    for log in logs.iter().filter(|log| !is_empty(log)) {
        if log.extension() == Some("gz".as_ref()) && logs.contains(&log.with_extension("")) {
            warnings
                .push(format!("{}: skipped in favour of the same name without .gz", log.display()));
        } else {
            by_name.entry(split(&file_name(log)).0.to_owned()).or_default().push(log.clone());
        }
    }
    by_name.sort_by_cached_key(|name, _| natural(name));
    let process = |(name, mut logs): (String, Vec<PathBuf>)| {
        // The directory and the start of the name, which differ only if processes share a pid.
        let origin = |log: &PathBuf| {
            let (path, name) = (log.to_string_lossy(), file_name(log));
            let start = path.trim_end_matches(".gz").trim_end_matches(split(&name).1);
            natural(start.trim_end_matches('.'))
        };
        logs.sort_by_cached_key(|log| {
            let mut rotation = natural(split(&file_name(log)).1);
            rotation.retain(|(digits, _)| *digits != usize::MAX);
            (origin(log), rotation)
        });
        if let Some(other) = logs.iter().find(|log| origin(log) != origin(&logs[0])) {
            warnings.push(format!(
                "{} and {} are taken for one process, {name}; if they are two, convert them apart",
                logs[0].display(),
                other.display()
            ));
        }
        Process { name, logs }
    };
    by_name.into_iter().map(process).collect()
}

impl Process {
    /// Stops at the first event. A pipe can be read only once, so it is assumed to have events.
    pub(super) fn first_event(&self, warnings: &mut Vec<String>) -> Option<serde_json::Value> {
        let mut first = None;
        for log in &self.logs {
            if !log.is_file() {
                return Some(serde_json::Value::Null);
            }
            let stop_at_the_first = |events: &mut Events| {
                first = events.first();
                if first.is_some() { Err(Error::Usage(String::new())) } else { Ok(()) }
            };
            if lines::parse(log, &(), &Progress::default(), warnings, stop_at_the_first).is_err() {
                break;
            }
        }
        first
    }

    /// As JSON: the number in its name, or else the pid of its first event, or else its name.
    pub(super) fn pid(&self) -> serde_json::Value {
        let of_event = || self.first_event(&mut Vec::new())?.get("pid").cloned();
        let number = self.name.parse::<u64>().ok().map(Into::into);
        number.or_else(of_event).unwrap_or(self.name.as_str().into())
    }
}
