//! Times functions that are too quick to time one call at a time.
//!
//! [`Harness`] is the `main` of a bench with `harness = false`. In a harness of your own,
//! [`Test::sample`](crate::Test::sample) takes the same samples and prints nothing.
//!
//! ```no_run
//! use perfscribe::bench::Harness;
//!
//! fn main() -> perfscribe::Result<()> {
//!     let mut harness = Harness::from_args()?;
//!     for n in [100_usize, 10_000] {
//!         let numbers = Vec::from_iter((0..n).rev());
//!         let case = harness.case("sort").parameter("n", n).items(n);
//!         case.run_with(|| numbers.clone(), |numbers| numbers.sort())?;
//!     }
//!     harness.finish()
//! }
//! ```

mod arguments;
mod case;
mod harness;
#[cfg(feature = "compare")]
mod previous;
mod table;

pub use case::Case;
pub use harness::Harness;

pub use crate::session::sampling::{Clock, Sampling};
