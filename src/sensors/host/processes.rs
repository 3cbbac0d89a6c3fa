//! The CPU time of a process and all below it.

use std::fs;
use std::path::Path;

use super::files::text;

/// How often a process is read again because a child of it ended meanwhile.
const TRIES: usize = 3;
/// Each rank reads all the others of its node, which takes quadratic time.
const MOST_RANKS: usize = 128;

/// In clock ticks. sysinfo would read every process of the machine, and miss those that have ended.
pub(super) fn tree_ticks(proc: &Path, pid: u32) -> Option<u64> {
    subtree_ticks(proc, pid, if pid == std::process::id() { usize::MAX } else { MOST_RANKS })
}

fn subtree_ticks(proc: &Path, pid: u32, most_children: usize) -> Option<u64> {
    let folder = proc.join(pid.to_string());
    let (mut before, mut total) = (ticks(&folder)?, None);
    for _ in 0..TRIES {
        let children = children(&folder).filter(|children| children.len() <= most_children)?;
        let below: u64 =
            children.iter().filter_map(|child| subtree_ticks(proc, *child, usize::MAX)).sum();
        // A child that is waited for moves its time to the parent, and would count twice or never.
        let after = ticks(&folder)?;
        total = Some(after.own + after.of_ended_children + below);
        if std::mem::replace(&mut before, after).of_ended_children == after.of_ended_children {
            break;
        }
    }
    total
}

#[derive(Clone, Copy)]
struct Ticks {
    own: u64,
    of_ended_children: u64,
}

fn ticks(process: &Path) -> Option<Ticks> {
    let stat = text(process.join("stat"))?;
    // The command's name comes before these, and may hold spaces and parentheses.
    let mut times = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(str::parse::<u64>);
    let mut user_and_system = || Some(times.next()?.ok()? + times.next()?.ok()?);
    Some(Ticks { own: user_and_system()?, of_ended_children: user_and_system()? })
}

/// `None` on a kernel that does not list them.
fn children(process: &Path) -> Option<Vec<u32>> {
    let threads = fs::read_dir(process.join("task")).ok()?.flatten();
    let lists = Vec::from_iter(threads.filter_map(|thread| text(thread.path().join("children"))));
    let pids = lists.iter().flat_map(|list| list.split_whitespace());
    (!lists.is_empty()).then(|| pids.filter_map(|pid| pid.parse().ok()).collect())
}
