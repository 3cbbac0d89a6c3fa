//! NVBench's states as results.

use std::path::Path;

use super::{Imported, about, numbering_warning};
use crate::formats::json::Json;
use crate::formats::nvbench::{State, metric_of, states};
use crate::model::SessionProperties;
use crate::support::mean_and_deviation;

pub(super) fn read(root: &Json, path: &Path, warnings: &mut Vec<String>) -> Imported {
    let mut renamed = Vec::new();
    let result = |state: State| {
        let samples =
            state.samples().map_err(|error| warnings.push(state.fallback_warning(&error)));
        let samples = samples.unwrap_or_default();
        warnings.extend(state.mean_warning(mean_and_deviation(&samples).0));
        let result = state.result(metric_of(&samples));
        renamed.extend((state.occurrence > 1).then(|| result.perf_case_name.clone()));
        result
    };
    let results = states(root, path).into_iter().map(result);
    let imported = Imported::of("nvbench", SessionProperties::default(), results);
    warnings
        .extend(about(path, Vec::from_iter(numbering_warning("states share a name", &renamed))));
    imported.run_by(&root["meta"]["argv"][0])
}
