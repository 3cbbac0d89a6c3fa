//! What the feature `analysis` adds at the top of the crate.

use std::path::{Path, PathBuf};

use perfscribe::compare::Gate;
use perfscribe::rabbit::Format;
use perfscribe::{Contents, Conversion, Result, Validation};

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

fn validate(path: impl AsRef<Path>) -> Result<Validation> {
    perfscribe::validate(path)
}
