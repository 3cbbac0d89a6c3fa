//! Numbers in messages, tables and plots.

/// Such as "1 result" or "2 results".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.split_at_checked(most) {
        Some((shown, rest @ [_, _, ..])) => {
            format!("{} and {} others", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// At least four significant digits, and no more decimals than those need.
pub(crate) fn figure(value: f64) -> String {
    let magnitude = value.abs().log10().floor();
    if value == 0.0 || !value.is_finite() {
        value.to_string()
    } else if !(-6.0..15.0).contains(&magnitude) {
        format!("{value:.3e}")
    } else {
        let text = format!("{value:.*}", (3.0 - magnitude).max(1.0) as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::figure;

    #[test]
    fn figures_keep_four_digits() {
        let values = [1200.0, 12345.67, 0.00123456, 2.5, 1e-9, -0.5];
        assert_eq!(values.map(figure), ["1200", "12345.7", "0.001235", "2.5", "1.000e-9", "-0.5"]);
    }
}
