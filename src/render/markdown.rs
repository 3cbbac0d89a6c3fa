//! Markdown that fits a GitHub comment, and in which users' text stays text.

use super::terminal::printable;

/// GitHub cuts a comment off near 64 KB, long before a step summary's 1 MiB.
pub(crate) const MOST_BYTES: usize = 60_000;
const LONGEST_CELL: usize = 300;

/// Text that Markdown shows as it is, and in which GitHub and GitLab find no mention or reference.
pub(crate) fn inert(text: &str) -> String {
    let mut safe = String::new();
    for (count, letter) in printable(text).chars().enumerate() {
        // GitLab links `!12`, `%milestone`, `&12`, `$12` and `~label`.
        let may_be_link = letter.is_alphanumeric() || letter == '"';
        if may_be_link && (safe.ends_with(['!', '%', '$', '~']) || safe.ends_with("&amp;")) {
            safe.push('\u{200b}');
        }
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

/// A note as a paragraph of its own.
pub(crate) fn quotation(note: &str) -> String {
    format!("> {}\n\n", inert(note))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_broken_and_shares_are_not() {
        let shown = inert("!12 %v1 &3 +5% to +6%").replace('\u{200b}', "_");
        assert_eq!(shown, "!_12 %_v1 &amp;_3 +5% to +6%");
    }
}
