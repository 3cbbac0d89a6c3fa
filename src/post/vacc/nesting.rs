//! Which of a thread's slices lie within which, whether a log has them in the order of their starts or of their ends.

const DEEPEST: usize = 256;
/// Past so many, neighbours that may yet get a parent are joined.
const MOST_SLICES: usize = 4096;

/// In nanoseconds.
#[derive(Clone, Copy)]
struct Slice {
    start: i64,
    end: i64,
    /// Less than its length if it stands for several.
    time: i64,
    name: u64,
}

impl Slice {
    #[inline]
    fn holds(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end && other.start < self.end
    }
}

/// The outermost slices, then those within the last of them, and so on.
#[derive(Default)]
pub(super) struct Nesting {
    slices: Vec<Slice>,
    /// Where each of the inner levels begins.
    levels: Vec<usize>,
}

impl Nesting {
    /// Returns the time that it adds to its name, and the name of its parent, which loses as much.
    #[inline]
    pub(super) fn add(&mut self, start: i64, time: i64, name: u64) -> (i64, Option<u64>) {
        let new = Slice { start, end: start.saturating_add(time), time, name };
        if self.slices.last().is_some_and(|last| last.holds(&new)) && self.levels.len() < DEEPEST {
            self.levels.push(self.slices.len());
        }
        while let Some(&first) = self.levels.last()
            && !self.slices[first - 1].holds(&new)
        {
            self.slices.truncate(first);
            self.levels.pop();
        }
        let (first, mut own) = (self.levels.last().copied().unwrap_or(0), time);
        while self.slices.len() > first
            && let Some(inner) = self.slices.pop_if(|last| new.holds(last) || last.time == 0)
        {
            own = own.saturating_sub(inner.time);
        }
        if self.slices.len() >= MOST_SLICES.max(first + 16) {
            self.join_the_older(first);
        }
        self.slices.push(new);
        (own.max(0), first.checked_sub(1).map(|parent| self.slices[parent].name))
    }

    /// Halves the older half of a level.
    #[cold]
    fn join_the_older(&mut self, first: usize) {
        let older = first..first.midpoint(self.slices.len());
        let join = |two: &[Slice]| {
            let time = two.iter().fold(0, |sum: i64, slice| sum.saturating_add(slice.time));
            Slice { end: two[two.len() - 1].end, time, ..two[0] }
        };
        let joined = Vec::from_iter(self.slices[older.clone()].chunks(2).map(join));
        self.slices.splice(older, joined);
    }
}
