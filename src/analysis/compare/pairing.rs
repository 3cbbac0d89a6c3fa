//! Finds each new test's counterpart in the base.

use foldhash::HashMap;

use super::side::Subject;

pub(super) enum Partner {
    One(usize),
    /// Rows of several stages fit equally well.
    Several(Vec<usize>),
    None,
}

/// The name after each `/` of its path, one of which may end a stage's prefix.
fn without_prefixes(name: &str) -> impl Iterator<Item = &str> {
    let path = &name[..name.find("::").or(name.find('[')).unwrap_or(name.len())];
    path.match_indices('/').take(8).map(move |(at, _)| &name[at + 1..])
}

/// Whether it is a baseline's row, which holds for its kind of GPU alone.
pub(super) fn is_baseline(subject: &Subject) -> bool {
    subject.is_rows && subject.metrics.values().any(|series| series.metric.threshold.is_some())
}

pub(super) fn partners(base: &[Subject], new: &[Subject]) -> Vec<Partner> {
    let rank = |subject: &Subject| subject.latest().rank.unwrap_or(0);
    let (mut whole, mut stripped) =
        (HashMap::<_, Vec<usize>>::default(), HashMap::<_, Vec<usize>>::default());
    for (index, subject) in base.iter().enumerate() {
        whole.entry((subject.join_name.as_str(), rank(subject))).or_default().push(index);
        for name in without_prefixes(&subject.join_name).filter(|_| subject.is_rows) {
            stripped.entry((name, rank(subject))).or_default().push(index);
        }
    }
    let partner = |subject: &Subject| {
        let (name, subtype) = (subject.join_name.as_str(), &subject.latest().device_subtype);
        let own_name = subject.latest().perf_case_name.as_str();
        let shorter = without_prefixes(name).filter(|_| subject.is_rows).map(|name| (&whole, name));
        let searches = [(&whole, name), (&stripped, name)]
            .into_iter()
            .chain(shorter)
            .chain([(&stripped, own_name)]);
        for found in searches.filter_map(|(index, name)| index.get(&(name, rank(subject)))) {
            let fit = |index: &usize| match &base[*index].latest().device_subtype {
                other if other == subtype => Some(0),
                other if other.is_none() || subtype.is_none() => Some(1),
                _ => (!is_baseline(&base[*index])).then_some(2),
            };
            let Some(best) = found.iter().filter_map(fit).min() else { continue };
            return match Vec::from_iter(
                found.iter().copied().filter(|index| fit(index) == Some(best)),
            ) {
                fitting if fitting.len() == 1 => Partner::One(fitting[0]),
                fitting => Partner::Several(fitting),
            };
        }
        Partner::None
    };
    new.iter().map(partner).collect()
}
