//! criterion times the code, and perfscribe keeps its samples beside the machine's and the GPUs':
//! `cargo bench --bench beside_criterion`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::Criterion;
use perfscribe::{Metric, Session};

const SAMPLES: usize = 20;

fn main() -> perfscribe::Result<()> {
    let session = Session::open("perf-results")?;
    let brief = Duration::from_millis(500);
    let mut criterion =
        Criterion::default().warm_up_time(brief).measurement_time(brief).configure_from_args();
    let mut group = criterion.benchmark_group("sum");
    group.sample_size(SAMPLES);

    let mut test = session.start("beside_criterion.rs::sum[1k]")?;
    let mut nanoseconds = Vec::new();
    group.bench_function("1k", |bencher| {
        bencher.iter_custom(|iterations| {
            let began = Instant::now();
            (0..iterations).for_each(|_| _ = black_box((0..1000_u64).map(black_box).sum::<u64>()));
            let elapsed = began.elapsed();
            nanoseconds.push(elapsed.as_nanos() as f64 / iterations as f64);
            elapsed
        });
    });
    group.finish();

    // The calls before the last ones were criterion's warm-up.
    match nanoseconds.len().checked_sub(SAMPLES) {
        Some(warm_ups) => {
            test.metric(
                Metric::from_samples("latency", nanoseconds.split_off(warm_ups)).unit("ns"),
            );
            test.finish()?
        }
        None => test.finish_as(perfscribe::Outcome::Skipped, "criterion did not measure it")?,
    };
    session.close().map(drop)
}
