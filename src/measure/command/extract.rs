//! Finds metrics in text, one line at a time.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, Mutex};

use regex::bytes::{Regex, RegexBuilder};

use crate::model::{FieldType, Metric};
use crate::support::{Error, Result, lock};

/// Of a longer line, only this much is searched at a time.
const LONGEST_LINE: usize = 1 << 20;

/// Which value counts when several lines of one run match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduce {
    Max,
    Min,
    First,
    Last,
    Mean,
    Sum,
}

/// What it means when a metric is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zero {
    Counts,
    /// The benchmark prints it in place of a value that the run does not have.
    NoReading,
    /// The run measured nothing, as it did if the value is negative or no number.
    Invalid,
}

/// A metric and the pattern whose first group holds its value.
#[derive(Debug, Clone)]
pub(crate) struct Rule {
    /// All but the value.
    pub(crate) metric: Metric,
    pub(crate) required: bool,
    pub(super) from_preset: bool,
    pub(super) zero: Zero,
    /// Output that shows a release of the benchmark which does not print this metric.
    pub(super) excused_by: Option<Regex>,
    pub(super) pattern: Regex,
}

impl Rule {
    pub(crate) fn new(metric: Metric, pattern: &str) -> Result<Self> {
        Ok(Self {
            metric,
            required: true,
            from_preset: false,
            zero: Zero::Counts,
            excused_by: None,
            pattern: compile(pattern)?,
        })
    }

    pub(crate) fn optional(self) -> Self {
        Self { required: false, ..self }
    }
}

/// `NAME[:UNIT[:higher|lower]]=REGEX`.
impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (metric, pattern) = definition(text, "REGEX, such as 'latency:ms=took ([0-9.]+) ms'")?;
        Self::new(metric, pattern)
    }
}

/// Splits `NAME[:UNIT[:higher|lower]]=REST` into a metric without a value, and the rest.
pub(crate) fn definition<'a>(text: &'a str, rest_is: &str) -> Result<(Metric, &'a str)> {
    let form = || Error::Usage(format!("write NAME[:UNIT[:higher|lower]]={rest_is}"));
    let (head, rest) =
        text.split_once('=').filter(|(_, rest)| !rest.is_empty()).ok_or_else(form)?;
    let mut parts = head.splitn(3, ':').map(str::trim);
    let name = parts.next().filter(|name| !name.is_empty()).ok_or_else(form)?;
    let mut metric = Metric::new(name, f64::NAN);
    metric.unit = parts.next().filter(|unit| !unit.is_empty()).map(str::to_owned);
    metric.better = FieldType::from_value(parts.next().into())?;
    Ok((metric, rest))
}

pub(super) fn compile(pattern: &str) -> Result<Regex> {
    let built = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    built.map_err(|error| Error::Usage(error.to_string()))
}

/// What one rule has found in one run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Found {
    value: Option<f64>,
    count: u32,
    /// The last thing that it matched which was no number.
    pub(super) not_a_number: Option<String>,
    pub(super) is_excused: bool,
}

#[derive(Debug, Default)]
struct Findings {
    by_rule: Vec<Found>,
    failure: Option<String>,
}

/// The rules, and what they have found since the last run ended. Clones share both.
#[derive(Debug, Clone)]
pub(crate) struct Extractor(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    rules: Vec<Rule>,
    /// Output that means that the run failed, whatever its exit code.
    failure: Option<Regex>,
    reduce: Reduce,
    findings: Mutex<Findings>,
}

impl Extractor {
    pub(crate) fn new(rules: Vec<Rule>, failure: Option<&str>, reduce: Reduce) -> Result<Self> {
        let findings = Findings { by_rule: vec![Found::default(); rules.len()], failure: None };
        let failure = failure.map(compile).transpose()?;
        Ok(Self(Arc::new(Shared { rules, failure, reduce, findings: Mutex::new(findings) })))
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.0.rules
    }

    pub(super) fn scanner(&self) -> Scanner {
        Scanner { extractor: self.clone(), partial: Vec::new() }
    }

    /// Each rule's value so far.
    pub(super) fn values(&self) -> Vec<Option<f64>> {
        let divisor =
            |found: &Found| if self.0.reduce == Reduce::Mean { found.count.into() } else { 1.0 };
        let findings = lock(&self.0.findings);
        findings.by_rule.iter().map(|found| Some(found.value? / divisor(found))).collect()
    }

    /// Ends a run. Returns what each rule found, and the output that indicated a failure.
    pub(super) fn reset(&self) -> (Vec<Found>, Option<String>) {
        let mut findings = lock(&self.0.findings);
        (findings.by_rule.iter_mut().map(std::mem::take).collect(), findings.failure.take())
    }

    fn is_idle(&self) -> bool {
        self.0.rules.is_empty() && self.0.failure.is_none()
    }

