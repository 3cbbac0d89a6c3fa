//! The charts above the findings: the index of all tests, and the headline metrics.

use askama::Template;

use super::chart::{Chart, Figure, Timeline};
use super::series::{Test, chart_address};
use crate::judge::history::index::Index;
use crate::support::{counted, natural};

/// More would push the findings out of sight.
const MOST_HEADLINES: usize = 8;

#[derive(Template)]
#[template(path = "trend/picture.html")]
pub(super) struct Picture<'a> {
    /// The JSON of its chart.
    index: Option<String>,
    headlines: Vec<(&'a str, &'a Figure)>,
    /// Says that there are more headlines than these.
    pub(super) warning: Option<String>,
}

impl<'a> Picture<'a> {
    pub(super) fn new(index: &Index, tests: &'a [Test], timeline: &Timeline) -> Self {
        let mut headlines = Vec::new();
        for test in tests {
            let own = test.figures.iter().filter(|figure| figure.is_headline);
            headlines.extend(own.map(|figure| (&*test.name, figure)));
        }
        headlines.sort_by_cached_key(|(test, _)| natural(test));
        let warning = (headlines.len() > MOST_HEADLINES).then(|| {
            let all = counted(headlines.len() as u64, "headline");
            format!(
                "only the first {MOST_HEADLINES} of {all} are drawn; give their rules a `test` to choose"
            )
        });
        headlines.truncate(MOST_HEADLINES);
        let index = Chart::of_index(index, timeline).map(|chart| chart.json());
        Self { index, headlines, warning }
    }
}
