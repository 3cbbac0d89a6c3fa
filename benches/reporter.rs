//! Prints the microseconds that starting and finishing a test takes, in the directory given.

use std::time::Instant;

use perfscribe::{Gpus, Metric, Session};

const USUAL_TESTS: u32 = 10_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parent = std::env::args().nth(1).filter(|word| !word.starts_with('-'));
    let dir = tempfile::tempdir_in(parent.as_deref().unwrap_or("."))?;
    let session = Session::builder(&dir).gpus(Gpus::None).open()?;
    let scale = std::env::var("PERFSCRIBE_BENCH_SCALE").map_or(Ok(1), |scale| scale.parse())?;
    let tests = USUAL_TESTS * scale;
    let began = Instant::now();
    for number in 0..tests {
        let mut test = session.start(format!("bench.rs::empty[{number}]"))?;
        test.metric(Metric::new("latency", 1.5));
        test.finish()?;
    }
    println!("{}", (began.elapsed() / tests).as_secs_f64() * 1e6);
    Ok(session.close().map(drop)?)
}