    fn search(&self, lines: &[u8]) {
        let lines = without_colours(lines);
        if let Some(found) = self.0.failure.as_ref().and_then(|failure| failure.find(&lines)) {
            lock(&self.0.findings).failure.get_or_insert_with(|| excerpt(found.as_bytes()));
        }
        for (index, Rule { pattern, from_preset, excused_by, .. }) in
            self.0.rules.iter().enumerate()
        {
            if excused_by.as_ref().is_some_and(|excuse| excuse.is_match(&lines)) {
                lock(&self.0.findings).by_rule[index].is_excused = true;
            }
            // One search of the whole text rules out nearly all of it.
            let is_anchored = [r"\A", r"\z"].iter().any(|anchor| pattern.as_str().contains(anchor));
            if !is_anchored && !pattern.is_match(&lines) {
                continue;
            }
            for groups in
                lines.split(|byte| b"\r\n".contains(byte)).filter_map(|line| pattern.captures(line))
            {
                let text = groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match());
                // A preset's times are in milliseconds.
                let scale =
                    if *from_preset && groups.name("seconds").is_some() { 1e3 } else { 1.0 };
                lock(&self.0.findings).by_rule[index].add(text.as_bytes(), scale, self.0.reduce);
            }
        }
    }
}

impl Found {
    fn add(&mut self, text: &[u8], scale: f64, reduce: Reduce) {
        let Some(new) =
            number(text).map(|number| number * scale).filter(|number| number.is_finite())
        else {
            self.not_a_number = Some(excerpt(text));
            return;
        };
        self.count += 1;
        self.value = Some(self.value.map_or(new, |old| match reduce {
            Reduce::Max => old.max(new),
            Reduce::Min => old.min(new),
            Reduce::First => old,
            Reduce::Last => new,
            Reduce::Mean | Reduce::Sum => old + new,
        }));
    }
}

/// Commas count as thousands only where they cannot be a decimal comma.
fn number(text: &[u8]) -> Option<f64> {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?[0-9]{1,3}((,[0-9]{3})+\.[0-9]*|(,[0-9]{3}){2,})$")
            .expect("a valid pattern")
    });
    let text = str::from_utf8(text).ok()?.trim();
    if text.contains(',') && GROUPED.is_match(text.as_bytes()) {
        return text.replace(',', "").parse().ok();
    }
    // A pattern such as `[0-9.]+` also takes the full stop of a sentence.
    text.parse().ok().or_else(|| text.strip_suffix('.')?.parse().ok())
}

fn excerpt(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(80)]).into_owned()
}

fn without_colours(text: &[u8]) -> Cow<'_, [u8]> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    if memchr::memchr(0x1b, text).is_some() { COLOUR.replace_all(text, b"") } else { text.into() }
}

/// Cuts one stream into whole lines for the extractor.
pub(super) struct Scanner {
    extractor: Extractor,
    partial: Vec<u8>,
}

impl Scanner {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        if self.extractor.is_idle() {
            return;
        }
        let searched = self.partial.len();
        self.partial.extend_from_slice(bytes);
        let end = match memchr::memrchr2(b'\n', b'\r', bytes) {
            Some(at) => searched + at + 1,
            // Cutting at a space keeps a number in one piece.
            None if self.partial.len() > LONGEST_LINE => {
                memchr::memrchr(b' ', &self.partial).map_or(self.partial.len(), |at| at + 1)
            }
            None => return,
        };
        self.extractor.search(&self.partial[..end]);
        self.partial.drain(..end);
    }

    pub(super) fn finish(self) {
        self.extractor.search(&self.partial);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract(rule: &str, reduce: Reduce, pieces: &[&str]) -> Option<f64> {
        let extractor = Extractor::new(vec![rule.parse().unwrap()], None, reduce).unwrap();
        let mut scanner = extractor.scanner();
        pieces.iter().for_each(|piece| scanner.feed(piece.as_bytes()));
        scanner.finish();
        extractor.values()[0]
    }

    #[test]
    fn a_value_is_found_across_reads_colours_and_progress_bars() {
        let pieces = ["5%\rt: \x1b[1m1", "2.5\x1b[0m\r\nt: 3\nt:\n99\nt: 8"];
        for (reduce, value) in
            [(Reduce::Max, 12.5), (Reduce::Min, 3.0), (Reduce::Last, 8.0), (Reduce::Sum, 23.5)]
        {
            assert_eq!(extract(r"t=^t:\s+([\d.]+)$", reduce, &pieces), Some(value));
        }
    }

    #[test]
    fn the_first_group_that_took_part_counts() {
        assert_eq!(extract(r"t=a(\d)|b(\d)", Reduce::Max, &["b7"]), Some(7.0));
    }

    #[test]
    fn a_comma_that_may_be_decimal_is_not_guessed_at() {
        let read = |text: &str| number(text.as_bytes());
        assert_eq!(
            [read("1,234.5"), read("1,234,567"), read("2.5.")],
            [Some(1234.5), Some(1234567.0), Some(2.5)]
        );
        assert_eq!([read("1,234"), read("1,5"), read("1.2.3")], [None; 3]);
    }
}
