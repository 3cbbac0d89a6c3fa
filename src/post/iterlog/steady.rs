//! Picks one log's steady state, and writes it as a table.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;

use super::line::Batch;
use super::sweep::{Point, stem};
use super::{Clock, Iterlog, SteadyState, line};
use crate::formats::rabbit::{spreadsheet, write_float};
use crate::post::lines::ParsedBlock;
use crate::post::walk::file_name;
use crate::post::{Processed, Progress, lines};
use crate::support::{IoContext, OwnFile, Result, files, parallel};

const HEADER: &str = "concurrency,iter,global_rank,rank,current_requests,total_requests,elapsed_time,timestamp,\
                      num_scheduled_requests,num_ctx_requests,num_ctx_tokens,num_generation_tokens,throughput_per_user\n";
const ROWS_PER_WRITE: usize = 2048;
const MOST_BATCHES_COUNTED: usize = 1 << 16;

/// An iteration's number, and its position among the log's: the order of the rows.
type Order = (u64, u64);

struct Step {
    order: Order,
    seconds: f64,
    current_requests: u64,
    total_requests: u64,
    /// Where its timestamp's cell begins in `Log::timestamps`.
    timestamp: usize,
    global_rank: u32,
    rank: u32,
    context_requests: u32,
    has_requests: bool,
}

/// What is kept of a log, or of a block of it.
#[derive(Default)]
struct Log {
    lines: u64,
    /// How many lines have a time on the chosen clock, and whether any is above 0.
    timed: (u64, bool),
    /// How many iterations have no context tokens. It is exact only if trimming leaves none.
    generating: u64,
    is_all_trimmed: bool,
    /// A global rank and rank of its lines.
    rank: Option<(u32, u32)>,
    has_several_ranks: bool,
    /// Whether a line has a format that `iterlog.py` does not read.
    has_other_formats: bool,
    /// How often each batch occurs in those lines. Trimmed lines are subtracted at the end.
    batches: HashMap<Batch, u64>,
    /// The lines that may be among the first or the last, which are trimmed.
    edges: Vec<(Order, Batch)>,
    steps: Vec<Step>,
    /// Cells, each with a line end after it.
    timestamps: Vec<u8>,
}

impl ParsedBlock for Log {
    type Options = (Clock, Option<Batch>);

    fn read(
        &mut self,
        lines: &[u8],
        (clock, wanted): &Self::Options,
        damaged: &mut dyn FnMut(usize, &str),
    ) {
        (self.lines, self.timed, self.rank) = Default::default();
        (self.has_several_ranks, self.has_other_formats) = (false, false);
        self.timestamps.clear();
        let mut last_timestamp = None;
        for (at, record) in line::records(lines, *clock) {
            let Ok(iteration) = record.map_err(|field| match field {
                "spacing" => damaged(at, "a line with no-break spaces or tabs in `iter = `"),
                _ => damaged(at, &format!("a line whose {field} is missing or damaged")),
            }) else {
                continue;
            };
            let (order, batch) = ((iteration.number, self.lines), iteration.batch);
            self.lines += 1;
            self.note_rank((iteration.global_rank, iteration.rank));
            self.has_other_formats |= !iteration.has_script_format;
            self.timed.0 += u64::from(iteration.seconds.is_some());
            self.timed.1 |= iteration.seconds > Some(0.0);
            if iteration.context_tokens > 0 {
                continue;
            }
            self.edges.push((order, batch));
            match self.batches.get_mut(&batch) {
                Some(count) => *count += 1,
                None => drop(self.batches.insert(batch, 1)),
            }
            let is_steady =
                |wanted: Batch| batch == wanted || batch == Batch { requests: None, ..wanted };
            let Some(seconds) = iteration.seconds.filter(|_| wanted.is_some_and(is_steady)) else {
                continue;
            };
            last_timestamp.take_if(|(text, _)| *text != iteration.timestamp);
            let (_, timestamp) = *last_timestamp.get_or_insert_with(|| {
                let start = self.timestamps.len();
                let text = String::from_utf8_lossy(iteration.timestamp);
                spreadsheet::write_cell(text.as_bytes(), &mut self.timestamps);
                self.timestamps.push(b'\n');
                (iteration.timestamp, start)
            });
            self.steps.push(Step {
                order,
                seconds,
                current_requests: iteration.current_requests,
                total_requests: iteration.total_requests,
                timestamp,
                global_rank: iteration.global_rank,
                rank: iteration.rank,
                context_requests: iteration.context_requests,
                has_requests: batch.requests.is_some(),
            });
        }
    }
}

