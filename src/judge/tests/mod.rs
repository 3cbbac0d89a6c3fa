//! The rules that hold for every command, as seeded property tests. docs/architecture.md lists them.

mod bounds;
mod containers;
mod different_things;
mod facts;
mod not_measured;
mod pairs;
mod suite;
mod tails;

use proptest::test_runner::{Config, RngSeed};

/// Each case writes real files, so there are few.
fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(26),
        failure_persistence: None,
        max_shrink_iters: 8,
        ..Config::default()
    }
}
