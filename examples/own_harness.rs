//! A bench with `harness = false`, warm-up and samples: `cargo bench --bench own_harness`.

use std::hint::black_box;
use std::time::Instant;

use perfscribe::{Better, Metric, Session};

const WARM_UPS: usize = 5;
const SAMPLES: usize = 30;

fn sort_once(size: u32) -> f64 {
    let mut numbers: Vec<u32> = (0..size).map(|n| n.wrapping_mul(2_654_435_761)).collect();
    let began = Instant::now();
    black_box(&mut numbers).sort_unstable();
    began.elapsed().as_secs_f64()
}

fn main() -> perfscribe::Result<()> {
    let session = Session::open("perf-results")?;
    for size in [10_000, 100_000] {
        let mut test = session.start(format!("own_harness.rs::sort[{size}]"))?;
        (0..WARM_UPS).for_each(|_| _ = sort_once(size));
        test.restart()?;
        let seconds: Vec<f64> = (0..SAMPLES).map(|_| sort_once(size)).collect();
        let rates = seconds.iter().map(|seconds| f64::from(size) / seconds);
        test.metric(Metric::from_samples("rate", rates).unit("1/s").better(Better::Higher));
        test.metric(Metric::from_samples("latency", seconds).unit("s").threshold(0.05));
        test.finish()?;
    }
    session.close()?.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