impl Log {
    /// Keeps the steps with the `wanted` batch that remain after trimming, in order.
    fn of(
        options: &Iterlog,
        path: &Path,
        wanted: Option<Batch>,
        progress: &Progress,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut log = Self::default();
        let mut kept = 0;
        lines::parse(path, &(options.clock, wanted), progress, warnings, |block| {
            log.absorb(block);
            if log.edges.len() / 2 > kept {
                // By number, since another rank may yet appear.
                let middle = log.untrimmed(options, true);
                // One stays, to show that trimming leaves something.
                log.edges.drain(middle.end.min(middle.start + 1)..middle.end);
                kept = log.edges.len();
            }
            Ok(())
        })?;
        let middle = log.untrimmed(options, log.is_trimmed_by_number());
        let (first, last) = (&log.edges[..middle.start], &log.edges[middle.end..]);
        log.is_all_trimmed = middle.is_empty();
        for (_, batch) in first.iter().chain(last) {
            log.batches.entry(*batch).and_modify(|count| *count = count.saturating_sub(1));
        }
        log.batches.retain(|_, count| *count > 0);
        let [last_of_start, first_of_end] =
            [first.last(), last.first()].map(|edge| edge.map(|(order, _)| order));
        log.steps.retain(|step| {
            Some(&step.order) > last_of_start && first_of_end.is_none_or(|end| step.order < *end)
        });
        log.steps.sort_unstable_by_key(|step| step.order);
        Ok(log)
    }

    #[inline]
    fn note_rank(&mut self, rank: (u32, u32)) {
        self.has_several_ranks |= *self.rank.get_or_insert(rank) != rank;
    }

    /// The script counts lines, and the tables of the logs that it reads must equal its own.
    fn is_trimmed_by_number(&self) -> bool {
        self.has_several_ranks && self.has_other_formats
    }

    /// Sorts the edges, and returns those that lie between the first and the last iterations.
    /// With `by_number`, the lines that have one number are one iteration.
    fn untrimmed(&mut self, options: &Iterlog, by_number: bool) -> Range<usize> {
        self.edges.sort_unstable();
        let same = |a: &(Order, Batch), b: &(Order, Batch)| by_number && a.0.0 == b.0.0;
        let mut sizes = self.edges.chunk_by(same).map(<[_]>::len);
        self.generating = sizes.clone().count() as u64;
        let start = sizes.by_ref().take(options.trim_start).sum();
        start..self.edges.len() - sizes.rev().take(options.trim_end).sum::<usize>()
    }

    fn absorb(&mut self, block: &mut Self) {
        let (lines, timestamps) = (self.lines, self.timestamps.len());
        let moved = |(number, position): Order| (number, position + lines);
        self.edges.extend(block.edges.drain(..).map(|(order, batch)| (moved(order), batch)));
        self.steps.extend(block.steps.drain(..).map(|step| Step {
            order: moved(step.order),
            timestamp: step.timestamp + timestamps,
            ..step
        }));
        self.timestamps.extend_from_slice(&block.timestamps);
        for (batch, count) in block.batches.drain() {
            if self.batches.len() < MOST_BATCHES_COUNTED || self.batches.contains_key(&batch) {
                *self.batches.entry(batch).or_default() += count;
            }
        }
        block.rank.into_iter().for_each(|rank| self.note_rank(rank));
        self.has_several_ranks |= block.has_several_ranks;
        self.has_other_formats |= block.has_other_formats;
        self.lines += block.lines;
        self.timed = (self.timed.0 + block.timed.0, self.timed.1 || block.timed.1);
    }

    /// The most common batch that is not idle, and its count. The larger batch wins a tie.
    fn most_common(&self) -> Option<(u64, Batch)> {
        let busy =
            self.batches.iter().filter(|(batch, _)| batch.tokens > 0 && batch.requests != Some(0));
        busy.map(|(batch, count)| (*count, *batch)).max()
    }

    fn why_nothing_is_kept(&self, options: &Iterlog, wanted: Batch) -> String {
        let generating = self.generating;
        let (start, end) = (options.trim_start, options.trim_end);
        if self.timed.0 == 0 {
            return "no line has a time on the chosen clock; logs before August 2025 have only --clock host".to_owned();
        } else if self.is_all_trimmed {
            let all = if self.is_trimmed_by_number() {
                String::new()
            } else {
                format!("{} ", self.lines)
            };
            return format!(
                "{generating} of its {all}iterations are without context tokens, and the first {start} and the last {end} \
                 of those are dropped; run longer, or lower --trim"
            );
        }
        let left: u64 = self.batches.values().sum();
        let advice = match self.most_common() {
            None => "every iteration is idle".to_owned(),
            Some((_, batch))
                if batch.tokens == wanted.tokens
                    && batch.requests.is_none_or(|count| Some(count) == wanted.requests) =>
            {
                "those that have lack a time on the chosen clock".to_owned()
            }
            Some((count, batch)) => {
                let is_padded = batch.requests == wanted.requests && batch.tokens > wanted.tokens;
                let cause = if is_padded { ", as with CUDA-graph padding" } else { "" };
                format!(
                    "the most common batch is {} ({count} of {left} iterations){cause}; --steady-state most-common uses it",
                    describe(batch)
                )
            }
        };
        format!("no iteration has the expected {}: {advice}", describe(wanted))
    }

