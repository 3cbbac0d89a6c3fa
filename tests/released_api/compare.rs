//! `perfscribe::compare`.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use perfscribe::compare::{Comparison, Evidence, Gate, Row, Rule, Verdict};
use perfscribe::{Better, Result};
use serde::{Deserialize, Serialize};

use crate::Auto;

fields! { Gate => limit: f64, false_discovery_rate: f64, rules: Vec<Rule> }
implements! { Gate: Auto + Debug + Clone + for<'de> Deserialize<'de> + Default }
const _: fn(&Gate, &[PathBuf], &[PathBuf]) -> Result<Comparison> = Gate::compare;

fn gate_from_file(path: impl AsRef<Path>) -> Result<Gate> {
    Gate::from_file(path)
}

fields! {
    Rule => name: Option<String>, test: Option<String>, limit: Option<f64>, absolute: Option<f64>,
        better: Option<Better>, ignore: Option<bool>
}
implements! { Rule: Auto + Debug + Clone + Default + for<'de> Deserialize<'de> }

const _: [Verdict; 6] = [
    Verdict::Regressed,
    Verdict::Inconclusive,
    Verdict::Missing,
    Verdict::Improved,
    Verdict::New,
    Verdict::Unchanged,
];
implements! { Verdict: Auto + Debug + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Serialize }
const _: fn(Verdict) -> &'static str = Verdict::as_str;

const _: [Evidence; 5] =
    [Evidence::Thresholds, Evidence::Runs, Evidence::Samples, Evidence::Size, Evidence::Failure];
implements! { Evidence: Auto + Debug + Clone + Copy + PartialEq + Eq + Serialize }

fields! {
    Row => name: String, rank: Option<u32>, metric: String, verdict: Verdict,
        evidence: Option<Evidence>, unit: Option<String>, better: Better, base: Option<f64>,
        new: Option<f64>, change: Option<f64>, interval: Option<(f64, f64)>, p_value: Option<f64>,
        q_value: Option<f64>, runs: (usize, usize), notes: Vec<String>
}
implements! { Row: Auto + Debug + Clone + Serialize }

fields! { Comparison => rows: Vec<Row>, notes: Vec<String>, warnings: Vec<String> }
implements! { Comparison: Auto + Debug + Clone + Serialize }
const _: fn(&Comparison, Verdict) -> usize = Comparison::count;

fn comparison_update_baseline(it: &Comparison, path: impl AsRef<Path>) -> Result<usize> {
    Comparison::update_baseline(it, path)
}
