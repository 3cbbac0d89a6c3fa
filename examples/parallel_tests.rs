//! Recording from `#[test]`s: `cargo test --test parallel_tests`, or `cargo nextest run`.
//!
//! Each test has a session of its own, which closes with the test; one in a `static` would never
//! close. A shared id makes them one run, and under nextest they have one already.

use std::sync::LazyLock;

use perfscribe::{Result, Session, Test, Timestamp};

fn start(name: &str) -> Result<Test> {
    static RUN: LazyLock<String> = LazyLock::new(|| {
        std::env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| Timestamp::now().to_string())
    });
    let dir = concat!(env!("CARGO_TARGET_TMPDIR"), "/perf-results");
    Session::builder(dir).run_id(&*RUN).open()?.start(format!("parallel_tests.rs::{name}"))
}

#[test]
fn sum() -> Result<()> {
    let mut test = start("sum")?;
    let sum: u64 = test.measure("latency", || (1..=1000).sum());
    // A failed assertion drops the test, which records it as failed.
    assert_eq!(sum, 500_500);
    test.finish().map(drop)
}

#[test]
fn join() -> Result<()> {
    let mut test = start("join")?;
    let text = test.measure("latency", || ["word"; 1000].join(" "));
    assert_eq!(text.len(), 4999);
    test.finish().map(drop)
}