    fn write(&self, path: &Path, point: &Point, batch: Batch) -> Result<()> {
        OwnFile(&[HEADER]).check_replaceable(path)?;
        files::publish(path, |mut file| {
            file.write_all(HEADER.as_bytes()).cannot("write", path)?;
            let mut chunks = self.steps.chunks(ROWS_PER_WRITE);
            parallel::in_order(
                |(steps, _): &mut (&[Step], Vec<u8>)| {
                    chunks.next().map(|chunk| *steps = chunk).is_some()
                },
                |(steps, text)| {
                    text.clear();
                    steps.iter().for_each(|step| self.write_row(step, point, batch, text));
                },
                |(_, text)| file.write_all(text).cannot("write", path),
            )
        })
    }

    fn write_row(&self, step: &Step, point: &Point, batch: Batch, out: &mut Vec<u8>) {
        let cell = |number: u64, out: &mut Vec<u8>| {
            match number {
                ..10 => out.push(b'0' + number as u8),
                _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            }
            out.push(b',');
        };
        for number in [
            point.concurrency,
            step.order.0,
            step.global_rank.into(),
            step.rank.into(),
            step.current_requests,
            step.total_requests,
        ] {
            cell(number, out);
        }
        write_float(step.seconds, out);
        out.push(b',');
        let timestamp = &self.timestamps[step.timestamp..];
        out.extend_from_slice(&timestamp[..memchr::memchr(b'\n', timestamp).unwrap_or(0)]);
        out.push(b',');
        match batch.requests.filter(|_| step.has_requests) {
            Some(requests) => cell(requests, out),
            None => out.push(b','),
        }
        [step.context_requests.into(), 0, batch.tokens]
            .into_iter()
            .for_each(|number| cell(number, out));
        match step.seconds {
            // pandas makes integers of a column that holds only zeros.
            _ if !self.timed.1 => out.push(b'0'),
            0.0 => write_float(0.0, out),
            seconds => write_float(batch.tokens as f64 / seconds, out),
        }
        out.push(b'\n');
    }
}

fn describe(Batch { requests, tokens }: Batch) -> String {
    let requests = requests.map_or(String::new(), |count| format!("{count} requests and "));
    format!("{requests}{tokens} generation tokens")
}

/// One generation worker's steady state.
pub(super) struct Worker {
    pub(super) batch: Batch,
    /// In the order of the table.
    pub(super) seconds: Vec<f64>,
    /// Why there are none.
    pub(super) problem: Option<String>,
}

impl Worker {
    /// `None` if the log has no iteration.
    pub(super) fn process(
        options: &Iterlog,
        point: &Point,
        path: &Path,
        progress: &Progress,
    ) -> Result<(Option<Self>, Processed)> {
        let mut made = Processed::default();
        let tokens = point.concurrency * (u64::from(point.mtp) + 1) / point.dp_size();
        let mut batch = Batch { requests: Some(point.concurrency / point.dp_size()), tokens };
        if options.steady_state == SteadyState::MostCommon {
            let survey = Log::of(options, path, None, progress, &mut Vec::new())?;
            batch = survey.most_common().map_or(batch, |(_, batch)| batch);
        }
        let log = Log::of(options, path, Some(batch), progress, &mut made.warnings)?;
        if log.lines == 0 {
            made.warnings.push(format!(
                "{}: no line of an iteration is in it; the worker needs print_iter_log: true",
                path.display()
            ));
            return Ok((None, made));
        }
        let name = format!("{}.csv", stem(&file_name(path)));
        let elsewhere = options.output.as_ref().map(|dir| dir.join(&point.label).join(&name));
        let table = elsewhere.unwrap_or(path.with_file_name(&name));
        match log.write(&table, point, batch) {
            Ok(()) => made.outputs.push(table),
            Err(error) => made.warnings.push(format!("{error}. -o DIR puts the tables elsewhere")),
        }
        if batch.requests.is_none() && batch.tokens != tokens {
            made.warnings.push(format!("{}: it names no requests, so the throughputs are for the directory's {} users, although its batches have {} tokens and not {tokens}", path.display(), point.concurrency, batch.tokens));
        }
        let (trim, usual) = (|it: &Iterlog| (it.trim_start, it.trim_end), Iterlog::default());
        if log.has_several_ranks && !log.is_trimmed_by_number() && trim(options) == trim(&usual) {
            made.warnings.push(format!(
                "{}: it has lines of several ranks, and in this format the trim counts lines, as \
                 iterlog.py does, so some warm-up stays in; multiply --trim {},{} by the number of ranks",
                path.display(),
                usual.trim_start,
                usual.trim_end
            ));
        }
        let problem = log.steps.is_empty().then(|| log.why_nothing_is_kept(options, batch));
        if let Some(problem) = &problem {
            made.warnings.push(format!("{}: no steady state: {problem}", path.display()));
        }
        let seconds = log.steps.iter().map(|step| step.seconds).collect();
        Ok((Some(Self { batch, seconds, problem }), made))
    }
}
