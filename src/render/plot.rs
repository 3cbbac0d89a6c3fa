//! The chart that `perfscribe plot` writes: one metric against a parameter, time or another metric.

use indexmap::{IndexMap, IndexSet};

use super::charts::{Axis, Graph, Plot, PlotOptions, series_chart};
use super::curve::{Load, curve_chart, load_parameter, workload};
use super::scaling::{self, Point, Position};
use crate::judge::gate::{Gate, Rule};
use crate::judge::history::{Course, Dates, History, Judged};
use crate::model::{Metric, parameters};
use crate::support::{Error, Result, counted, is_match, some_of, with_rank};

const MOST_PLOTS: usize = 12;

pub(crate) struct Request<'a> {
    pub(crate) x: &'a str,
    pub(crate) y: &'a str,
    pub(crate) series: Option<&'a str>,
    pub(crate) test: &'a str,
    pub(crate) machine: &'a str,
    pub(crate) is_log: bool,
    /// The config's, whose bounds are drawn.
    pub(crate) rules: &'a [Rule],
    pub(crate) options: PlotOptions,
}

/// One test on one machine.
struct Chosen<'a> {
    name: String,
    machine: String,
    position: Position,
    course: Course<'a>,
}

impl Chosen<'_> {
    /// Its metric's latest value, with the direction in which that is judged.
    fn current(&self) -> Option<Metric> {
        let Judged { trend, policy, .. } = self.course.series.first()?;
        Some(trend.measure.with_value(self.course.current(trend)?).better(policy.better))
    }
}

/// The error for a choice that leaves nothing, with what there is to choose from.
fn none_such<'a>(what: String, plural: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = Vec::from_iter(IndexSet::<&str>::from_iter(known));
    let known = if known.is_empty() { "none".to_owned() } else { some_of(&known, 10) };
    Error::Usage(format!("{what}; {plural}: {known}"))
}

