//! Checks each row against its schema's rules, and its fields against each other.

use std::sync::Arc;

use super::agreement::Content;
use crate::formats::rabbit::cell_text;
use crate::formats::rabbit::read::{Header, Role, Row, Sink, Table};
use crate::ingest::schema::{Rule, Rules};
use crate::model::{Value, nearest};
use crate::support::{Findings, Quoted, Result, some_of};

/// Without one of these, a row cannot be told from others or has nothing to tell.
const ESSENTIAL: [&str; 4] = ["perf_case_name", "perf_metric", "gpu_id", "timestamp"];
const MOST_NAMES_LISTED: usize = 6;

/// A header's rules, by the position of their columns.
struct Plan {
    header: Arc<Header>,
    rules: Vec<(usize, &'static Rule)>,
    essential: Vec<usize>,
    span: Option<(usize, usize)>,
}

impl Plan {
    fn new(header: &Arc<Header>) -> Self {
        let by_name = &Rules::of(header.table).columns;
        let (mut rules, mut essential) = (Vec::new(), Vec::new());
        let known = header.columns.iter().enumerate().filter(|(_, column)| column.field.is_some());
        for (index, column) in known {
            rules.extend(by_name.get(&column.name).map(|rule| (index, rule)));
            essential.extend(ESSENTIAL.contains(&&*column.name).then_some(index));
        }
        let span = header.position("start_timestamp").zip(header.position("end_timestamp"));
        Self { header: Arc::clone(header), rules, essential, span }
    }

    fn check(&self, row: &Row, findings: &mut Findings) {
        for &(index, rule) in &self.rules {
            let is_in_range = |small: i32| rule.range.contains(&small.into());
            match &row.cells[index] {
                Value::Int(int) if i32::try_from(*int).is_ok_and(is_in_range) => {}
                Value::Float(float) if float.is_finite() && rule.range.contains(float) => {}
                Value::Int(_) | Value::Float(_) => check_number(row, index, rule, findings),
                Value::Map(map) if !map.is_empty() => {
                    let absent = rule.recommended.iter().filter(|key| !map.contains_key(*key));
                    let missing = Vec::from_iter(absent);
                    if !missing.is_empty() {
                        let found = format!("no {}", some_of(&missing, MOST_NAMES_LISTED));
                        let expected = format!("all {} properties", rule.recommended.len());
                        findings.warn(row.place(index), found, &expected);
                    }
                }
                _ => {}
            }
        }
        for &index in self.essential.iter().filter(|index| row.cells[**index].is_null()) {
            if !findings.has_error_at(row.place(index)) {
                findings.warn(row.place(index), "nothing", "a value");
            }
        }
        if let Some((start, end)) = self.span
            && let (Value::Timestamp(began), Value::Timestamp(ended)) =
                (&row.cells[start], &row.cells[end])
            && ended.unix_micros() < began.unix_micros()
        {
            let [began, ended] = [start, end].map(|index| cell_text(&row.cells[index]));
            let found = format_args!("{ended} for a start at {began}");
            findings.error(row.place(end), found, "an end that is not before the start");
        }
    }
}

#[cold]
fn check_number(row: &Row, index: usize, rule: &Rule, findings: &mut Findings) {
    let cell = &row.cells[index];
    let (number, found) = (cell.as_f64().unwrap_or_default(), cell_text(cell));
    let (min, max) = (*rule.range.start(), *rule.range.end());
    if number < min || number > max {
        let bounds = if max.is_finite() {
            format!("from {min} to {max}")
        } else {
            format!("of at least {min}")
        };
        findings.error(row.place(index), found, &format!("a number {bounds}"));
    } else if !number.is_finite() {
        findings.warn(row.place(index), found, "a finite number, or nothing");
    }
}

pub(super) struct Checker {
    /// The plan for rows that are not samples, and the plan for samples.
    plans: [Option<Plan>; 2],
    pub(super) rows: u64,
    pub(super) content: Option<Content>,
}

impl Checker {
    pub(super) fn new(keeps_content: bool) -> Self {
        Self { plans: [None, None], rows: 0, content: keeps_content.then(Content::default) }
    }
}

impl Sink for Checker {
    fn header(&mut self, header: &Arc<Header>, line: u64, findings: &mut Findings) {
        let rules = Rules::of(header.table);
        let lacks = |name: &String| header.position(name).is_none();
        let unknown = header.columns.iter().filter(|column| column.field.is_none());
        let unknown = Vec::from_iter(unknown.map(|column| &*column.name));
        for choice in rules.required.iter().filter(|choice| choice.iter().all(lacks)) {
            let found = match nearest(&choice[0], &unknown) {
                Some(near) => format!("no such column, only {}", Quoted(near)),
                None => "no such column".to_owned(),
            };
            let expected = "this column in every such file, even if it is empty";
            findings.error((line, &choice[0]), found, expected);
        }
        let missing = Vec::from_iter(rules.recommended.iter().filter(|name| lacks(name)));
        let found = match missing.len() {
            0 => return,
            1 => "no such column".to_owned(),
            _ => format!("no column {}", some_of(&missing, MOST_NAMES_LISTED)),
        };
        findings.warn((line, missing[0]), found, "all of RABBIT's columns");
    }

    #[inline]
    fn row(&mut self, row: &Row, findings: &mut Findings) -> Result<()> {
        let plan = &mut self.plans[usize::from(row.header.table == Table::Samples)];
        plan.take_if(|plan| !Arc::ptr_eq(&plan.header, row.header));
        plan.get_or_insert_with(|| Plan::new(row.header)).check(row, findings);
        self.rows += u64::from(!matches!(row.role, Role::Within(_)));
        if let Some(content) = &mut self.content {
            content.add(row);
        }
        Ok(())
    }
}
