//! Reads folded stacks, as `py-spy record --format raw` and `stackcollapse-perf.pl` write them.

use super::note::Note;
use super::tally::{Label, Tally};
use super::text::{each_line, is_blank_or_comment};
use crate::formats::text_input::TextFile;
use crate::model::{PartKind, Profile};
use crate::support::{Progress, Result};

/// That of py-spy, and all but that of `perf record -F 99`.
const USUAL_RATE: f64 = 100.0;

/// The stack of a line such as `main;parse;read 12`, and its samples.
fn parse(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.trim_end().rsplit_once([' ', '\t'])?;
    let count = count.parse::<f64>().ok().filter(|count| (0.0..1e30).contains(count))?;
    Some((stack.trim(), count))
}

/// Whether nearly all lines are stacks.
pub(super) fn recognise(head: &str) -> bool {
    let lines: Vec<&str> = head.lines().filter(|line| !is_blank_or_comment(line)).collect();
    let stacks = lines.iter().filter(|line| parse(line).is_some()).count();
    // The last line may be cut short, and one stack may be longer than the head.
    let is_one_long_stack = lines.len() == 1 && head.matches(';').count() > 100;
    is_one_long_stack || (stacks > 0 && lines.len() - stacks <= 1 + lines.len() / 10)
}

/// py-spy begins a stack with its processes and its thread, whose ids differ from run to run.
fn without_processes(mut stack: &str) -> &str {
    let is_process = |stack: &str| {
        let id = stack.strip_prefix("process ").and_then(|rest| rest.split_once(":\""));
        id.is_some_and(|(id, _)| id.parse::<u32>().is_ok())
    };
    while is_process(stack) {
        // The command line may hold semicolons.
        stack = stack.split_once("\";").map_or("", |(_, rest)| rest);
    }
    if stack.starts_with("thread (") {
        stack.split_once(';').map_or("", |(_, rest)| rest)
    } else {
        stack
    }
}

/// A Python thread that waits for work does so for as long as the others take, whatever they do.
fn is_waiting_in_background(stack: &[Label], tally: &Tally) -> bool {
    const WAITS: [&str; 3] =
        ["wait (threading.py)", "_worker (thread.py)", "select (selectors.py)"];
    // From Python 3.11 on, a method's name begins with its class.
    let is = |label: &Label, function: &str| {
        let class = tally.name(label.name).strip_suffix(function);
        class.is_some_and(|class| class.is_empty() || class.ends_with('.'))
    };
    stack.first().is_some_and(|root| is(root, "_bootstrap (threading.py)"))
        && stack.last().is_some_and(|leaf| WAITS.iter().any(|wait| is(leaf, wait)))
}

/// `rate` is the samples of a second.
pub(super) fn read(file: &TextFile, progress: &Progress, rate: Option<f64>) -> Result<Profile> {
    let mut tally = Tally::default();
    let mut labels = Vec::new();
    let notes = each_line(file, progress, |line| {
        let Some((stack, samples)) = parse(line).filter(|_| !line.starts_with("# ")) else {
            return is_blank_or_comment(line);
        };
        labels.clear();
        for frame in without_processes(stack).split(';').filter(|frame| !frame.is_empty()) {
            // The collapsing scripts mark kernel, inlined and compiled frames.
            let marks = ["_[k]", "_[i]", "_[j]"];
            let name = marks.iter().find_map(|mark| frame.strip_suffix(mark)).unwrap_or(frame);
            labels.push(tally.label(PartKind::Function, name.trim().as_bytes()));
        }
        if is_waiting_in_background(&labels, &tally) {
            tally.note(Note::BackgroundThreads);
        } else {
            tally.add_stack(&labels, samples);
        }
        true
    })?;
    tally.notes.extend(notes);
    if rate.is_none() {
        tally.note(Note::RateAssumed { rate: USUAL_RATE });
    }
    let rate = rate.unwrap_or(USUAL_RATE);
    Ok(Profile { sample_seconds: 1.0 / rate, ..tally.finish(rate) })
}
