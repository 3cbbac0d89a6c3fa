//! One row for each configuration and concurrency: as a table, as results and as a plot.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::Iterlog;
use super::steady::Worker;
use super::sweep::Point;
use crate::formats::rabbit::cell_text;
use crate::model::{Better, Metric, PerfResult, Value};
use crate::post::{Processed, result};
use crate::render::charts;
use crate::render::charts::{Line, line_chart};
use crate::support::{OwnFile, Result, mean, percent, publish_bytes, quantile, range};

const HEADER: &str = "name,concurrency,throughput_per_user,throughput_per_gpu,output_throughput,elapsed_time_avg,number_iters\n";
/// A step time that moves by more than this share is not steady.
const LARGEST_DRIFT: f64 = 0.1;
const FEWEST_STEPS_A_PART: usize = 20;

pub(super) struct Row<'a> {
    point: &'a Point,
    iterations: usize,
    /// The mean, the median and the 99th percentile.
    seconds: [f64; 3],
    /// Per user, per GPU, and of one worker.
    throughputs: Option<[f64; 3]>,
    problem: Option<String>,
    /// Says so if the step time was not steady.
    drift: Option<String>,
}

/// Of the medians of the steps' tenths, by what share the later of the two extremes exceeds the earlier.
fn drift(seconds: &[f64]) -> Option<f64> {
    let parts = seconds.chunks_exact((seconds.len() / 10).max(FEWEST_STEPS_A_PART));
    let medians = Vec::from_iter(parts.map(|part| quantile(&mut part.to_vec(), 0.5)));
    let (least, most) = range(medians.iter().copied());
    let rises = *medians.iter().find(|median| [least, most].contains(median))? == least;
    Some(if rises { most / least } else { least / most } - 1.0).filter(|share| share.is_finite())
}

impl<'a> Row<'a> {
    /// Pools the workers' iterations.
    pub(super) fn new(
        options: &Iterlog,
        point: &'a Point,
        workers: Vec<Worker>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut warn = |text: &str| warnings.push(format!("{}: {text}", point.label.display()));
        let (concurrency, dp_size) = (point.concurrency, point.dp_size());
        let expected = concurrency / dp_size..=concurrency.div_ceil(dp_size);
        let (mut seconds, mut problem, mut served) = (Vec::new(), None, 0);
        let drifts = workers.iter().filter_map(|worker| drift(&worker.seconds));
        let drift = drifts.max_by(|left, right| left.abs().total_cmp(&right.abs()));
        let drift = drift.filter(|share| share.abs() > LARGEST_DRIFT).map(|share| {
            warn(&format!(
                "its step time moves by {} over the log, so it is not steady; the figures are means over all of it",
                percent(share)
            ));
            format!("not steady: {}", percent(share))
        });
        for worker in workers {
            let unexpected = worker.batch.requests.filter(|requests| !expected.contains(requests));
            let users = unexpected.map_or(concurrency, |requests| requests.saturating_mul(dp_size));
            served += u128::from(users) * worker.seconds.len() as u128;
            problem = problem.or(worker.problem);
            if seconds.is_empty() {
                seconds = worker.seconds
            } else {
                seconds.extend(worker.seconds)
            }
        }
        let (iterations, average) = (seconds.len(), mean(&seconds));
        let users = served as f64 / iterations as f64;
        let rate = options.accept_rates.get(&point.mtp).filter(|_| iterations > 0);
        if iterations > 0 && users != concurrency as f64 {
            warn(&format!(
                "its batches hold {users:.0} users, not {concurrency}; the throughputs are for {users:.0}"
            ));
        } else if iterations > 0 && concurrency < dp_size {
            warn(
                "it has fewer users than ranks, so the times may be those of a rank that was idle",
            );
        }
        if iterations > 0 && rate.is_none() {
            warn(&format!(
                "no throughput, since the accept rate of MTP depth {0} is not known; give --accept-rate {0}=RATE",
                point.mtp
            ));
        }
        let throughputs = rate.map(|rate| {
            let per_user = if average > 0.0 { 1.0 / average * rate } else { 0.0 };
            [per_user, per_user * users / point.ranks as f64, per_user * users]
        });
        let seconds = [average, quantile(&mut seconds, 0.5), quantile(&mut seconds, 0.99)];
        Self {
            point,
            iterations,
            seconds,
            throughputs,
            problem: problem.filter(|_| iterations == 0),
            drift,
        }
    }

