//! `perfscribe::compare`.

use std::path::PathBuf;

use perfscribe::Result;
use perfscribe::compare::{Comparison, Gate, Row, Verdict};

implements! { Gate: Default }
const _: fn(&Gate, &[PathBuf], &[PathBuf]) -> Result<Comparison> = Gate::compare;

fields! { Comparison => rows: Vec<Row> }
fields! { Row => name: String, metric: String, verdict: Verdict }

const _: [Verdict; 6] = [
    Verdict::Regressed,
    Verdict::Inconclusive,
    Verdict::Missing,
    Verdict::Improved,
    Verdict::New,
    Verdict::Unchanged,
];
