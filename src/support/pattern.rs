//! The patterns by which users name tests and metrics.

/// Ignores case. Only `*` is special, since tests' names are full of brackets.
pub(crate) fn is_match(pattern: &str, text: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let (text, mut parts) = (text.to_lowercase(), pattern.split('*'));
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.find(part).map(|at| rest = &rest[at + part.len()..]).is_some())
        && rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::is_match;

    #[test]
    fn a_star_is_any_text() {
        let matches = |pattern: &str| is_match(pattern, "t.py::Test[a]");
        assert!(["*", "t.py::test[a]", "*[a]", "t*t*t*"].into_iter().all(matches));
        assert!(!["", "t.py", "*[b]", "t.py::test[a]*]"].into_iter().any(matches));
    }
}