    fn result(&self) -> PerfResult {
        let rate = |(name, rate)| Metric::new(name, rate).unit("tok/s").better(Better::Higher);
        let time = |(name, time)| Metric::new(name, time * 1e3).unit("ms").better(Better::Lower);
        let rates = ["throughput_per_user", "throughput_per_gpu", "output_throughput"].into_iter();
        let times = ["step_time_mean", "step_time_median", "step_time_p99"].into_iter();
        let rates = rates.zip(self.throughputs.into_iter().flatten()).map(rate);
        let times = times.zip(self.seconds).filter(|_| self.iterations > 0).map(time);
        let name = format!("iterlog[{}]", self.point.label.display());
        let result = result(name, rates.chain(times).collect(), self.problem.clone());
        PerfResult { reason: result.reason.or(self.drift.clone()), ..result }
    }
}

pub(super) fn conclude(
    mut rows: Vec<Row>,
    summary: PathBuf,
    options: &Iterlog,
    processed: &mut Processed,
) -> Result<()> {
    rows.sort_by_key(|row| (&row.point.name, row.point.concurrency));
    processed.results = rows.iter().map(Row::result).collect();
    let rows: Vec<(&Row, [f64; 3])> =
        rows.iter().filter_map(|row| Some((row, row.throughputs?))).collect();
    if rows.is_empty() {
        processed.warnings.push(format!(
            "no configuration has a throughput, so {} is not written{}",
            summary.display(),
            if summary.exists() { "; the one that is there is from an earlier run" } else { "" }
        ));
        return Ok(());
    }
    let key = |row: &Row| (row.point.name.clone(), row.point.concurrency);
    if let Some([(first, _), (second, _)]) =
        rows.array_windows().find(|[(first, _), (second, _)]| key(first) == key(second))
    {
        processed.warnings.push(format!(
            "{}: {} and {} have the same name in it, and stand in the order of their paths",
            summary.display(),
            first.point.label.display(),
            second.point.label.display()
        ));
    }
    let table = table(&rows).into_bytes();
    OwnFile(&[HEADER]).check_replaceable(&summary)?;
    publish_bytes(&summary, &table)?;
    processed.tables.push(("summary", table));
    processed.outputs.push(summary);
    if let Some(path) = &options.plot {
        charts::save(path, &chart(&rows, options))?;
        processed.outputs.push(path.clone());
    }
    Ok(())
}

fn table(rows: &[(&Row, [f64; 3])]) -> String {
    // pandas makes integers of a column that holds only zeros.
    let are_zeros = rows.iter().all(|(row, _)| row.seconds[0] == 0.0 && row.point.mtp == 0);
    let float = |value: f64| cell_text(&Value::Float(value));
    let rate = |value: f64| if are_zeros { "0".to_owned() } else { float(value) };
    let line = |(row, [per_user, per_gpu, all]): &(&Row, [f64; 3])| {
        let Point { name, concurrency, .. } = row.point;
        let cells = [rate(*per_user), float(*per_gpu), rate(*all), float(row.seconds[0])];
        format!("{name},{concurrency},{},{}\n", cells.join(","), row.iterations)
    };
    HEADER.to_owned() + &rows.iter().map(line).collect::<String>()
}

fn chart(rows: &[(&Row, [f64; 3])], options: &Iterlog) -> String {
    let mut lines = IndexMap::<String, Vec<_>>::new();
    for (Row { point, .. }, [per_user, per_gpu, _]) in rows {
        let dir = point.label.ancestors().nth(point.depth).unwrap_or(Path::new(""));
        // Where the concurrency is in the configuration's own name, the rest of it makes the line.
        let name =
            dir.to_string_lossy().replace(&format!("_concurrency{}_", point.concurrency), "_");
        lines.entry(name).or_default().push(((*per_user, *per_gpu), point.concurrency.to_string()));
    }
    let lines: Vec<Line> = lines.into_iter().map(|(name, points)| Line { name, points }).collect();
    line_chart(
        ["Generation throughput", "concurrency"],
        ["tokens a second per user", "tokens a second per GPU"],
        [crate::model::Better::Higher; 2],
        &lines,
        &options.plot_options,
    )
}
