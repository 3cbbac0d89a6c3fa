//! What the sessions say of the machine and the commit.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::formats::rabbit::cell_text;
use crate::model::{HostProperties, Map, Run, SessionProperties};
use crate::render::report::address::CommitUrl;
use crate::render::report::banner::{Fact, Facts, minute};
use crate::support::{short_commit, some_of};

pub(super) fn facts(runs: &[Run], commit_url: Option<&CommitUrl>) -> Facts {
    let sessions = || runs.iter().rev().flat_map(|run| &run.sessions);
    let results = || runs.iter().rev().flat_map(|run| &run.results).map(|it| &it.result);
    let each = |of: &dyn Fn(&SessionProperties) -> Option<String>| list(sessions().map(of));
    let of_host = |of: &dyn Fn(&HostProperties) -> Option<String>| {
        each(&|it| of(it.host_properties.as_ref()?))
    };
    let key = |map: &Option<Map>, key: &str| map.as_ref()?.get(key).map(cell_text);
    let hosts = sessions().map(|it| &it.hostname).chain(results().map(|it| &it.hostname));
    let mut gpus = each(&|session| key(&session.gpu_properties, "device_product_name"));
    if gpus.is_empty() {
        gpus = list(results().map(|result| result.device_subtype.clone()));
    }
    let facts = [
        ("Host", list(hosts.cloned())),
        ("GPU", gpus),
        ("GPUs", each(&|session| Some(session.nvidia_device_count?.to_string()))),
        ("Driver", each(&|session| Some(cell_text(&session.nvidia_driver_version)))),
        ("CUDA", each(&|session| Some(cell_text(&session.cuda_version)))),
        ("CPU", of_host(&|host| host.cpu_model.clone())),
        ("CPUs", each(&|session| key(&session.cpu_properties, "cpu_count"))),
        ("System", each(&|session| key(&session.os_properties, "platform"))),
        ("Kernel", of_host(&|host| host.kernel.clone())),
        ("Governor", of_host(&|host| host.governor.clone())),
        ("Software", software(sessions())),
        ("Environment", each(&|session| session.environment.clone())),
        ("Batch", each(&|session| session.batch.clone())),
        ("Shard", each(&|session| session.shard.clone())),
        ("Branch", each(&|session| session.branch().map(str::to_owned))),
        ("Checkout", of_host(&|host| host.dirty?.then(|| "has uncommitted changes".to_owned()))),
        ("CI job", of_host(&|host| host.ci_job_url.clone())),
    ];
    let commits = IndexSet::<_>::from_iter(sessions().filter_map(SessionProperties::commit));
    let commit = Fact {
        link: commit_url.filter(|_| commits.len() == 1).map(|url| url.of(None, &commits[0])),
        ..("Commit", list(commits.iter().map(|commit| Some(short_commit(commit, 12))))).into()
    };
    let time = runs.iter().rev().find_map(Run::began);
    let began = Fact { time, ..("Began", time.map(minute).unwrap_or_default()).into() };
    facts.into_iter().map(Fact::from).chain([commit, began]).collect()
}

/// Each name with its values, such as `python 3.12.3; torch 2.12.0`.
fn software<'a>(sessions: impl Iterator<Item = &'a SessionProperties>) -> String {
    let mut values = BTreeMap::<&str, Vec<Option<String>>>::new();
    for (name, value) in sessions.flat_map(|session| &session.software) {
        values.entry(name).or_default().push(value.to_label());
    }
    let entries = values.into_iter().map(|(name, own)| format!("{name} {}", list(own.into_iter())));
    entries.collect::<Vec<_>>().join("; ")
}

/// Names the first few distinct values.
fn list(values: impl Iterator<Item = Option<String>>) -> String {
    let distinct: IndexSet<String> = values.flatten().filter(|value| !value.is_empty()).collect();
    some_of(&Vec::from_iter(distinct), 4)
}