impl Request<'_> {
    /// The chart as SVG, and a warning for what it leaves out.
    pub(crate) fn draw(&self, history: &History) -> Result<(String, Vec<String>)> {
        let mut warnings = Vec::new();
        let (tests, failed) = self.choose(history, &mut warnings)?;
        let is_parameter = tests.iter().any(|test| test.position.number(self.x).is_some());
        let is_metric = history.metrics().any(|name| name.eq_ignore_ascii_case(self.x));
        if self.x != "time" && is_metric && !is_parameter {
            return Ok((self.against_metric(history, &tests, &mut warnings)?, warnings));
        }
        let mut plots = match self.x {
            "time" => self.against_time(&tests, &history.dates())?,
            _ => self.against_parameter(&tests, &failed, &mut warnings)?,
        };
        if plots.len() > MOST_PLOTS {
            let (all, shown) = (plots.len(), MOST_PLOTS);
            warnings.push(format!(
                "only the first {shown} of {all} plots are drawn; choose with --test or --machine"
            ));
            plots.truncate(MOST_PLOTS);
        }
        let points = plots.iter().flat_map(|plot| &plot.graphs).flat_map(|graph| &graph.points);
        if self.is_log && points.into_iter().any(|(x, y)| *x <= 0.0 || *y <= 0.0) {
            warnings.push("an axis with values of 0 or less stays linear".to_owned());
        }
        Ok((series_chart(&plots, self.is_log, Some(&self.options)), warnings))
    }

    /// The tests that have the metric, and those that have just failed and never had it.
    fn choose<'a>(
        &self,
        history: &'a History,
        warnings: &mut Vec<String>,
    ) -> Result<(Vec<Chosen<'a>>, Vec<Chosen<'a>>)> {
        let all = || history.courses().into_iter().flatten();
        let bounds_of = |rule: &Rule| {
            let Rule { name, test, max, min, .. } = rule.clone();
            Rule { name, test, max, min, ..Rule::default() }
        };
        let mut rules: Vec<Rule> = self.rules.iter().map(bounds_of).collect();
        rules.push(Rule { ignore: Some(false), ..Rule::default() });
        let gate = Gate { only: vec![self.y.to_owned()], rules, ..Gate::default() };
        let chosen = |course: Course<'a>| {
            let (subject, machine) = (course.subject, course.context.setup());
            let parameters = parameters::from_cell(subject.parameters);
            let position = Position::of(subject.name, &parameters);
            Chosen { name: with_rank(subject.name, subject.rank), machine, position, course }
        };
        let mut tests = Vec::from_iter(all().map(|series| chosen(history.course(series, &gate))));
        if tests.iter().all(|test| test.course.series.is_empty()) {
            let what = format!("no valid result has the metric {:?}", self.y);
            return Err(none_such(what, "the metrics are", history.metrics()));
        }
        let mut failed = Vec::from_iter(tests.extract_if(.., |test| test.course.series.is_empty()));
        let is_on_machine = |test: &Chosen| is_match(self.machine, &test.machine);
        if !tests.iter().any(is_on_machine) {
            let what = format!("no machine matches {:?}, in which * is any text", self.machine);
            return Err(none_such(what, "the machines are", tests.iter().map(|it| &*it.machine)));
        }
        tests.retain(is_on_machine);
        let is_named = |test: &Chosen| is_match(self.test, test.course.subject.name);
        if !tests.iter().any(is_named) {
            let what =
                format!("no test with {} matches {:?}, in which * is any text", self.y, self.test);
            return Err(none_such(what, "the tests are", tests.iter().map(|it| &*it.name)));
        }
        tests.retain(is_named);
        failed.retain(|it| it.course.has_just_failed && is_on_machine(it) && is_named(it));
        let name = |it: &Chosen| match &it.course.context.machine {
            Some(_) => format!("{} on {}", it.name, it.machine),
            None => it.name.clone(),
        };
        if !failed.is_empty() {
            let names = some_of(&Vec::from_iter(failed.iter().map(name)), 3);
            warnings.push(format!("left out, since they failed and have no {}: {names}", self.y));
        }
        Ok((tests, failed))
    }

    fn check_series<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        let all =
            ["test", "machine", "rank"].into_iter().chain(known.filter(|name| *name != self.x));
        match self.series.filter(|series| all.clone().all(|name| name != *series)) {
            Some(series) => {
                Err(none_such(format!("--series cannot be {series:?}"), "it takes", all))
            }
            None => Ok(()),
        }
    }

    fn against_metric(
        &self,
        history: &History,
        tests: &[Chosen],
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        if self.series.is_some() || self.is_log {
            return Err(Error::usage(
                "against a metric, each setup has a line on linear axes; leave out --series and --log",
            ));
        }
        let of_x = Request { y: self.x, options: self.options.clone(), ..*self };
        let (with_x, _) = of_x.choose(history, &mut Vec::new())?;
        let with_x: IndexMap<_, _> =
            with_x.iter().map(|it| ((&it.name, &it.machine), it)).collect();
        let mut loads = Vec::new();
        let mut lacking = Vec::new();
        for test in tests {
            let x = with_x.get(&(&test.name, &test.machine)).and_then(|other| other.current());
            match x.zip(test.current()) {
                Some((x, y)) => {
                    loads.push(Load { position: &test.position, setup: test.machine.clone(), x, y })
                }
                None => lacking.push(test.name.as_str()),
            }
        }
        if !lacking.is_empty() {
            warnings.push(format!(
                "left out, since the latest run did not give both metrics: {}",
                some_of(&lacking, 3)
            ));
        }
        let positions: Vec<&Position> = loads.iter().map(|load| load.position).collect();
        let parameter = load_parameter(&positions).unwrap_or("load");
        let workloads: IndexSet<_> = positions.iter().map(|it| workload(it, parameter)).collect();
        if workloads.len() > 1 {
            warnings.push(format!(
                "the frontier is that of {} different workloads; choose one with --test",
                workloads.len()
            ));
        }
        curve_chart(&loads, parameter, &self.options).ok_or_else(|| {
            Error::Usage(format!("no test's latest run has both {} and {}", self.x, self.y))
        })
    }

    fn against_time(&self, tests: &[Chosen], dates: &Dates) -> Result<Vec<Plot>> {
        let coordinates = tests.iter().flat_map(|test| &test.position.coordinates);
        self.check_series(coordinates.map(|it| it.name.as_str()))?;
        let is_by_parameter =
            self.series.is_some_and(|series| !["test", "machine"].contains(&series));
        let mut graphs = Vec::new();
        for test in tests {
            let mut settings = vec![("test".to_owned(), test.name.clone())];
            if is_by_parameter {
                settings = test.position.settings(test.course.subject.rank, "");
                settings.insert(0, ("test".to_owned(), test.position.title()));
            }
            settings.push(("machine".to_owned(), test.machine.clone()));
            for judged in &test.course.series {
                graphs.push((
                    settings.clone(),
                    judged.trend.measure.with_value(f64::NAN),
                    graph(judged, &test.course, dates),
                ));
            }
        }
        let has_one_name = tests.iter().all(|test| test.name == tests[0].name);
        let title = match () {
            () if has_one_name => tests[0].name.clone(),
            () if tests.iter().all(|it| it.position.title() == tests[0].position.title()) => {
                tests[0].position.title()
            }
            () => self.y.to_owned(),
        };
        Ok(scaling::arranged(&title, &Axis::Time(dates.title), graphs, self.series))
    }

    fn against_parameter(
        &self,
        tests: &[Chosen],
        failed: &[Chosen],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Plot>> {
        let coordinates = || tests.iter().flat_map(|test| &test.position.coordinates);
        if !coordinates().any(|it| it.name == self.x && it.number.is_some()) {
            let numeric = coordinates().filter(|it| it.number.is_some()).map(|it| it.name.as_str());
            let what = format!("no test with {} has the numeric parameter {:?}", self.y, self.x);
            return Err(none_such(what, "--x takes", ["time"].into_iter().chain(numeric)));
        }
        self.check_series(coordinates().map(|it| it.name.as_str()))?;
        let (mut points, mut stale) = (Vec::new(), IndexSet::new());
        for Chosen { name, machine, position, course } in tests.iter().chain(failed) {
            let rank = course.subject.rank;
            let point = |metric| Point { test: name, position, rank, machine, metric };
            if course.has_just_failed && !course.has_stopped() {
                points.push(point(None));
            }
            for Judged { trend, .. } in &course.series {
                let Some(value) = course.current(trend) else {
                    stale.insert(name);
                    continue;
                };
                points.push(point(Some(trend.measure.with_value(value))));
            }
        }
        let mut left_out = |tests: Vec<&str>, why: &str| {
            warnings.extend(
                (!tests.is_empty())
                    .then(|| format!("left out, since {why}: {}", some_of(&tests, 3))),
            )
        };
        left_out(stale.into_iter().map(String::as_str).collect(), "the latest run gave no value");
        let valued = points.iter().filter(|point| point.metric.is_some());
        let lacking = valued.filter(|point| point.position.number(self.x).is_none());
        let lacking = IndexSet::<&str>::from_iter(lacking.map(|point| point.test));
        left_out(lacking.into_iter().collect(), &format!("they have no number for {}", self.x));
        let (mut all, mut titles) = (Vec::new(), Vec::new());
        for family in scaling::families(points) {
            let (mut lines, ambiguous) = family.lines(self.x);
            warnings.extend((ambiguous > 0).then(|| {
                let lines = counted(ambiguous as u64, "line");
                format!(
                    "{lines} of {} left out, since several tests have the same {}",
                    family.title, self.x
                )
            }));
            titles.extend((!lines.is_empty()).then(|| family.title.clone()));
            lines.iter_mut().for_each(|line| {
                line.settings.insert(0, ("test".to_owned(), family.title.clone()))
            });
            all.append(&mut lines);
        }
        let title = match &titles[..] {
            [] => {
                return Err(Error::Usage(format!(
                    "nothing is left to draw: {}",
                    warnings.join("; ")
                )));
            }
            [only] => only.clone(),
            _ => self.y.to_owned(),
        };
        Ok(scaling::as_plots(&title, self.x, all, self.series))
    }
}

fn graph(judged: &Judged, course: &Course, dates: &Dates) -> Graph {
    let (trend, date) = (&judged.trend, |place: u32| dates.of_contexts[place as usize] as f64);
    let x = |index: usize| date(trend.contexts[index]);
    let levels = judged.levels().into_iter();
    Graph {
        name: String::new(),
        points: trend.values.iter().enumerate().map(|(index, value)| (x(index), *value)).collect(),
        levels: levels
            .map(|it| ([it.values.start, it.values.end - 1].map(x), it.centre, it.band))
            .collect(),
        bounds: judged.policy.bounds.finite().collect(),
        failures: course.failures.iter().map(|(place, _)| date(*place)).collect(),
        marks: judged.marks().into_iter().map(|(index, note)| (x(index), note)).collect(),
    }
}
