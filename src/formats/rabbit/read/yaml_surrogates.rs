//! Python holds a byte that is not UTF-8 as half of a surrogate pair, and PyYAML writes `\uDCE9`.
//!
//! The parser refuses that, so it gets an escape of a private character in its place.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const HALF: &str = r"\uDC";
const STAND_IN: &str = r"\U0010FF";

/// The line with its stand-ins, if it needs any.
pub(super) fn hide(line: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\\u[dD][89abAB]..)?\\uDC([89A-F][0-9A-F])").expect("the pattern is fixed")
    });
    let stand_in = |found: &Captures| match found.get(1) {
        Some(_other_half) => found[0].to_owned(),
        None => format!("{STAND_IN}{}", &found[2]),
    };
    line.contains(HALF).then(|| ESCAPE.replace_all(line, stand_in).into_owned())
}

/// A stand-in that was an escape becomes U+FFFD, and one that was only text is that text again.
pub(super) fn reveal(scalar: &str) -> String {
    scalar.replace(|letter| letter >= '\u{10ff80}', "\u{fffd}").replace(STAND_IN, HALF)
}
