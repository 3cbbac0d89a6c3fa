//! Times the same three functions under perfscribe, or under divan if `UNDER_DIVAN` is set.
//!
//! They are never inlined, so that both harnesses run the very same machine code.

use std::collections::HashSet;
use std::hint::black_box;

use divan::Bencher;
use perfscribe::Gpus;
use perfscribe::bench::Harness;

const SIZES: [usize; 4] = [100, 1_000, 10_000, 100_000];

fn scrambled(n: usize) -> Vec<u32> {
    (0..n as u32).map(|at| at.wrapping_mul(2_654_435_761)).collect()
}

#[inline(never)]
fn sum_of(numbers: &[u32]) -> u64 {
    numbers.iter().map(|number| u64::from(*number)).sum()
}

#[inline(never)]
fn sort_in_place(numbers: &mut [u32]) {
    numbers.sort_unstable();
}

#[inline(never)]
fn count_distinct(numbers: &[u32]) -> usize {
    numbers.iter().collect::<HashSet<_>>().len()
}

#[divan::bench(args = SIZES)]
fn sum(bencher: Bencher, n: usize) {
    let numbers = scrambled(n);
    bencher.bench(|| sum_of(black_box(&numbers)));
}

#[divan::bench(args = SIZES)]
fn sort(bencher: Bencher, n: usize) {
    let numbers = scrambled(n);
    bencher.with_inputs(|| numbers.clone()).bench_refs(|copy| sort_in_place(copy));
}

#[divan::bench(args = SIZES)]
fn distinct(bencher: Bencher, n: usize) {
    let numbers = scrambled(n);
    bencher.bench(|| count_distinct(black_box(&numbers)));
}

fn main() -> perfscribe::Result<()> {
    if std::env::var_os("UNDER_DIVAN").is_some() {
        divan::main();
        return Ok(());
    }
    let mut harness = Harness::from_args()?.session(|session| session.gpus(Gpus::None));
    for n in SIZES {
        let numbers = scrambled(n);
        harness.case("sum").parameter("n", n).run(|| sum_of(black_box(&numbers)))?;
        let sort = harness.case("sort").parameter("n", n);
        sort.run_with(|| numbers.clone(), |copy| sort_in_place(copy))?;
        harness.case("distinct").parameter("n", n).run(|| count_distinct(black_box(&numbers)))?;
    }
    harness.finish()
}
