//! Numbers and text as messages, tables and pages show them.

/// Such as "1 result" or "2 results".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.len().saturating_sub(most) {
        0 | 1 => names.join(", "),
        others => format!("{} and {others} others", names[..most].join(", ")),
    }
}

/// At least four significant digits, and no more decimals than those need.
pub(crate) fn figure(value: f64) -> String {
    let magnitude = value.abs().log10().floor();
    if value == 0.0 || !value.is_finite() {
        // Adding zero drops the sign of a negative zero.
        (value + 0.0).to_string()
    } else if !(-6.0..15.0).contains(&magnitude) {
        format!("{value:.3e}")
    } else {
        let text = format!("{value:.*}", (3.0 - magnitude).max(1.0) as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

/// The unit that suits a time, with how many of it make a second.
pub(crate) fn time_unit(seconds: f64) -> (&'static str, f64) {
    let units = [("s", 1.0), ("ms", 1e3), ("µs", 1e6)];
    let suits = |(_, factor): &(&str, f64)| seconds == 0.0 || seconds.abs() * factor >= 1.0;
    units.into_iter().find(suits).unwrap_or(("ns", 1e9))
}

#[cfg(feature = "read")]
pub(crate) fn in_time(seconds: f64) -> String {
    let (unit, factor) = time_unit(seconds);
    format!("{} {unit}", figure(seconds * factor))
}

#[cfg(feature = "analysis")]
pub(crate) fn in_bytes(bytes: f64) -> String {
    let units = [("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    let (unit, size) = units.into_iter().find(|(_, size)| bytes >= *size).unwrap_or(("B", 1.0));
    format!("{} {unit}", figure(bytes / size))
}

/// Text for XML or HTML, in an element or an attribute. What XML forbids becomes U+FFFD.
#[cfg(feature = "analysis")]
pub(crate) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            '\n' | '\t' | '\r' => safe.push(letter),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => safe.push('\u{fffd}'),
            _ => safe.push(letter),
        }
    }
    safe
}

/// The unit that suits a value, and what the value is to be multiplied by for it.
pub(crate) fn scaled_unit(value: f64, unit: &str) -> (String, f64) {
    let size = if value.is_finite() { value.abs() } else { 1.0 };
    let prefix = |least: f64| {
        let prefixes = [("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)];
        prefixes.into_iter().find(|(_, factor)| size >= least.max(*factor))
    };
    let per_second = [("s", 1.0), ("ms", 1e3), ("us", 1e6), ("µs", 1e6), ("ns", 1e9)]
        .into_iter()
        .find(|(name, _)| *name == unit);
    // Latencies of some seconds are usually given in milliseconds.
    let most = if unit == "ms" { 1e4 } else { 1e3 };
    if let Some((_, count)) = per_second.filter(|_| size > 0.0 && !(1.0..most).contains(&size)) {
        let (unit, factor) = time_unit(size / count);
        return (unit.to_owned(), factor / count);
    }
    let symbol = match unit {
        "B" | "bytes" => Some("B"),
        "B/s" | "bytes/s" => Some("B/s"),
        "1/s" | "/s" => Some("/s"),
        _ => None,
    };
    let scaled = match symbol {
        Some(symbol) => prefix(1e3).map(|(prefix, factor)| (format!("{prefix}{symbol}"), factor)),
        // Another unit may have a prefix already, as MiB has.
        None => prefix(1e6)
            .filter(|_| unit.is_empty() || unit.ends_with("/s"))
            .map(|(prefix, factor)| (format!("{prefix} {unit}").trim_end().to_owned(), factor)),
    };
    scaled.map_or((unit.to_owned(), 1.0), |(unit, factor)| (unit, 1.0 / factor))
}

/// A value in the unit that suits it, such as `2.37 µs` or `42.3 M/s`.
pub(crate) fn quantity(value: f64, unit: &str) -> String {
    let (unit, factor) = scaled_unit(value, unit);
    format!("{} {unit}", figure(value * factor)).trim_end().to_owned()
}

/// A share with its sign, such as `+12.5%`. What rounds to zero has none.
#[cfg(feature = "analysis")]
pub(crate) fn percent(share: f64) -> String {
    match share.abs() {
        ..0.0005 => "0.0%".to_owned(),
        ..1e4 => format!("{:+.1}%", 100.0 * share),
        _ => format!("{:+.1e}%", 100.0 * share),
    }
}

/// A spread from run to run, such as `±1.5%`.
#[cfg(feature = "analysis")]
pub(crate) fn spread(share: f64) -> String {
    format!("±{}", percent(share).trim_start_matches('+'))
}

/// Cuts a whole commit id, and leaves any other name as it is.
#[cfg(feature = "analysis")]
pub(crate) fn short_commit(commit: &str, length: usize) -> String {
    if commit.len() >= 32 { commit.chars().take(length).collect() } else { commit.to_owned() }
}

/// A key by which `a2` sorts before `a10`.
#[cfg(feature = "read")]
pub(crate) fn natural(text: &str) -> Vec<(usize, Vec<u8>)> {
    let runs =
        text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let key = |run: &[u8]| match run.iter().position(|byte| *byte != b'0') {
        _ if !run[0].is_ascii_digit() => (usize::MAX, run.to_vec()),
        Some(start) => (run.len() - start, run[start..].to_vec()),
        None => (0, Vec::new()),
    };
    runs.map(key).collect()
}

#[cfg(feature = "analysis")]
pub(crate) fn with_rank(test: &str, rank: Option<u32>) -> String {
    rank.map_or(test.to_owned(), |rank| format!("{test} (rank {rank})"))
}

/// One word as a shell must be given it.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_@%+=:,./-".contains(letter);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The number of the line that holds this byte.
#[cfg(feature = "read")]
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::{figure, quantity};

    #[test]
    fn quantities_get_the_unit_that_suits_them() {
        for (value, unit, text) in [
            (2.37e-6, "s", "2.37 µs"),
            (0.00237, "ms", "2.37 µs"),
            (1200.0, "ms", "1200 ms"),
            (2.5e7, "ns", "25 ms"),
            (0.0, "ms", "0 ms"),
            (42.3e6, "1/s", "42.3 M/s"),
            (42.3e6, "items/s", "42.3 M items/s"),
            (1.5e9, "bytes/s", "1.5 GB/s"),
            (-3e6, "", "-3 M"),
            (100000.0, "", "100000"),
            (2e6, "MiB", "2000000 MiB"),
            (f64::NAN, "s", "NaN s"),
        ] {
            assert_eq!(quantity(value, unit), text);
        }
    }

    #[test]
    fn figures_keep_four_digits() {
        let values = [1200.0, 12345.67, 0.00123456, 2.5, 1e-9, -0.5];
        assert_eq!(values.map(figure), ["1200", "12345.7", "0.001235", "2.5", "1.000e-9", "-0.5"]);
    }
}
