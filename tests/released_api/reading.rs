//! What the feature `analysis` adds at the top of the crate.

use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};

use perfscribe::compare::Gate;
use perfscribe::rabbit::{Format, KeyTable, Layout};
use perfscribe::{
    CheckedFile, Contents, Conversion, Finding, GpuProperties, Metric, PerfResult, Result,
    SessionProperties, Severity, Validation, Value,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Auto;

fields! {
    Finding => severity: Severity, file: PathBuf, line: Option<u64>, column: Option<String>,
        found: String, expected: String, count: u64, last_line: Option<u64>
}
implements! { Finding: Auto + Debug + Clone + PartialEq + Eq + Serialize + Display }

const _: [Severity; 2] = [Severity::Warning, Severity::Error];
implements! {
    Severity: Auto + Debug + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Serialize + Display
}

fields! { Conversion => written: Vec<(PathBuf, u64)>, warnings: Vec<String>, errors: Vec<String> }
implements! { Conversion: Auto + Debug + Clone + Default }

fn convert(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    formats: &[Format],
) -> Result<Conversion> {
    perfscribe::convert(source, target, formats)
}

fn load(path: impl AsRef<Path>) -> Result<Contents> {
    perfscribe::load(path)
}

fn report(
    path: impl AsRef<Path>,
    base: &[PathBuf],
    gate: &Gate,
    output: impl AsRef<Path>,
) -> Result<Vec<String>> {
    perfscribe::report(path, base, gate, output)
}

const _: fn(&str) -> Result<String> = perfscribe::schema;

fn schema_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    perfscribe::schema_names()
}

fields! { CheckedFile => file: PathBuf, schema: Option<&'static str>, rows: u64 }
implements! { CheckedFile: Auto + Debug + Clone + Serialize }

fields! { Validation => files: Vec<CheckedFile>, findings: Vec<Finding> }
implements! { Validation: Auto + Debug + Clone + Default + Serialize }
const _: fn(&Validation, Severity) -> usize = Validation::count;

fn validate(path: impl AsRef<Path>) -> Result<Validation> {
    perfscribe::validate(path)
}

implements! { KeyTable: JsonSchema }
implements! { Format: JsonSchema }
implements! { Layout: JsonSchema }
implements! { GpuProperties: JsonSchema }
implements! { Metric: JsonSchema }
implements! { PerfResult: JsonSchema }
implements! { SessionProperties: JsonSchema }
implements! { Value: JsonSchema }
