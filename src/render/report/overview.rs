//! The top of the page: the verdict, the machine and the table of results.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::html::Html;
use crate::analysis::compare::{Comparison, Row, Verdict};
use crate::formats::rabbit::cell_text;
use crate::model::{Map, Metric, PerfResult, RecordedTest, Run, SessionProperties};
use crate::support::{counted, quantity, some_of, with_rank};

const MOST_VERDICTS_LISTED: usize = 100;
/// The script shows more on demand. Without it, all rows show.
const ROWS_AT_FIRST: usize = 200;

/// One test of the page.
pub(super) struct Entry<'a> {
    pub(super) number: usize,
    pub(super) name: String,
    pub(super) run: &'a Run,
    pub(super) test: &'a RecordedTest,
    verdicts: Vec<&'a Row>,
}

impl<'a> Entry<'a> {
    pub(super) fn all(runs: &'a [Run], comparison: Option<&'a Comparison>) -> Vec<Self> {
        let mut verdicts = HashMap::<_, Vec<&Row>>::new();
        for row in comparison.iter().flat_map(|comparison| &comparison.rows) {
            verdicts.entry((&row.name, row.rank)).or_default().push(row);
        }
        let tests = runs.iter().flat_map(|run| run.results.iter().map(move |test| (run, test)));
        let entry = |(number, (run, test)): (usize, (&'a Run, &'a RecordedTest))| {
            let PerfResult { perf_case_name: name, rank, .. } = &test.result;
            let verdicts = verdicts.get(&(name, *rank)).cloned().unwrap_or_default();
            Self { number, name: with_rank(name, *rank), run, test, verdicts }
        };
        tests.enumerate().map(entry).collect()
    }

