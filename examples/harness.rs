//! The smallest harness: `cargo run --example harness`, then `perfscribe show perf-results`.

use std::hint::black_box;
use std::time::Instant;

use perfscribe::{Metric, Session};

fn main() -> perfscribe::Result<()> {
    let session = Session::open("perf-results")?;
    for size in [1_000, 100_000] {
        let mut test = session.start(format!("harness.rs::sort[{size}]"))?;
        let mut numbers: Vec<u32> = (0..size).map(|n: u32| n.wrapping_mul(2_654_435_761)).collect();
        let began = Instant::now();
        black_box(&mut numbers).sort_unstable();
        test.metric(Metric::new("latency", began.elapsed().as_secs_f64() * 1e3).unit("ms"));
        test.finish()?;
    }
    session.close()?.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
