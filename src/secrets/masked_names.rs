//! Keeps apart the tests whose names differ only in their secrets.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{MASK, Secrets};
use crate::model::PerfResult;
use crate::support::lock;

/// The second test with one masked name gets `REDACTED_2` in it, and so on.
///
/// For each masked name, this holds the names that it stands for, in the order in which they came.
#[derive(Default)]
pub(crate) struct MaskedNames(Mutex<HashMap<String, Vec<String>>>);

impl MaskedNames {
    pub(crate) fn mask_new(&self, result: &mut PerfResult) {
        self.mask(result, Secrets::mask_new_result);
    }

    pub(crate) fn mask_stored(&self, result: &mut PerfResult) {
        self.mask(result, Secrets::mask_result);
    }

    fn mask(&self, result: &mut PerfResult, mask_result: fn(&Secrets, &mut PerfResult)) {
        let original = result.perf_case_name.clone();
        mask_result(super::known(), result);
        let name = &mut result.perf_case_name;
        if *name == original {
            return;
        }
        let Some(mask) = name.rfind(MASK) else { return };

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
