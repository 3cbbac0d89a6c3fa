//! Markdown that fits a GitHub comment, and in which users' text stays text.

use super::console::printable;

/// GitHub cuts a comment off near 64 KB, long before a step summary's 1 MiB.
pub(super) const MOST_BYTES: usize = 60_000;
const LONGEST_CELL: usize = 300;

/// Text that Markdown shows as it is, and in which GitHub finds no mention or reference.
pub(super) fn inert(text: &str) -> String {
    let mut safe = String::new();
    for (count, letter) in printable(text).chars().enumerate() {
        match letter {
            _ if count == LONGEST_CELL => return safe + "…",
            '<' => safe += "&lt;",
            '&' => safe += "&amp;",
            '@' | '#' => safe.extend([letter, '\u{200b}']),
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => safe.extend(['\\', letter]),
            '_' if !safe.ends_with(char::is_alphanumeric) => safe += "\\_",
            _ => safe.push(letter),
        }
    }
    safe
}
