//! Keeps apart the tests whose names differ only in their secrets.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::model::PerfResult;
use crate::secrets::{self, MASK};
use crate::support::lock;

/// For each masked name, the names that it stands for, in the order in which they came.
#[derive(Default)]
pub(super) struct MaskedNames(Mutex<HashMap<String, Vec<String>>>);

impl MaskedNames {
    /// Masks a result. The second test with one masked name gets `REDACTED_2` in it, and so on.
    pub(super) fn mask(&self, result: &mut PerfResult) {
        let original = result.perf_case_name.clone();
        secrets::known().mask_result(result);
        let name = &mut result.perf_case_name;
        let Some(mask) = name.rfind(MASK).filter(|_| *name != original) else { return };

        let mut all = lock(&self.0);
        let originals = all.entry(name.clone()).or_default();
        let index = originals.iter().position(|known| *known == original).unwrap_or_else(|| {
            originals.push(original);
            originals.len() - 1
        });
        if index > 0 {
            name.insert_str(mask + MASK.len(), &format!("_{}", index + 1));
        }
    }
}
