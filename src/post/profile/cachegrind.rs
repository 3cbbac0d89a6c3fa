//! Reads the files of valgrind's cachegrind and callgrind.

use foldhash::HashMap;

use super::note::Note;
use super::tally::{Label, Tally};
use super::text::{each_line, is_blank_or_comment};
use crate::formats::text_input::TextFile;
use crate::model::{PartKind, Profile};
use crate::support::{Progress, Result};

const INSTRUCTIONS: &str = "Ir";
/// Bounds the memory that a file of nothing but definitions takes.
const MOST_DEFINITIONS: usize = 2_000_000;

pub(super) fn recognise(head: &str) -> bool {
    head.lines().take(100).any(|line| line.starts_with("events:"))
}

#[derive(Default)]
struct Parser {
    tally: Tally,
    /// What is counted, and its index among a line's costs.
    event: (String, usize),
    /// How many numbers come before those costs.
    positions: usize,
    /// The functions by the numbers with which callgrind refers to them.
    defined: HashMap<u64, Label>,
    function: Option<Label>,
    callee: Option<Label>,
    /// The next costs are those of a call, which count for the function that is called.
    is_call: bool,
    /// Cachegrind ends with its summary, and callgrind with its totals.
    has_ended: bool,
}

pub(super) fn read(file: &TextFile, progress: &Progress) -> Result<Profile> {
    let mut parser = Parser { positions: 1, ..Parser::default() };
    let notes = each_line(file, progress, |line| parser.take(line).is_some())?;
    let Parser { mut tally, event: (event, _), has_ended, .. } = parser;
    tally.notes.extend(notes);
    if !has_ended {
        tally.note(Note::CutOff);
    }
    let event = if event == INSTRUCTIONS { "instructions".to_owned() } else { event };
    tally.note(Note::Counted { event: event.clone() });
    Ok(Profile { counted: Some(event), ..tally.finish(Profile::COUNTS_PER_SECOND) })
}

impl Parser {
    fn take(&mut self, line: &str) -> Option<()> {
        if is_blank_or_comment(line) {
            return Some(());
        }
        if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            return self.add_costs(line);
        }
        let (key, value) = line.split_once(['=', ':'])?;
        let value = value.trim();
        self.has_ended = matches!(key, "summary" | "totals");
        match key {
            "events" => {
                let events: Vec<&str> = value.split_whitespace().collect();
                let index = events.iter().position(|event| *event == INSTRUCTIONS).unwrap_or(0);
                self.event = ((*events.get(index)?).to_owned(), index);
            }
            "positions" => self.positions = value.split_whitespace().count(),
            "fn" => self.function = Some(self.function_named(value)?),
            "cfn" => self.callee = Some(self.function_named(value)?),
            "calls" => {
                self.is_call = true;
                let calls = value.split_whitespace().next()?.parse().ok()?;
                self.tally.add_function(self.callee?, calls, 0.0);
            }
            _ => {}
        }
        Some(())
    }

    fn add_costs(&mut self, line: &str) -> Option<()> {
        // Costs of 0 may be left out at the end, and may be written as a dot.
        let cost: u64 = match line.split_whitespace().nth(self.positions + self.event.1) {
            None | Some(".") => 0,
            Some(cost) => cost.parse().ok()?,
        };
        if !std::mem::take(&mut self.is_call) {
            self.tally.add_function(self.function?, 0, cost as f64);
        }
        Some(())
    }

    /// Takes `name`, `(12) name` or `(12)`.
    fn function_named(&mut self, text: &str) -> Option<Label> {
        let numbered = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let numbered =
            numbered.and_then(|(number, name)| Some((number.parse().ok()?, name.trim())));
        let name = match numbered {
            Some((number, "")) => return self.defined.get(&number).copied(),
            Some((_, name)) => name,
            None => text,
        };
        // Callgrind marks the depth of a recursion as `walk'2`.
        let depth = name.rsplit_once('\'').filter(|(_, depth)| depth.parse::<u32>().is_ok());
        let label =
            self.tally.label(PartKind::Function, depth.map_or(name, |(name, _)| name).as_bytes());
        if let Some((number, _)) = numbered.filter(|_| self.defined.len() < MOST_DEFINITIONS) {
            self.defined.insert(number, label);
        }
        Some(label)
    }
}
