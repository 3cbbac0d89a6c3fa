//! Python holds a byte that is not UTF-8 as half of a surrogate pair, and PyYAML writes `\uDCE9`.
//!
//! The parser refuses that, so it is given the escape of a private-use character instead.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const HALF: &str = r"\uDC";
const SUBSTITUTE: &str = r"\U0010FF";

/// Returns the line with such escapes replaced, if it has any.
pub(super) fn hide(line: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\\u[dD][89abAB]..)?\\uDC([89A-F][0-9A-F])").expect("the pattern is fixed")
    });
    let substitute = |found: &Captures| match found.get(1) {
        Some(_other_half) => found[0].to_owned(),
        None => format!("{SUBSTITUTE}{}", &found[2]),
    };
    line.contains(HALF).then(|| ESCAPE.replace_all(line, substitute).into_owned())
}

/// Turns a replaced escape into U+FFFD, and restores text that only looked like an escape.
pub(super) fn reveal(scalar: &str) -> String {
    scalar.replace(|letter| letter >= '\u{10ff80}', "\u{fffd}").replace(SUBSTITUTE, HALF)
}
