//! When the runs took place that state no time, and which files are of one night.

use std::collections::{HashMap, HashSet};

use super::labels::NUMBER;
use crate::ingest::source::{Source, SourceKind};
use crate::support::natural;

/// Gives each labelled source the numbers in its path that tell its night.
pub(super) fn find_stamps(sources: &mut [Source]) {
    let numbers = |text: &str| -> Vec<String> {
        NUMBER.find_iter(text).map(|number| number.as_str().to_owned()).collect()
    };
    let mut by_label = HashMap::<_, Vec<&mut Vec<String>>>::new();
    for source in sources.iter_mut().filter(|source| source.kind != SourceKind::Journal) {
        source.stamp = numbers(&source.place.path);
        for own in numbers(&source.label) {
            if let Some(position) = source.stamp.iter().rposition(|number| *number == own) {
                source.stamp.remove(position);
            }
        }
        by_label.entry((source.given, &source.label)).or_default().push(&mut source.stamp);
    }
    // A number that every night has, as in `sha256-1.json`, says nothing of their order.
    for mut stamps in by_label.into_values().filter(|stamps| stamps.len() > 1) {
        while stamps.iter().all(|stamp| stamp.len() > 1 && stamp[0] == stamps[0][0]) {
            stamps.iter_mut().for_each(|stamp| _ = stamp.remove(0));
        }
    }
}

fn is_commit_id(number: &str) -> bool {
    number.contains(char::is_alphabetic)
}

/// Undated runs get the times at which their files last changed. A copy or a checkout scrambles
/// those, so they are dealt out in the order of the numbers in the names.
pub(super) fn date_by_files(sources: &mut [Source]) {
    for is_new in [false, true] {
        let mut side: Vec<&mut Source> =
            sources.iter_mut().filter(|source| source.is_new == is_new).collect();
        for source in side.iter_mut().filter(|source| !source.is_dated) {
            let changed = source.real_path.metadata().and_then(|file| file.modified());
            source.time = changed
                .map_or(0, |time| chrono::DateTime::<chrono::Utc>::from(time).timestamp_micros());
        }
        if side.iter().any(|source| source.stamp.iter().any(|number| is_commit_id(number))) {
            side.sort_by_key(|source| source.time);
        } else {
            side.sort_by_cached_key(|source| {
                (source.stamp.is_empty(), natural(&source.stamp.join(" ")))
            });
        }
        let undated = side.iter().filter(|source| !source.is_dated);
        let mut times: Vec<i64> = undated.map(|source| source.time).collect();
        times.sort_unstable();
        for (order, (source, time)) in
            (0..).zip(side.iter_mut().filter(|source| !source.is_dated).zip(times))
        {
            source.time = time + order;
        }
        // A file that nothing was written to belongs right after the one before it.
        for index in 1..side.len() {
            if side[index].place.is_blank && side[index - 1].is_dated {
                side[index].time = side[index - 1].time + 1;
            }
        }
    }
}

/// Files of other harnesses with the same stamp and different labels are one batch, as those of
/// `9/sort.json` and `9/hash.json` are.
pub(super) fn batch_by_stamps(sources: &mut [Source]) {
    let is_stamped = |source: &Source| source.kind == SourceKind::File && !source.stamp.is_empty();
    let mut nights = HashMap::<_, (HashSet<String>, i64)>::new();
    for source in sources.iter().filter(|source| is_stamped(source)) {
        let (labels, began) = nights
            .entry((source.given, source.stamp.clone()))
            .or_insert((HashSet::new(), i64::MAX));
        labels.insert(source.label.clone());
        *began = source.time.min(*began);
    }
    for source in sources.iter_mut().filter(|source| is_stamped(source)) {
        let (labels, began) = &nights[&(source.given, source.stamp.clone())];
        if labels.len() > 1 {
            // Another folder may count its nights with the same numbers.
            source.batch = Some(format!("{}@{}", source.stamp.join("-"), began / 1_000_000));
        }
    }
}

/// Whether anything but the files' times says which of two files is the later run.
pub(crate) fn is_order_known(earlier: &Source, later: &Source) -> bool {
    if [earlier, later].iter().any(|source| source.kind != SourceKind::File)
        || (earlier.is_dated && later.is_dated)
    {
        return true;
    }
    match earlier.stamp.iter().zip(&later.stamp).find(|(earlier, later)| earlier != later) {
        Some((earlier, later)) => !is_commit_id(earlier) && !is_commit_id(later),
        None => earlier.stamp != later.stamp || earlier.label == later.label,
    }
}
