//! Samples from RABBIT files, and which test a row of `gpu_monitoring.csv` belongs to.

use indexmap::{IndexMap, IndexSet};

use super::fingerprint::sample_identity;
use super::gather::Gathered;
use super::spool::SampleSpool;
use super::tests_of_rows::Test;
use crate::formats::rabbit::{Pairing, SampleScope, Samples, Subject, View, cell_text};
use crate::model::{Fields, GpuSample, GpuUsage, Timestamp, UsageMeter, VisitSample};
use crate::run_dir::{Journals, Multiset};
use crate::support::Result;

const SECOND: i64 = 1_000_000;
/// Every time zone is a multiple of this from UTC.
const ZONE_STEP: i64 = 900 * SECOND;
const FARTHEST_ZONE: i64 = 14 * 3600 * SECOND / ZONE_STEP;
/// Real runs sample for a moment before and after a test's times.
const SLACK: i64 = 5 * SECOND;
const MOST_TIMES: usize = 1024;
const MOST_OVERLAPS_SEARCHED: usize = 64;
const MOST_GPUS_SUMMARISED: usize = 1024;

/// Some samples in the spool, and their summary.
#[derive(Default)]
pub(super) struct SampleList {
    pub(super) id: u64,
    pub(super) uuid: Option<String>,
    /// Maps each GPU's index to the summary of its samples and the time of the last one.
    meters: IndexMap<Option<u32>, (UsageMeter, Option<Timestamp>)>,
}

impl SampleList {
    fn note(&mut self, sample: &GpuSample) {
        if self.meters.len() < MOST_GPUS_SUMMARISED {
            let (meter, last) = self.meters.entry(sample.gpu_id).or_default();
            meter.add(sample);
            *last = sample.timestamp;
        }
    }

    /// Detects repeated samples, since harnesses write a command's samples again for each metric.
    fn is_repeat(&self, sample: &GpuSample) -> bool {
        let last = self.meters.get(&sample.gpu_id).and_then(|(_, last)| *last);
        let times = last.zip(sample.timestamp);
        times.is_some_and(|(last, time)| time.unix_micros() <= last.unix_micros())
    }

    pub(super) fn usage(&self) -> impl Iterator<Item = GpuUsage> {
        let uuid = self.uuid.as_ref().filter(|_| self.meters.len() == 1);
        self.meters.iter().map(move |(id, (meter, _))| meter.usage(*id, uuid.cloned()))
    }
}

#[derive(Default)]
pub(super) struct SampleStore {
    pub(super) spool: SampleSpool,
    pub(super) columns: IndexSet<String>,
}

impl SampleStore {
    pub(super) fn new_list(&mut self, uuid: Option<&str>) -> SampleList {
        let (id, uuid) = (self.spool.new_list(), uuid.map(str::to_owned));
        SampleList { id, uuid, meters: IndexMap::new() }
    }

    pub(super) fn add(&mut self, list: &mut SampleList, sample: GpuSample) -> Result<()> {
        list.note(&sample);
        self.spool.add(&[list.id], sample)
    }
}

/// The samples of `gpu_monitoring.csv` or `.yml`.
#[derive(Default)]
pub(super) struct Flat {
    /// The id of the list of all samples that no journal holds.
    pub(super) all: Option<u64>,
    pub(super) unassigned: Option<SampleList>,
    /// How many of those samples were not assigned to a test.
    pub(super) left_over: u64,
}

struct Window {
    start: i64,
    /// Results have whole seconds, so this is a second after the end as it was written.
    end: i64,
    /// The latest end of this window and those that start before it.
    reach: i64,
    gpus: Option<Vec<u32>>,
    test: usize,
}

struct Windows(Vec<Window>);

impl Windows {
    /// Samples are in local time and results in UTC. The zone is the one that puts most of these
    /// times within tests, unless another puts as many within other tests.
    fn zone(&self, times: &[i64]) -> Option<i64> {
        let test_at = |time: i64| {
            let latest = self.begun_by(time + SLACK).last()?;
            (time < latest.reach + SLACK).then_some(latest.test)
        };
        let fit = |step: i64| {
            let tests = Vec::from_iter(times.iter().map(|time| test_at(time - step * ZONE_STEP)));
            (tests.iter().flatten().count(), step.abs(), step * ZONE_STEP, tests)
        };
        let mut fits = Vec::from_iter((-FARTHEST_ZONE..=FARTHEST_ZONE).map(fit));
        fits.sort_by_key(|(count, distance, ..)| (std::cmp::Reverse(*count), *distance));
        let (most, _, zone, tests) = &fits[0];
        fits.iter().all(|(count, .., others)| count < most || others == tests).then_some(*zone)
    }

    /// The test that ran on the GPU at that time, if exactly one did.
    fn only_test(&self, time: i64, gpu: Option<u32>) -> Option<usize> {
        let nearby = self.begun_by(time).iter().rev().take_while(|window| window.reach > time);
        let mut found = None;
        for (searched, Window { end, gpus, test, .. }) in nearby.enumerate() {
            let has_gpu = gpus.as_ref().zip(gpu).is_none_or(|(gpus, gpu)| gpus.contains(&gpu));
            let is_second_match = *end > time && has_gpu && found.replace(*test).is_some();
            if is_second_match || searched == MOST_OVERLAPS_SEARCHED {
                return None;
            }
        }
        found
    }

    fn begun_by(&self, time: i64) -> &[Window] {
        &self.0[..self.0.partition_point(|window| window.start <= time)]
    }
}

