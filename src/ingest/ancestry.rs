//! Asks git for the place of the commits whose rows do not state it, as those of other tools do not.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use foldhash::HashMap;

use crate::dataset::{Context, Table};

/// A commit's depth by first parents, and when it was made.
type Found = (u32, i64);

const SHORTEST_ID: usize = 7;

fn is_commit_id(text: &str) -> bool {
    text.len() >= SHORTEST_ID && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Fills in what the repository of the working directory knows, or else one that holds a given path.
pub(super) fn complete(tables: &mut [Table], paths: &[&Path]) {
    let lacks_depth = |context: &&Context| context.commit_depth.is_none();
    let contexts = tables.iter().flat_map(|table| &table.contexts).filter(lacks_depth);
    let mut wanted: BTreeSet<String> = contexts
        .filter_map(|context| context.commit.clone())
        .filter(|commit| is_commit_id(commit))
        .collect();
    let mut found = HashMap::default();
    for repository in repositories(paths) {
        if wanted.is_empty() {
            break;
        }
        found.extend(ask(&repository, &wanted).unwrap_or_default());
        wanted.retain(|commit| !found.contains_key(commit));
    }
    if found.is_empty() {
        return;
    }
    for table in tables {
        table.edit_contexts(|context| {
            if let Some((depth, time)) =
                context.commit.as_ref().and_then(|commit| found.get(commit))
            {
                context.commit_depth.get_or_insert(*depth);
                context.commit_time.get_or_insert(*time);
            }
        });
    }
}

/// The short id and the subject of each commit after `good` up to `bad`, the latest first, if the
/// working directory's repository has them.
pub(crate) fn commits_between(good: &str, bad: &str) -> Option<Vec<String>> {
    let is_id = |commit: &str| commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    let range = (is_id(good) && is_id(bad)).then(|| format!("{good}..{bad}"))?;
    let arguments = [
        "log",
        "--first-parent",
        "--no-show-signature",
        "--max-count=1000",
        "--format=%h %s",
        &range,
        "--",
    ];
    let lines = git(Path::new("."), &arguments, "")?;
    Some(lines.lines().map(|line| crate::secrets::known().mask(line).into_owned()).collect())
}

/// What people know a commit by.
pub(crate) struct CommitNames {
    pub(crate) subject: String,
    pub(crate) tags: Vec<String>,
}

/// Those that the repository of the working directory has, or else the one that holds `path`.
pub(crate) fn names_of_commits(
    commits: &BTreeSet<&str>,
    path: &Path,
) -> HashMap<String, CommitNames> {
    let ids = commits.iter().filter(|commit| is_commit_id(commit));
    let listed: String = ids.map(|id| format!("{id}\n")).collect();
    let mut found = HashMap::default();
    if listed.is_empty() {
        return found;
    }
    let arguments = [
        "log",
        "--no-walk",
        "--ignore-missing",
        "--stdin",
        "--no-show-signature",
        "--decorate=short",
        "--decorate-refs=refs/tags/",
        "--format=%H%x00%D%x00%s",
    ];
    for repository in repositories(&[path]) {
        for line in git(&repository, &arguments, &listed).unwrap_or_default().lines() {
            let line = crate::secrets::known().mask(line);
            let [id, tags, subject] = line.splitn(3, '\0').collect::<Vec<_>>()[..] else {
                continue;
            };
            let tags: Vec<String> = tags
                .split(", ")
                .filter_map(|tag| tag.strip_prefix("tag: "))
                .map(str::to_owned)
                .collect();
            // A history may have any beginning of an id.
            for short in (SHORTEST_ID..=id.len())
                .filter_map(|length| id.get(..length))
                .filter(|short| commits.contains(short))
            {
                let names = CommitNames { subject: subject.to_owned(), tags: tags.clone() };
                found.entry(short.to_owned()).or_insert(names);
            }
        }
    }
    found
}

fn repositories(paths: &[&Path]) -> indexmap::IndexSet<PathBuf> {
    let root_of = |path: &&Path| {
        let path = path.canonicalize().ok()?;
        path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
    };
    [Path::new(".")].iter().chain(paths).filter_map(root_of).collect()
}

/// `None` if git cannot tell, as in a shallow clone, whose depths are too small.
fn ask(repository: &Path, commits: &BTreeSet<String>) -> Option<HashMap<String, Found>> {
    if git(repository, &["rev-parse", "--is-shallow-repository"], "")?.trim() != "false" {
        return None;
    }
    let listed: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
    let objects =
        git(repository, &["cat-file", "--batch-check=%(objectname) %(objecttype)"], &listed)?;
    let full_ids: Vec<(&String, &str)> = commits
        .iter()
        .zip(objects.lines())
        .filter_map(|(commit, line)| Some((commit, line.strip_suffix(" commit")?)))
        .collect();
    if full_ids.is_empty() {
        return None;
    }

    let tips: String = full_ids.iter().map(|(_, id)| format!("{id}\n")).collect();
    let arguments = [
        "rev-list",
        "--first-parent",
        "--topo-order",
        "--reverse",
        "--timestamp",
        "--parents",
        "--stdin",
    ];
    let ancestors = git(repository, &arguments, &tips)?;
    let mut all = HashMap::<&str, Found>::default();
    for line in ancestors.lines() {
        let mut words = line.split(' ');
        let (seconds, id) = (words.next()?.parse::<i64>().ok()?, words.next()?);
        let parent = words.next().and_then(|parent| all.get(parent));
        all.insert(
            id,
            (parent.map_or(0, |(depth, _)| *depth) + 1, seconds.checked_mul(1_000_000)?),
        );
    }
    Some(
        full_ids
            .into_iter()
            .filter_map(|(commit, id)| Some((commit.clone(), *all.get(id)?)))
            .collect(),
    )
}

fn git(repository: &Path, arguments: &[&str], input: &str) -> Option<String> {
    let mut command = Command::new("git");
    // A partial clone would otherwise fetch each commit that it lacks.
    command.args(["-c", "protocol.allow=never"]).env("GIT_NO_LAZY_FETCH", "1");
    command.args(arguments).current_dir(repository);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut pipe = child.stdin.take()?;
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input.as_bytes()));
        child.wait_with_output()
    });
    String::from_utf8(output.ok().filter(|output| output.status.success())?.stdout).ok()
}
