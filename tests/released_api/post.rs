//! `perfscribe::post`.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use perfscribe::otf2::Archive;
use perfscribe::post::{
    Clock, FunctionProfile, Iterlog, Nvbench, Otf2, PostProcessor, Processed, Profile, Progress,
    RankProfile, SteadyState, Vacc,
};
use perfscribe::{PerfResult, Result, Test};

use crate::Auto;

const _: [Clock; 2] = [Clock::Host, Clock::Device];
implements! { Clock: Auto + Debug + Clone + Copy + Default + PartialEq + Eq }

fields! {
    Iterlog => by_prefix: bool, output: Option<PathBuf>, plot: Option<PathBuf>, clock: Clock,
        steady_state: SteadyState, accept_rates: BTreeMap<u32, f64>, trim_start: usize,
        trim_end: usize
}
implements! { Iterlog: Auto + Debug + Clone + Default + PostProcessor }

const _: [SteadyState; 2] = [SteadyState::Expected, SteadyState::MostCommon];
implements! { SteadyState: Auto + Debug + Clone + Copy + Default + PartialEq + Eq }

fields! { Nvbench => plot: Option<PathBuf>, keeps_samples: bool }
implements! { Nvbench: Auto + Debug + Clone + Default + PostProcessor }

fields! { FunctionProfile => name: String, calls: u64, inclusive: f64, exclusive: f64 }
implements! { FunctionProfile: Auto + Debug + Clone + Default }

fields! {
    Otf2 => calls: Option<PathBuf>, profile: Option<PathBuf>, matrix: Option<PathBuf>,
        heat_map: Option<PathBuf>, chrome: Option<PathBuf>, window: Range<f64>,
        ranks: Vec<RangeInclusive<u32>>, function: Option<String>
}
implements! { Otf2: Auto + Debug + Clone + Default + PostProcessor }
const _: fn(&Otf2, &Archive, &Progress) -> Result<(Processed, Profile)> = Otf2::analyse;

fields! { Profile => functions: Vec<FunctionProfile>, ranks: Vec<RankProfile> }
implements! { Profile: Auto + Debug + Clone + Default }
const _: fn(&Profile) -> f64 = Profile::mpi_time;
const _: fn(&Profile) -> Option<f64> = Profile::mpi_share;
const _: fn(&Profile) -> Option<f64> = Profile::load_imbalance;

fields! {
    RankProfile => rank: u32, calls: u64, exclusive: f64, mpi_calls: u64, mpi_time: f64, time: f64,
        work: f64, bytes_sent: u64
}
implements! { RankProfile: Auto + Debug + Clone + Default }
const _: fn(&RankProfile) -> Option<f64> = RankProfile::mpi_share;

fields! { Vacc => output: PathBuf, merge: bool, top: usize }
implements! { Vacc: Auto + Debug + Clone + Default + PostProcessor }

fields! { Processed => outputs: Vec<PathBuf>, results: Vec<PerfResult>, warnings: Vec<String> }
implements! { Processed: Auto + Debug + Clone + Default }
const _: fn(&Processed, &mut Test) = Processed::attach;

fn processed_record(it: &Processed, dir: impl AsRef<Path>) -> Result<Vec<String>> {
    Processed::record(it, dir)
}

implements! { Progress: Auto + Debug + Default }
const _: fn(&Progress, u64) = Progress::expect;
const _: fn(&Progress, u64) = Progress::advance;
const _: fn(&Progress) -> (u64, u64) = Progress::bytes;

struct Own;

impl PostProcessor for Own {
    fn process_with(&self, _: &[PathBuf], _: &Progress) -> Result<Processed> {
        unimplemented!()
    }
}

const _: &dyn PostProcessor = &Own;
const _: fn(&Own, &[PathBuf], &Progress) -> Result<Processed> = Own::process_with;
const _: fn(&Own, &[PathBuf]) -> Result<Processed> = Own::process;
