//! Pictures that concern several tests. The overview shows the first few, and each has a view.

use std::collections::HashMap;

use askama::Template;

use super::address::address;
use super::page::View;
use super::table::{Cell, Role, Table, row_list};
use crate::render::charts::series_chart;
use crate::render::scaling::{Point, families};
use crate::support::{natural, parallel};

const MOST_PREVIEWS: usize = 6;
const LARGEST_PREVIEW: usize = 500_000;

#[derive(Template)]
#[template(path = "exhibit.html")]
pub(super) struct Exhibit {
    pub(super) title: String,
    pub(super) address: String,
    /// The HTML of each.
    pub(super) figures: Vec<String>,
    /// The tests that it concerns, with their names.
    pub(super) tests: Vec<String>,
}

impl Exhibit {
    fn table(&self) -> Table {
        let link = |test: &String| [Cell::view(test, &address("test", test))];
        Table::new([("test", Role::Name)], self.tests.iter().map(link), 20)
    }
}

pub(super) struct Gallery {
    pub(super) title: &'static str,
    pub(super) exhibits: Vec<Exhibit>,
}

/// A gallery's part of the overview.
#[derive(Template)]
#[template(path = "gallery.html")]
pub(super) struct Section<'a> {
    title: &'static str,
    /// Each exhibit with one figure, and with the rows of its tests.
    previews: Vec<(&'a Exhibit, &'a String, Vec<usize>)>,
    /// Lists the exhibits, unless the previews show them whole.
    table: Option<Table>,
}

impl Gallery {
    /// Charts of the tests that differ only in a number.
    pub(super) fn of_scaling(points: Vec<Point>) -> Self {
        let exhibits = parallel::map(families(points), |family| {
            let plots = family.plots();
            let figures = plots.chunks(1).map(|plot| series_chart(plot, false, None)).collect();
            let mut tests = Vec::from_iter(family.points.iter().map(|point| point.test));
            tests.dedup();
            let mut tests = Vec::from_iter(tests.into_iter().map(str::to_owned));
            tests.sort_by_cached_key(|test| natural(test));
            tests.dedup();
            Exhibit {
                address: address("scaling", &family.title),
                title: family.title,
                figures,
                tests,
            }
        });
        let exhibits = exhibits.into_iter().filter(|exhibit| !exhibit.figures.is_empty()).collect();
        Self { title: "Scaling", exhibits }
    }

    /// For each test's name, the exhibits that concern it.
    pub(super) fn by_test<'a>(
        all: &[&'a Self],
    ) -> HashMap<&'a str, Vec<(&'static str, &'a Exhibit)>> {
        let mut by_test = HashMap::<_, Vec<_>>::new();
        for gallery in all {
            for exhibit in &gallery.exhibits {
                for test in &exhibit.tests {
                    by_test.entry(test.as_str()).or_default().push((gallery.title, exhibit));
                }
            }
        }
        by_test
    }

    pub(super) fn views(&self) -> impl Iterator<Item = View> {
        self.exhibits.iter().map(|it| View { address: it.address.clone(), html: it.to_string() })
    }

    /// Every exhibit has its first figure here before any has its second.
    fn previews(&self) -> Vec<(&Exhibit, &String)> {
        let exhibits = self.exhibits.iter().take(MOST_PREVIEWS).enumerate();
        let all =
            exhibits.flat_map(|(at, it)| (0..it.figures.len()).map(move |figure| (figure, at)));
        let figure =
            |(figure, at): (usize, usize)| (&self.exhibits[at], &self.exhibits[at].figures[figure]);
        let mut chosen =
            Vec::from_iter(all.filter(|place| figure(*place).1.len() <= LARGEST_PREVIEW));
        chosen.sort_unstable();
        chosen.truncate(MOST_PREVIEWS);
        chosen.sort_by_key(|(_, at)| *at);
        chosen.into_iter().map(figure).collect()
    }

    /// `results` is the page's table of all tests. `None` if there is nothing to show.
    pub(super) fn section(&self, results: &Table) -> Option<Section<'_>> {
        if self.exhibits.is_empty() {
            return None;
        }
        let by_name = results.rows_by_name();
        let rows_of = |exhibit: &Exhibit| -> Vec<usize> {
            let rows = exhibit.tests.iter().filter_map(|test| by_name.get(test.as_str()));
            rows.flatten().copied().collect()
        };
        let previews = self.previews().into_iter();
        let previews: Vec<_> = previews.map(|(it, figure)| (it, figure, rows_of(it))).collect();

        let count = |count: usize| Cell::Number(count.to_string(), count as f64);
        let row = |it: &Exhibit| {
            [Cell::view(&it.title, &it.address), count(it.tests.len()), count(it.figures.len())]
        };
        let columns = [("name", Role::Name), ("tests", Role::Titled), ("charts", Role::Titled)];
        let figures: usize = self.exhibits.iter().map(|it| it.figures.len()).sum();
        let table = (figures > previews.len()).then(|| {
            let mut table = Table::new(columns, self.exhibits.iter().map(row), 10);
            table.related = self.exhibits.iter().map(rows_of).collect();
            table
        });
        Some(Section { title: self.title, previews, table })
    }
}
