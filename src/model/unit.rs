//! Converts between units of one kind, such as `ms` and `s`, `MB/s` and `GiB/s`, or `tok/s` and `tokens/s`.

/// Units that take a prefix, each with the kind that it measures and its size in that kind.
const SCALABLE: [(&str, &str, f64); 11] = [
    ("s", "time", 1.0),
    ("sec", "time", 1.0),
    ("B", "byte", 1.0),
    ("b", "byte", 0.125),
    ("bit", "byte", 0.125),
    ("J", "energy", 1.0),
    ("Wh", "energy", 3600.0),
    ("W", "power", 1.0),
    ("Hz", "frequency", 1.0),
    ("FLOP", "flop", 1.0),
    ("flop", "flop", 1.0),
];

const PREFIXES: [(&str, f64); 17] = [
    ("", 1.0),
    ("p", 1e-12),
    ("n", 1e-9),
    ("u", 1e-6),
    ("µ", 1e-6),
    ("μ", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
];

/// Words for a unit, in lower case and in the singular.
const WORDS: [(&str, &str, f64); 19] = [
    ("nanosecond", "time", 1e-9),
    ("microsecond", "time", 1e-6),
    ("millisecond", "time", 1e-3),
    ("second", "time", 1.0),
    ("sec", "time", 1.0),
    ("min", "time", 60.0),
    ("minute", "time", 60.0),
    ("h", "time", 3600.0),
    ("hour", "time", 3600.0),
    ("joule", "energy", 1.0),
    ("watt", "power", 1.0),
    ("tok", "token", 1.0),
    ("req", "request", 1.0),
    ("querie", "query", 1.0),
    ("it", "iteration", 1.0),
    ("iter", "iteration", 1.0),
    ("op", "operation", 1.0),
    ("img", "image", 1.0),
    ("elem", "element", 1.0),
];

/// Rates that are written as one word. `tps` is missing, since its `t` may be one of several things.
const RATES: [(&str, &str); 7] = [
    ("qps", "query/s"),
    ("rps", "request/s"),
    ("fps", "frame/s"),
    ("bps", "b/s"),
    ("Bps", "B/s"),
    ("FLOPS", "FLOP/s"),
    ("FLOPs", "FLOP"),
];

/// What a unit measures, and its size in the plainest unit of that kind.
#[derive(Debug, PartialEq)]
struct Unit {
    /// Such as `["byte", "time"]` for bytes a second.
    kinds: Vec<String>,
    size: f64,
}

impl Unit {
    fn parse(text: &str) -> Self {
        let mut text = text.replace(" per ", "/");
        for (short, long) in RATES {
            if let Some(prefix) = text.strip_suffix(short) {
                text = format!("{prefix}{long}");
            }
        }
        let mut unit = Self { kinds: Vec::new(), size: 1.0 };
        for (index, part) in text.split('/').enumerate() {
            let (kind, size) = simple_unit(part.trim());
            unit.kinds.push(kind);
            unit.size = if index == 0 { size } else { unit.size / size };
        }
        unit
    }
}

/// The kind and the size of a unit without a `/`. An unknown word is a kind of its own.
fn simple_unit(text: &str) -> (String, f64) {
    let scaled = |(prefix, factor): &(&str, f64)| {
        let rest = text.strip_prefix(prefix)?;
        let (_, kind, size) = SCALABLE.iter().find(|(symbol, ..)| *symbol == rest)?;
        // People write `mb` for megabytes, and nobody measures in thousandths of a bit.
        let is_doubtful = *kind == "byte" && (*factor < 1.0 || (*prefix == "k" && rest == "b"));
        (!is_doubtful).then(|| ((*kind).to_owned(), factor * size))
    };
    PREFIXES.iter().find_map(scaled).unwrap_or_else(|| {
        let word = text.to_lowercase();
        let singular = word.strip_suffix('s').unwrap_or(&word);
        match WORDS.iter().find(|(known, ..)| *known == singular) {
            Some((_, kind, size)) => ((*kind).to_owned(), *size),
            None => (singular.to_owned(), 1.0),
        }
    })
}

/// What turns a value in one unit into a value in another, or `None` if they are of different kinds.
/// A value without a unit is taken to have the other's.
pub(crate) fn conversion_factor(from: Option<&str>, to: Option<&str>) -> Option<f64> {
    match from.zip(to) {
        Some((from, to)) if from != to => {
            let (from, to) = (Unit::parse(from), Unit::parse(to));
            (from.kinds == to.kinds).then_some(from.size / to.size)
        }
        _ => Some(1.0),
    }
}

#[cfg(test)]
mod tests {
    use super::conversion_factor;

    #[test]
    fn units_of_one_kind_convert() {
        for (from, to, factor) in [
            ("s", "ms", 1e3),
            ("µs", "nanoseconds", 1e3),
            ("min", "sec", 60.0),
            ("tok/s", "tokens/s", 1.0),
            ("Tokens per second", "tok/min", 60.0),
            ("tok/s/user", "tokens/sec/user", 1.0),
            ("ops/ms", "ops/s", 1e3),
            ("it/s", "iterations/s", 1.0),
            ("qps", "queries/s", 1.0),
            ("GB/s", "MB/s", 1e3),
            ("GiB", "MiB", 1024.0),
            ("kB", "bytes", 1e3),
            ("Gbps", "MB/s", 125.0),
            ("TFLOPS", "GFLOP/s", 1e3),
            ("Wh", "kJ", 3.6),
            ("ms/token", "s/tok", 1e-3),
        ] {
            let found = conversion_factor(Some(from), Some(to));
            assert!(
                found.is_some_and(|found| (found / factor - 1.0).abs() < 1e-12),
                "{from}: {found:?}"
            );
        }
    }

    #[test]
    fn units_of_different_kinds_do_not() {
        for (from, to) in [
            ("s", "B"),
            ("tok/s", "req/s"),
            ("tok/s", "tok/s/user"),
            ("s/it", "it/s"),
            ("mb", "B"),
            ("%", "ms"),
        ] {
            assert_eq!(conversion_factor(Some(from), Some(to)), None, "{from}");
        }
    }
}