    pub(super) fn verdict(&self, metric: &Metric) -> Option<&'a Row> {
        self.verdicts.iter().find(|row| row.metric.eq_ignore_ascii_case(&metric.name)).copied()
    }

    pub(super) fn state(&self) -> &'static str {
        let result = &self.test.result;
        result.state_word().unwrap_or(if result.is_valid() { "valid" } else { "failed" })
    }

    /// Of all its GPUs, if each has told it.
    pub(super) fn energy(&self) -> Option<f64> {
        let usage = &self.test.result.gpu_usage;
        usage.iter().map(|gpu| gpu.energy_j).sum::<Option<f64>>().filter(|_| !usage.is_empty())
    }

    fn link(&self, page: &mut Html) {
        page.raw(format_args!(r##"<td><a href="#t{}">"##, self.number))
            .text(&self.name)
            .raw("</a>");
    }
}

pub(super) fn write(
    page: &mut Html,
    runs: &[Run],
    entries: &[Entry],
    comparison: Option<&Comparison>,
) {
    if let Some(comparison) = comparison {
        verdict(page, comparison, entries);
    }
    machine(page, runs);
    results(page, entries, comparison.is_some(), comparison.is_none() && runs.len() > 1);
}

fn verdict(page: &mut Html, comparison: &Comparison, entries: &[Entry]) {
    let worst = [Verdict::Regressed, Verdict::Inconclusive]
        .into_iter()
        .find(|verdict| comparison.count(*verdict) > 0);
    page.raw(format_args!(
        r#"<section id="verdict" data-worst="{}">"#,
        worst.unwrap_or(Verdict::Unchanged).as_str()
    ));
    page.element("h2", &comparison.tally().headline())
        .element("p", &comparison.tally().to_string());
    comparison.notes.iter().for_each(|note| _ = page.element(r#"p class="note""#, note));
    let changed = &comparison.rows[..comparison.rows.len() - comparison.count(Verdict::Unchanged)];
    if !changed.is_empty() {
        page.table(
            "changes",
            Row::TITLES
                .into_iter()
                .enumerate()
                .map(|(index, title)| (title, (3..7).contains(&index))),
        );
        for row in changed.iter().take(MOST_VERDICTS_LISTED) {
            let [_, name, metric, base, new, change, interval, notes] = row.cells();
            page.raw("<tr>").badge(row.verdict.as_str());
            match entries.iter().find(|entry| entry.name == name) {
                Some(entry) => entry.link(page),
                None => _ = page.raw("<td>").text(&name),
            }
            page.raw("<td>")
                .text(&metric)
                .number(None, &base)
                .number(None, &new)
                .number(None, &change)
                .number(None, &interval);
            page.raw("<td>").text(&notes).raw("\n");
        }
        page.raw("</table></div>");
    }
    if changed.len() > MOST_VERDICTS_LISTED {
        page.element(
            "p",
            &format!(
                "… and {}.",
                counted((changed.len() - MOST_VERDICTS_LISTED) as u64, "more row")
            ),
        );
    }
    page.raw("</section>");
}

fn machine(page: &mut Html, runs: &[Run]) {
    let sessions = Vec::from_iter(runs.iter().rev().flat_map(|run| &run.sessions));
    let results = || runs.iter().rev().flat_map(|run| &run.results).map(|test| &test.result);
    let listed = |values: &mut dyn Iterator<Item = String>| {
        Some(some_of(
            &Vec::from_iter(IndexSet::<String>::from_iter(
                values.filter(|value| !value.is_empty()),
            )),
            4,
        ))
    };
    let each = |of: &dyn Fn(&SessionProperties) -> Option<String>| {
        listed(&mut sessions.iter().filter_map(|session| of(session)))
    };
    let key = |map: &Option<Map>, key: &str| {
        map.as_ref()?.get(key).map(cell_text).filter(|text| !text.is_empty())
    };
    let gpus = each(&|session| key(&session.gpu_properties, "device_product_name"))
        .filter(|names| !names.is_empty());
    let facts = [
        (
            "Host",
            listed(
                &mut sessions
                    .iter()
                    .filter_map(|session| session.hostname.clone())
                    .chain(results().filter_map(|result| result.hostname.clone())),
            ),
        ),
        (
            "GPU",
            gpus.or_else(|| {
                listed(&mut results().filter_map(|result| result.device_subtype.clone()))
            }),
        ),
        ("GPUs", each(&|session| session.nvidia_device_count.map(|count| count.to_string()))),
        ("Driver", each(&|session| Some(cell_text(&session.nvidia_driver_version)))),
        ("CUDA", each(&|session| Some(cell_text(&session.cuda_version)))),
        ("CPUs", each(&|session| key(&session.cpu_properties, "cpu_count"))),
        ("System", each(&|session| key(&session.os_properties, "platform"))),
        ("Branch", each(&|session| session.trt_branch.clone())),
        (
            "Commit",
            each(&|session| Some(cell_text(&session.trt_change_id).chars().take(12).collect())),
        ),
        (
            "Began",
            sessions
                .first()
                .and_then(|session| session.start_timestamp)
                .map(|time| cell_text(&crate::formats::rabbit::spell_time(time.into()))),
        ),
    ];
    page.raw(r#"<section id="machine"><h2>Machine</h2>"#);
    if facts.iter().all(|(_, value)| value.as_ref().is_none_or(String::is_empty)) {
        page.element("p", "The results say nothing of their machine.");
    }
    page.facts(facts);
    page.raw("</section>");
}

fn results(page: &mut Html, entries: &[Entry], has_verdicts: bool, has_runs: bool) {
    let has_energy = entries.iter().any(|entry| entry.energy().is_some());
    let columns = [
        ("test", false, true),
        ("run", false, has_runs),
        ("state", false, true),
        ("metric", false, true),
        ("value", true, true),
    ];
    let more = [
        ("verdict", false, has_verdicts),
        ("change", true, has_verdicts),
        ("test's energy", true, has_energy),
    ];
    page.raw(r#"<section><h2>Results</h2><p id="tools" hidden><label>Filter <input id="filter" type="search"></label> <span id="count" role="status"></span></p>"#);
    page.table(
        "results",
        columns
            .into_iter()
            .chain(more)
            .filter(|(.., is_shown)| *is_shown)
            .map(|(title, is_number, _)| (title, is_number)),
    );
    let mut count = 0;
    for entry in entries {
        let metrics = Vec::from_iter(entry.test.result.figures().map(Some));
        for metric in
            metrics.iter().chain(metrics.is_empty().then_some(&None)).map(Option::as_deref)
        {
            count += 1;
            entry.link(page.raw(if count > ROWS_AT_FIRST { "<tr hidden>" } else { "<tr>" }));
            if has_runs {
                page.raw("<td>").text(&entry.run.run_id);
            }
            page.badge(entry.state()).raw("<td>").text(metric.map_or("", |metric| &metric.name));
            let text = metric.map(|metric| {
                quantity(metric.value.as_f64(), metric.unit.as_deref().unwrap_or_default())
            });
            page.number(
                metric
                    .map(|metric| metric.value.as_f64() / metric.units_per_second().unwrap_or(1.0)),
                &text.unwrap_or_default(),
            );
            if has_verdicts {
                let row =
                    metric.map_or(entry.verdicts.first().copied(), |metric| entry.verdict(metric));
                page.badge(row.map_or("", |row| row.verdict.as_str()));
                page.number(
                    row.and_then(|row| row.change),
                    &row.map(|row| row.cells()[5].clone()).unwrap_or_default(),
                );
            }
            if has_energy {
                page.number(
                    entry.energy(),
                    &entry.energy().map(|joules| quantity(joules, "J")).unwrap_or_default(),
                );
            }
            page.raw("\n");
        }
    }
    page.raw(
        r#"</table></div><button id="more" type="button" hidden>Show more</button></section>"#,
    );
}