impl Gathered {
    fn windows(&self) -> Windows {
        let window = |(index, test): (usize, &Test)| {
            let times = |name| test.rows(self).filter_map(move |row| row.time(name));
            let listed = test.rows(self).find_map(|row| row.get("gpu_idx")).map(cell_text);
            let gpus = listed.and_then(|list| {
                list.trim_matches(['[', ']']).split(',').map(|id| id.trim().parse().ok()).collect()
            });
            let start = times("start_timestamp").map(Timestamp::unix_micros).min()?;
            let end = times("end_timestamp").map(Timestamp::unix_micros).max()? + SECOND;
            Some(Window { start, end, reach: end, gpus, test: index })
        };
        let mut windows: Vec<Window> = self.tests.iter().enumerate().filter_map(window).collect();
        windows.sort_by_key(|window| window.start);
        let mut reach = i64::MIN;
        for window in &mut windows {
            reach = reach.max(window.end);
            window.reach = reach;
        }
        Windows(windows)
    }

    /// Gives the samples of `list` to the tests during which they were taken.
    pub(super) fn assign_flat_samples(
        &mut self,
        list: u64,
        journals: Option<&Journals>,
    ) -> Result<()> {
        let samples = self.store.spool.list(list)?;
        let is_own = journals.map(|journals| own_samples(&samples, journals)).transpose()?;
        let mut is_own = is_own.into_iter().flatten();
        let mut embedded = Multiset::default();
        for list in self.results.iter().chain(&self.metrics).flat_map(|row| &row.samples) {
            count(&self.store.spool.list(list.id)?, SampleScope::All, &mut embedded)?;
        }
        let has_samples = |test: &Test| test.rows(self).any(|row| !row.samples.is_empty());
        let has_own = Vec::from_iter(self.tests.iter().map(has_samples));
        let windows = self.windows();
        let zone = windows.zone(&spread_times(&self.store.spool.list(list)?)?);
        let Self { store, tests, flat, .. } = self;
        let all = journals.map(|_| store.spool.new_list());
        let mut unassigned = store.new_list(None);
        store.spool.list(list)?.each(SampleScope::All, &mut |sample| {
            if is_own.next() == Some(true) {
                return Ok(());
            }
            let test = sample.timestamp.and_then(|time| {
                let zone = if time.offset_minutes().is_some() { 0 } else { zone? };
                windows.only_test(time.unix_micros() - zone, sample.gpu_id)
            });
            let is_embedded = embedded.take(sample_identity(sample));
            let target = match test {
                _ if is_embedded => None,
                Some(test) if has_own[test] => None,
                Some(test) => Some(tests[test].samples.get_or_insert_with(|| store.new_list(None)))
                    .filter(|list| !list.is_repeat(sample)),
                None => Some(&mut unassigned),
            };
            flat.left_over += u64::from(!is_embedded && (test.is_none() || target.is_none()));
            let mut lists = Vec::from_iter(all);
            if let Some(list) = target {
                list.note(sample);
                lists.push(list.id);
            }
            if lists.is_empty() { Ok(()) } else { store.spool.add(&lists, sample.clone()) }
        })?;
        (flat.all, flat.unassigned) = (all.or(Some(list)), Some(unassigned));
        Ok(())
    }
}

/// For each of a file's samples, whether it stands for one of the journals' by [`Pairing`]'s rule.
fn own_samples(samples: &dyn Samples, journals: &Journals) -> Result<Vec<bool>> {
    let each_journaled = |visit: VisitSample| {
        journals.each_in(View::SamplesCsv, |test| test.samples.each(SampleScope::FirstShown, visit))
    };
    let subject = |sample: &GpuSample| {
        let cells = Vec::from_iter(
            GpuSample::KEYS.iter().filter_map(|key| Some((*key, sample.field(key)?))),
        );
        Subject::of(cells.iter().map(|(key, value)| (*key, value)))
    };
    let (mut unseen, mut is_own, mut missing) = (Multiset::default(), Vec::new(), Vec::new());
    each_journaled(&mut |sample| {
        unseen.add(sample_identity(sample));
        Ok(())
    })?;
    samples.each(SampleScope::All, &mut |sample| {
        is_own.push(unseen.take(sample_identity(sample)));
        Ok(())
    })?;
    if unseen.is_empty() || !is_own.contains(&false) {
        return Ok(is_own);
    }
    each_journaled(&mut |sample| {
        missing.extend(unseen.take(sample_identity(sample)).then(|| subject(sample)));
        Ok(())
    })?;
    let (mut pairing, mut marks, mut others) = (Pairing::default(), is_own.iter_mut(), Vec::new());
    samples.each(SampleScope::All, &mut |sample| {
        if let Some(mark) = marks.next().filter(|is_own| !**is_own) {
            pairing.push(&subject(sample));
            others.push(mark);
        }
        Ok(())
    })?;
    pairing.claim_all(&missing).into_iter().flatten().for_each(|index| *others[index] = true);
    Ok(is_own)
}

/// Picks local times that are spread evenly over a list of samples.
fn spread_times(samples: &dyn Samples) -> Result<Vec<i64>> {
    let (mut times, mut seen, mut stride) = (Vec::new(), 0_u64, 1);
    samples.each(SampleScope::All, &mut |sample| {
        if let Some(time) = sample.timestamp.filter(|time| time.offset_minutes().is_none()) {
            times.extend(seen.is_multiple_of(stride).then(|| time.unix_micros()));
            seen += 1;
        }
        if times.len() == MOST_TIMES {
            (times, stride) = (times.iter().copied().step_by(2).collect(), 2 * stride);
        }
        Ok(())
    })?;
    Ok(times)
}

pub(super) fn count(
    samples: &dyn Samples,
    scope: SampleScope,
    hashes: &mut Multiset,
) -> Result<()> {
    samples.each(scope, &mut |sample| {
        hashes.add(sample_identity(sample));
        Ok(())
    })
}
