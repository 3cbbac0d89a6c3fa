//! Brings what earlier releases wrote into today's form, as it is read.

use super::{Event, Finish, SessionEntry};
use crate::model::Metric;

/// `marks_presets` is from the header of the event's journal.
pub(super) fn upgrade(event: &mut Event, marks_presets: bool) {
    let metrics = match event {
        Event::Session(session) => {
            move_into_properties(session);
            return;
        }
        Event::Finish(finish) => {
            move_into_result(finish);
            &mut finish.result.metrics[..]
        }
        Event::Start(start) => &mut start.result.metrics[..],
        Event::Metric(added) => std::slice::from_mut(&mut added.metric),
        _ => return,
    };
    if !marks_presets {
        metrics.iter_mut().for_each(infer_preset);
    }
}

fn move_into_properties(session: &mut SessionEntry) {
    if let Some(host) = session.host_properties.take() {
        session.properties.host_properties.get_or_insert(host);
    }
}

fn move_into_result(finish: &mut Finish) {
    if let Some(usage) = finish.host_usage.take() {
        finish.result.host_usage.get_or_insert(usage);
    }
    finish.result.omissions.append(&mut finish.omissions);
    for (gpu, scope) in finish.result.gpu_usage.iter_mut().zip(finish.gpu_scopes.drain(..)) {
        gpu.shared = scope.shared;
        gpu.timed_part = scope.timed_part;
    }
}

/// These journals do not say which metrics came from a preset, so the presets' names and values
/// must tell. They do mark a threshold that the user put in the place of a preset's.
fn infer_preset(metric: &mut Metric) {
    let endings = ["_TIME", "_THROUGHPUT", "KV_CACHE_SIZE"];
    let has_preset_name = endings.iter().any(|ending| metric.name.ends_with(ending));
    let absolute = metric.absolute_threshold.map(|threshold| threshold.as_f64());
    if !has_preset_name || !matches!(absolute, Some(10.0 | 50.0)) {
        return;
    }
    if metric.threshold == Some(0.1) && !metric.extra.contains_key("own_threshold") {
        metric.threshold_from_preset = Some(true);
    }
    if !metric.extra.contains_key("own_absolute_threshold") {
        metric.absolute_threshold_from_preset = Some(true);
    }
}
