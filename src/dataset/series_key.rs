//! The one key of a series: a test and its rank, a machine with an environment, and a metric.
//!
//! A branch is part of it too, by the choice of the runs that a dataset holds.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use string_interner::Symbol;

use super::groups::Groups;
use super::subjects::{Subjects, Text};
use super::table::{Row, Table, ranks};

/// The older and the newer name of one metric in TensorRT-LLM's results.
const RENAMED_METRIC: [&str; 2] = ["token_throughput", "total_output_throughput"];
const NONE: u32 = u32::MAX;

/// Its numbers mean nothing outside their dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SeriesKey {
    /// Of a name and a rank.
    pub(crate) test: u32,
    /// Of a machine and an environment.
    pub(crate) setup: u32,
    /// Of a name in lower case. `None` is for a test's rows without a valid value.
    pub(crate) metric: Option<u32>,
}

/// What a dataset is for, which decides how its tests are named and ordered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Tests come in the order of their names, so that no list depends on the order of the files.
    History,
    /// Tests come in the order of their rows, and go by the names that a baseline lists them under.
    Comparison,
}

/// Numbers the series of a table as it meets their rows.
pub(super) struct Numbering {
    /// For each subject, the number of its test and metric in `pairs`.
    pair_of_subject: Vec<u32>,
    setup_of_context: Vec<u32>,
    /// Tests with metrics. Each has the setup on which it was first met, and the number of that series.
    pairs: Vec<(u32, Option<u32>, u32, u32)>,
    /// The series of a test's other setups.
    others: HashMap<(u32, u32), u32>,
    pub(super) keys: Vec<SeriesKey>,
}

impl Numbering {
    pub(super) fn of(table: &Table, purpose: Purpose) -> Self {
        let setups: IndexSet<_, RandomState> =
            table.contexts.iter().map(|context| (&context.machine, &context.environment)).collect();
        let setup_ranks = ranks(setups.iter());
        let setup_of_context = table.contexts.iter().map(|context| {
            let index = setups.get_index_of(&(&context.machine, &context.environment));
            setup_ranks[index.expect("every context's setup was collected")]
        });
        let mut numbering = Self {
            pair_of_subject: vec![NONE; table.subjects.len()],
            setup_of_context: setup_of_context.collect(),
            pairs: Vec::new(),
            others: HashMap::default(),
            keys: Vec::new(),
        };
        numbering.number_pairs(table, purpose);
        numbering
    }

    /// Goes by the rows, since the numbers of the subjects depend on which thread read them first.
    fn number_pairs(&mut self, table: &Table, purpose: Purpose) {
        let subjects = &table.subjects;
        let metric_names = metric_names(table);
        let mut tests = Tests::new(subjects);
        let mut metrics = IndexSet::<&str, RandomState>::default();
        let mut metric_of_measure = vec![NONE; metric_names.len()];
        let mut by_test = Groups::default();
        for row in &table.rows {
            if self.pair_of_subject[row.subject as usize] != NONE {
                continue;
            }
            let parts = subjects.parts(row.subject);
            let listed_as = parts.listed_as.filter(|_| purpose == Purpose::Comparison);
            let test = tests.number(listed_as.unwrap_or(parts.name), parts.rank.unwrap_or(0));
            let measure = parts.measure().filter(|_| subjects.ending(row.subject).is_valid());
            let metric = measure.map(|measure| {
                if metric_of_measure[measure] == NONE {
                    metric_of_measure[measure] =
                        metrics.insert_full(&metric_names[measure]).0 as u32;
                }
                metric_of_measure[measure]
            });
            let key_of = |pair: usize| (self.pairs[pair].0, self.pairs[pair].1);
            let pair = by_test.number(test as usize, (test, metric), key_of);
            if pair as usize == self.pairs.len() {
                self.pairs.push((test, metric, NONE, NONE));
            }
            self.pair_of_subject[row.subject as usize] = pair;
        }
        if purpose == Purpose::History {
            let test_ranks =
                ranks(tests.all.iter().map(|(name, rank)| (subjects.text(*name), rank)));
            let metric_ranks = ranks(metrics.iter());
            for (test, metric, ..) in &mut self.pairs {
                *test = test_ranks[*test as usize];
                *metric = metric.map(|metric| metric_ranks[metric as usize]);
            }
        }
    }

    /// The number of a row's series, which is its index in `keys`.
    #[inline]
    pub(super) fn series_of(&mut self, row: &Row) -> usize {
        let pair = self.pair_of_subject[row.subject as usize];
        let setup = self.setup_of_context[row.context as usize];
        let (test, metric, first_setup, first_series) = &mut self.pairs[pair as usize];
        if *first_setup == setup {
            return *first_series as usize;
        }
        let mut add = || {
            self.keys.push(SeriesKey { test: *test, setup, metric: *metric });
            self.keys.len() as u32 - 1
        };
        if *first_setup == NONE {
            (*first_setup, *first_series) = (setup, add());
            return *first_series as usize;
        }
        *self.others.entry((pair, setup)).or_insert_with(add) as usize
    }
}

/// Numbers names with ranks. Most tests have no rank, and need no hashing.
struct Tests {
    all: Vec<(Text, u32)>,
    of_rank_0: Vec<u32>,
    of_other_ranks: HashMap<(Text, u32), u32>,
}

impl Tests {
    fn new(subjects: &Subjects) -> Self {
        let of_rank_0 = vec![NONE; subjects.text_count()];
        Self { all: Vec::new(), of_rank_0, of_other_ranks: HashMap::default() }
    }

    fn number(&mut self, name: Text, rank: u32) -> u32 {
        let number = match rank {
            0 => &mut self.of_rank_0[name.to_usize()],
            _ => self.of_other_ranks.entry((name, rank)).or_insert(NONE),
        };
        if *number == NONE {
            *number = self.all.len() as u32;
            self.all.push((name, rank));
        }
        *number
    }
}

/// For each measure, the name that its series goes by.
fn metric_names(table: &Table) -> Vec<String> {
    let mut names: Vec<String> =
        table.subjects.measures().map(|measure| measure.name.to_lowercase()).collect();
    let [older, newer] = RENAMED_METRIC;
    if !RENAMED_METRIC.iter().all(|wanted| names.iter().any(|name| name == wanted)) {
        return names;
    }
    // A result that has both means two things by them.
    let results_with = |wanted: &str| -> HashSet<(u32, Text)> {
        let has = |row: &&Row| {
            table.subjects.parts(row.subject).measure().is_some_and(|at| names[at] == wanted)
        };
        table
            .rows
            .iter()
            .filter(has)
            .map(|row| (row.context, table.subjects.parts(row.subject).name))
            .collect()
    };
    if results_with(older).is_disjoint(&results_with(newer)) {
        names.iter_mut().filter(|name| *name == older).for_each(|name| *name = newer.to_owned());
    }
    names
}
