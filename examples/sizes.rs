//! Three functions at four sizes: `cargo bench --bench sizes`.

use std::collections::HashSet;

use perfscribe::bench::Harness;

fn main() -> perfscribe::Result<()> {
    let mut harness = Harness::from_args()?;
    for n in [100, 1_000, 10_000, 100_000] {
        let numbers = Vec::from_iter((0..n as u32).map(|at| at.wrapping_mul(2_654_435_761)));

        let sum = harness.case("sum").parameter("n", n).bytes(4 * n);
        sum.run(|| numbers.iter().map(|number| u64::from(*number)).sum::<u64>())?;

        let sort = harness.case("sort").parameter("n", n).items(n);
        sort.run_with(|| numbers.clone(), |copy| copy.sort_unstable())?;

        let distinct = harness.case("distinct").parameter("n", n).items(n);
        distinct.run(|| numbers.iter().collect::<HashSet<_>>().len())?;
    }
    harness.finish()
}
