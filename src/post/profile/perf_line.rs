//! The lines that `perf script` prints.

use std::sync::LazyLock;

use regex::Regex;

/// What stands before a sample's stack, such as `app 71/72 [003] 12.000345: 250000 cpu-clock:u:`.
pub(super) struct Header<'a> {
    pub(super) thread: i64,
    /// In seconds.
    pub(super) time: Option<f64>,
    /// How many events the sample stands for.
    pub(super) period: Option<f64>,
    pub(super) event: &'a str,
    /// The only frame of a sample without a stack, or the details of a record.
    pub(super) rest: &'a str,
}

impl<'a> Header<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        static WITH_TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(-?[0-9]+) +(?:\[-?[0-9]+\] +)?([0-9]+\.[0-9]+):(?: |$)")
                .expect("it is valid")
        });
        static WITHOUT_TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r" (?:[0-9]+/)?([0-9]+) +(?:\[[0-9]+\] +)?((?:[0-9]+ +)?[^ ]+:)$")
                .expect("it is valid")
        });
        let (thread, time, rest) = match WITH_TIME.captures(line) {
            Some(found) => (found.get(1)?, found[2].parse().ok(), &line[found.get(0)?.end()..]),
            None => {
                let found = WITHOUT_TIME.captures(line)?;
                (found.get(1)?, None, found.get(2)?.as_str())
            }
        };
        let (first, after_first) = first_word(rest);
        let period = first.parse::<u64>().ok().map(|period| period as f64);
        let rest = if period.is_some() { after_first } else { rest };
        let (word, after_word) = first_word(rest);
        let is_event = word.ends_with(':') || word.starts_with("PERF_RECORD_");
        let (event, rest) = if is_event { (word, after_word) } else { ("samples", rest) };
        Some(Self { thread: thread.as_str().parse().ok()?, time, period, event, rest })
    }

    /// The event without its unit and modifiers: `cycles` for `cpu_core/cycles/u:` and for `cycles:P:`.
    pub(super) fn event_name(&self) -> &'a str {
        let mut words = self.event.split(['/', ':']);
        let first = words.next().unwrap_or_default();
        let is_unit =
            ["cpu", "cpu_core", "cpu_atom", "sched"].contains(&first) || first.starts_with("armv");
        if is_unit { words.next().unwrap_or(first) } else { first }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once([' ', '\t']).unwrap_or((text, ""))
}

/// One line of a stack, such as `107e mix+0x1e (/usr/bin/app)`.
pub(super) struct Frame<'a> {
    /// Empty if it is not known.
    pub(super) symbol: &'a str,
    /// The file's name without its folder.
    pub(super) binary: &'a str,
    pub(super) is_inlined: bool,
    pub(super) is_in_kernel: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (address, rest) = first_word(line);
        let address = u64::from_str_radix(address, 16).ok()?;
        let rest = rest.trim().trim_end_matches(" (deleted))");
        let (symbol, place) = rest.rsplit_once(" (").unwrap_or((rest, ""));
        let place = place.trim_end_matches(')');
        let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(symbol, _)| symbol);
        Some(Self {
            symbol: if symbol == "[unknown]" { "" } else { symbol },
            binary: place.rsplit('/').next().unwrap_or(place),
            is_inlined: place == "inlined",
            is_in_kernel: address >> 63 == 1 || place.starts_with("[kernel"),
        })
    }
}
