//! The rules that hold for every command, as seeded property tests. docs/architecture.md lists them.

mod bounds;
mod containers;
mod current_base;
mod different_things;
mod facts;
mod figures;
mod not_measured;
mod one_cause;
mod pairs;
mod suite;
mod tables;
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
