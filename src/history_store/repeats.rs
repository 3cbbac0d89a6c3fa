//! Which rows are the same, although they came by different ways.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::formats::table::{Context, Row, Table};

/// Rows of one run id that lie this close are of one run, in microseconds. Files name the runs of
/// other harnesses, so an id alone may come again every night.
const SAME_RUN: i64 = 12 * 3_600_000_000;

impl Context {
    /// The time that tells it from another run of the same id. An id with a hash needs none.
    fn identifying_time(&self) -> i64 {
        let hash = self.run_id.rsplit_once('@').map(|(_, hash)| hash);
        if hash.is_some_and(|hash| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok()) {
            0
        } else {
            self.time
        }
    }

    /// Whether two contexts with one run id may be of one run.
    fn may_be(&self, other: &Self) -> bool {
        let commits = self.commit.as_ref().zip(other.commit.as_ref());
        let is_other_commit =
            commits.is_some_and(|(own, other)| !own.starts_with(other) && !other.starts_with(own));
        // A run that is added again with another `--commit` keeps its time.
        self.identifying_time().abs_diff(other.identifying_time()) < SAME_RUN as u64
            && (self.time == other.time || !is_other_commit)
    }

    /// The key under which its run is filed, and the others under which the same run may be.
    pub(super) fn keys(&self) -> [u64; 3] {
        let stretch = self.identifying_time().div_euclid(SAME_RUN);
        [0, -1, 1].map(|offset| xxh3_64(format!("{} {}", stretch + offset, self.run_id).as_bytes()))
    }
}

/// The run's id, the machine and environment, the test and rank, the metric, the state and the value.
type Identity<'a> = (&'a str, [&'a Option<String>; 3], &'a str, u32, &'a str, u64);

/// The rows that are there already, each with the contexts in which it is.
#[derive(Default)]
pub(super) struct Seen<'a>(HashMap<Identity<'a>, Vec<&'a Context>>);

fn identity<'a>(table: &'a Table, row: &Row) -> Identity<'a> {
    let (context, subject) = (table.context(row), table.subject(row));
    let value = if row.value.is_nan() { f64::NAN } else { row.value };
    (
        &context.run_id,
        [&context.machine, &context.environment, &subject.metric],
        &subject.name,
        subject.rank.unwrap_or(0),
        &subject.state,
        value.to_bits(),
    )
}

impl<'a> Seen<'a> {
    /// Takes the rows of one file, and says of each whether it is new. A row that the file has twice is so twice.
    pub(super) fn add<'r>(
        &mut self,
        table: &'a Table,
        rows: impl Iterator<Item = &'r Row>,
    ) -> Vec<bool> {
        let mut matched = HashMap::<Identity, Vec<usize>>::default();
        let is_new = |row: &Row| {
            let (identity, context) = (identity(table, row), table.context(row));
            let (known, used) =
                (self.0.entry(identity).or_default(), matched.entry(identity).or_default());
            let same = (0..known.len()).find(|at| known[*at].may_be(context) && !used.contains(at));
            used.push(same.unwrap_or(known.len()));
            known.extend(same.is_none().then_some(context));
            same.is_none()
        };
        rows.map(is_new).collect()
    }
}

/// Removes the rows that an earlier file has, and counts them. `ends` has each file's table and last row.
pub(crate) fn remove(tables: &mut [Table], ends: &[(usize, usize)]) -> usize {
    let mut previous = (0, 0);
    let files = Vec::from_iter(ends.iter().map(|&(table, end)| {
        let (last_table, last_end) = std::mem::replace(&mut previous, (table, end));
        (table, if last_table == table { last_end..end } else { 0..end })
    }));
    // Only runs that lie in several files on one machine are looked at, which are usually none.
    let mut owners = HashMap::<_, HashSet<usize>>::default();
    for (file, (table, rows)) in files.iter().enumerate() {
        let (table, mut is_used) = (&tables[*table], vec![false; tables[*table].contexts.len()]);
        for row in table.rows[rows.clone()]
            .iter()
            .filter(|row| !std::mem::replace(&mut is_used[row.context as usize], true))
        {
            let context = table.context(row);
            owners.entry((context.keys()[0], &context.machine)).or_default().insert(file);
        }
    }
    let is_shared = |context: &Context| {
        let files = context
            .keys()
            .into_iter()
            .filter_map(|key| owners.get(&(key, &context.machine)))
            .flatten();
        HashSet::from_iter(files.take(4)).len() > 1
    };
    // The shards of one run share it too, so one run's rows are held at a time.
    let mut by_run = HashMap::<&str, Vec<(usize, u32)>>::default();
    let shared = Vec::from_iter(
        tables.iter().map(|table| Vec::from_iter(table.contexts.iter().map(is_shared))),
    );
    for (file, (number, rows)) in
        files.iter().enumerate().filter(|(_, (number, _))| shared[*number].contains(&true))
    {
        let table = &tables[*number];
        for at in rows.clone().filter(|at| shared[*number][table.rows[*at].context as usize]) {
            by_run
                .entry(&table.context(&table.rows[at]).run_id)
                .or_default()
                .push((file, at as u32));
        }
    }
    let mut repeats = vec![HashSet::default(); tables.len()];
    for rows in by_run.into_values() {
        let mut seen = Seen::default();
        for rows in rows.chunk_by(|left, right| left.0 == right.0) {
            let number = files[rows[0].0].0;
            let is_new = seen.add(
                &tables[number],
                rows.iter().map(|(_, at)| &tables[number].rows[*at as usize]),
            );
            repeats[number].extend(
                rows.iter().zip(is_new).filter(|(_, is_new)| !is_new).map(|((_, at), _)| *at),
            );
        }
    }
    for (table, repeats) in
        tables.iter_mut().zip(&repeats).filter(|(_, repeats)| !repeats.is_empty())
    {
        let mut numbers = 0..;
        table.rows.retain(|_| numbers.next().is_some_and(|at| !repeats.contains(&at)));
    }
    repeats.iter().map(HashSet::len).sum()
}
