//! Which way a metric improves: what was stated, and what its name and unit suggest.

use super::{Better, Metric, PerfResult};

/// The key in `extra` which says that `better` is a guess.
const ASSUMED: &str = "better_assumed";

const RATE_UNITS: &[&str] = &["/min", "/h", "qps", "fps", "rps", "bps", "hz", "ops", "/j", "/w"];
/// Parts of a name that decide whatever else it holds, as in `errors_per_sec`.
const FAULTS: &[&str] = &[
    "error",
    "err",
    "fail",
    "failed",
    "failure",
    "miss",
    "drop",
    "dropped",
    "loss",
    "timeout",
    "fault",
    "stddev",
    "variance",
    "jitter",
    "preempt",
    "preemption",
    "eviction",
    "retry",
    "retries",
    "rejection",
    "stall",
];
const RATES: &[&str] =
    &["throughput", "per_sec", "persec", "bandwidth", "flops", "goodput", "per_joule", "per_watt"];
const RATE_ENDINGS: &[&str] =
    &["tok_s", "tokens_s", "per_s", "qps", "tps", "fps", "rps", "/walltime", "/time"];
const GAINS: &[&str] = &[
    "speed",
    "speedup",
    "accuracy",
    "efficiency",
    "iops",
    "tps",
    "qps",
    "fps",
    "hit",
    "recall",
    "mfu",
];
const COSTS: &[&str] = &[
    "time",
    "latency",
    "duration",
    "elapsed",
    "delay",
    "ttft",
    "tpot",
    "itl",
    "memory",
    "mem",
    "rss",
    "alloc",
    "allocation",
    "energy",
    "cycle",
    "instruction",
    "overhead",
    "perplexity",
    "ms",
    "us",
    "ns",
    "second",
];

/// The words of `snake_case`, `CamelCase` or any other spelling, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut follows_lower_case) = (vec![String::new()], false);
    for letter in name.chars() {
        if !letter.is_alphabetic() || (follows_lower_case && letter.is_uppercase()) {
            words.push(String::new());
        }
        let last = words.len() - 1;
        words[last].extend(letter.to_lowercase().filter(|letter| letter.is_alphabetic()));
        follows_lower_case = letter.is_lowercase();
    }
    words
}

/// As in `tok/s`, and in `tok/s/user` too.
fn is_per_second(text: &str) -> bool {
    text.split('/').skip(1).any(|part| matches!(part.trim(), "s" | "sec" | "second"))
}

/// As in `ms/step`. In `s/s` the first time may be the work, as in a simulation's speed.
fn is_time_for_each(unit: &str) -> bool {
    let is_time = |part: &str| Metric::new("", 0).unit(part.trim()).units_per_second().is_some();
    unit.split_once('/').is_some_and(|(cost, each)| is_time(cost) && !is_time(each))
}

impl Metric {
    /// `better`, unless that was a guess, or else what a negative threshold says.
    pub(crate) fn stated_direction(&self) -> Option<Better> {
        let of_sign =
            self.threshold.filter(|threshold| threshold.is_sign_negative() && !threshold.is_nan());
        self.better
            .filter(|_| !self.extra.contains_key(ASSUMED))
            .or(of_sign.map(|_| Better::Higher))
    }

    /// What its unit or its name suggests, if either does.
    pub(crate) fn suggested_direction(&self) -> Option<Better> {
        if self.better.is_some() && self.extra.contains_key(ASSUMED) {
            return self.better;
        } else if self.units_per_second().is_some() {
            return Some(Better::Lower);
        }
        let (name, unit) = (self.identity(), self.unit.as_deref().unwrap_or("").to_lowercase());
        if is_time_for_each(&unit) {
            return Some(Better::Lower);
        }
        // `latency_at_peak_throughput` is a latency.
        let mut words = words(&self.name);
        let subject = words.iter().skip(1).position(|word| word == "at").map(|index| index + 1);
        words.truncate(subject.unwrap_or(words.len()));
        let name = subject.map_or(name, |_| words.join("_"));
        let has = |list: &[&str]| {
            let forms = words
                .iter()
                .flat_map(|word| [Some(&**word), word.strip_suffix('s'), word.strip_suffix("es")]);
            forms.flatten().any(|word| list.contains(&word))
        };
        let is_rate = name == "rate"
            || is_per_second(&unit)
            || is_per_second(&name)
            || RATE_UNITS.iter().any(|end| unit.ends_with(end))
            || RATES.iter().any(|part| name.contains(part))
            || RATE_ENDINGS.iter().any(|end| name.ends_with(end));
        match (has(FAULTS), is_rate, has(COSTS)) {
            (true, ..) | (_, false, true) => Some(Better::Lower),
            _ => (is_rate || has(GAINS)).then_some(Better::Higher),
        }
    }

    /// The stated direction, or else the suggested one, or else lower.
    #[cfg(feature = "cli")]
    pub(crate) fn likely_direction(&self) -> Better {
        self.stated_direction().or_else(|| self.suggested_direction()).unwrap_or(Better::Lower)
    }
}

impl PerfResult {
    /// Notes the guess that higher is better, so that a baseline copied from the run has that sign.
    ///
    /// It is stored with the result, since the rows of a journal must not change with later guesses.
    pub(crate) fn assume_directions(&mut self) {
        for metric in self.metrics.iter_mut().filter(|metric| metric.stated_direction().is_none()) {
            if metric.suggested_direction() == Some(Better::Higher) {
                metric.better = Some(Better::Higher);
                metric.extra.insert(ASSUMED.to_owned(), true.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Better::{Higher, Lower};
    use super::Metric;

    #[test]
    fn names_and_units_suggest_a_direction() {
        for (name, unit, better) in [
            ("throughput", "", Some(Higher)),
            ("decode", "tok/s", Some(Higher)),
            ("rate", "", Some(Higher)),
            ("acceptance_rate", "", None),
            ("preemption_rate", "", Some(Lower)),
            ("Pixels/WallTime", "", Some(Higher)),
            ("bytes_per_s", "", Some(Higher)),
            ("tokens_per_second", "", Some(Higher)),
            ("memory_bandwidth", "", Some(Higher)),
            ("CacheHitRate", "", Some(Higher)),
            ("top1_accuracy", "%", Some(Higher)),
            ("error_rate", "", Some(Lower)),
            ("cache_misses", "1/s", Some(Lower)),
            ("throughput_test", "ms", Some(Lower)),
            ("time_per_hit", "", Some(Lower)),
            ("peak_memory", "MiB", Some(Lower)),
            ("per_user", "tok/s/user", Some(Higher)),
            ("tokens/s/gpu", "", Some(Higher)),
            ("served", "requests / second", Some(Higher)),
            ("latency_at_max_throughput", "", Some(Lower)),
            ("throughput_at_p99_latency", "", Some(Higher)),
            ("page_faults_per_sec", "", Some(Lower)),
            ("throughput_stddev", "", Some(Lower)),
            ("step", "s/it", Some(Lower)),
            ("value", "ms/world-step", Some(Lower)),
            ("realtime", "s/s", Some(Higher)),
            ("generate", "", None),
            ("nodes", "", None),
        ] {
            assert_eq!(Metric::new(name, 1).unit(unit).suggested_direction(), better, "{name}");
        }
    }
}
