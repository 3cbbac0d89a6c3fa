//! The CPU time of a process and all below it.

use super::files::Files;

/// How often a process is read again because a child of it ended meanwhile.
const TRIES: usize = 3;
/// Each rank reads all the others of its node, which takes quadratic time.
const MOST_RANKS: usize = 128;
/// Up to this many children, reading them allocates nothing.
const USUAL_CHILDREN: usize = 4096;

pub(super) struct Processes {
    /// The children that have yet to be read, those of the deepest process last.
    unread: Vec<u32>,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self { unread: Vec::with_capacity(USUAL_CHILDREN) }
    }

    /// In clock ticks. sysinfo would read every process of the machine, and miss those that have ended.
    pub(super) fn tree_ticks(&mut self, files: &mut Files, pid: u32) -> Option<u64> {
        let most_children = if pid == std::process::id() { usize::MAX } else { MOST_RANKS };
        self.subtree_ticks(files, pid, most_children)
    }

    fn subtree_ticks(&mut self, files: &mut Files, pid: u32, most_children: usize) -> Option<u64> {
        let (mut before, mut total) = (ticks(files, pid)?, None);
        for _ in 0..TRIES {
            let below = self.ticks_of_children(files, pid, most_children)?;
            // A child that is waited for moves its time to the parent, and would count twice or never.
            let after = ticks(files, pid)?;
            total = Some(after.own + after.of_ended_children + below);
            if std::mem::replace(&mut before, after).of_ended_children == after.of_ended_children {
                break;
            }
        }
        total
    }

    /// `None` if there are too many, or on a kernel that does not list them.
    fn ticks_of_children(&mut self, files: &mut Files, pid: u32, most: usize) -> Option<u64> {
        let first = self.unread.len();
        let mut is_listed = false;
        files.each_numbered(format_args!("proc/{pid}/task"), |files, thread| {
            if let Some(list) = files.text(format_args!("proc/{pid}/task/{thread}/children")) {
                is_listed = true;
                self.unread.extend(list.split_whitespace().flat_map(str::parse::<u32>));
            }
        })?;
        let children = first..self.unread.len();
        let total = (is_listed && children.len() <= most).then(|| {
            let of_child = |index| self.subtree_ticks(files, self.unread[index], usize::MAX);
            children.filter_map(of_child).sum()
        });
        self.unread.truncate(first);
        total
    }
}

#[derive(Clone, Copy)]
struct Ticks {
    own: u64,
    of_ended_children: u64,
}

fn ticks(files: &mut Files, pid: u32) -> Option<Ticks> {
    let stat = files.text(format_args!("proc/{pid}/stat"))?;
    // The command's name comes before these, and may hold spaces and parentheses.
    let mut times = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(str::parse::<u64>);
    let mut user_and_system = || Some(times.next()?.ok()? + times.next()?.ok()?);
    Some(Ticks { own: user_and_system()?, of_ended_children: user_and_system()? })
}
