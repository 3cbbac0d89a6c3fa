//! The addresses that a page links to: its own views, which go by name, and commits.

use std::fmt::Write;
use std::str::FromStr;

use serde::Serialize;

/// Percent-encodes all but letters, digits and the `kept` signs.
fn encoded(text: &str, kept: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        match byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) {
            true => encoded.push(byte.into()),
            false => _ = write!(encoded, "%{byte:02X}"),
        }
    }
    encoded
}

/// One part of what follows the `#`, such as `test=gemm`. The page's script must encode alike.
pub(super) fn address(key: &str, value: &str) -> String {
    format!("{key}={}", encoded(value, "-_.~:/,=@"))
}

/// Where a repository shows its commits.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct CommitUrl {
    /// The pattern for one commit, which is `{to}`.
    one: String,
    /// The pattern for the commits after `{from}` up to `{to}`.
    range: String,
}

impl FromStr for CommitUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Any other scheme could run a script.
        if !text.starts_with("https://") && !text.starts_with("http://") {
            return Err("write an address that begins with https:// or http://");
        }
        let pattern = without_credentials(text).replace("{commit}", "{to}");
        let repository = pattern.trim_end_matches("/commit/{to}").trim_end_matches('/');
        let repository = repository.trim_end_matches("/commit").trim_end_matches(".git");
        if !repository.contains(['{', '}']) {
            let [one, range] =
                ["commit/{to}", "compare/{from}...{to}"].map(|end| format!("{repository}/{end}"));
            return Ok(Self { one, range });
        }
        let rest = pattern.replace("{to}", "").replace("{from}", "");
        if !pattern.contains("{to}") || rest.contains(['{', '}']) {
            return Err(
                "write the repository's address, or a pattern with {from} and {to}, or with {commit}",
            );
        }
        Ok(Self { one: pattern.replace("{from}", "{to}~1"), range: pattern })
    }
}

/// A remote's address often has a password, and whoever follows a link signs in on their own.
fn without_credentials(url: &str) -> String {
    // Masking finds where a password with a slash ends.
    let url = crate::secrets::known().mask(url);
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

impl CommitUrl {
    /// The commits after `from` up to `to`, or else `to` alone.
    pub(super) fn of(&self, from: Option<&str>, to: &str) -> String {
        let filled = match from.filter(|from| *from != to) {
            Some(from) => self.range.replace("{from}", &encoded(from, "-_.~")),
            None => self.one.clone(),
        };
        filled.replace("{to}", &encoded(to, "-_.~"))
    }
}

#[cfg(test)]
mod tests {
    use super::CommitUrl;

    #[test]
    fn a_repository_and_a_pattern_both_give_links() {
        let links = |text: &str| {
            let url: CommitUrl = format!("https://h/{text}").parse().ok()?;
            Some([Some("a"), None].map(|from| url.of(from, "b/?").replace("https://h/", "")))
        };
        for text in ["r", "r/", "r.git", "r/commit/", "r/commit/{commit}"] {
            assert_eq!(
                links(text).unwrap(),
                ["r/compare/a...b%2F%3F", "r/commit/b%2F%3F"],
                "{text}"
            );
        }
        assert_eq!(links("{from}..{to}").unwrap(), ["a..b%2F%3F", "b%2F%3F~1..b%2F%3F"]);
        assert_eq!(links("c?id={commit}").unwrap(), ["c?id=b%2F%3F"; 2]);
        assert_eq!([links("{sha}"), links("{from}"), links("{to}/{x}")], [None, None, None]);
        for remote in ["https://ci:p@ss@h/r.git", "https://ci:p/ss@h/r.git"] {
            assert_eq!(remote.parse::<CommitUrl>().unwrap().of(None, "b"), "https://h/r/commit/b");
        }
        assert!("javascript:alert(1)".parse::<CommitUrl>().is_err());
    }
}
