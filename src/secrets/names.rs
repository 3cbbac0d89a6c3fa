//! Which names say that their value is a secret, and which values can be one.
//!
//! In this field `token` and `key` mostly mean something harmless, so the word before them decides.

use super::MASK;
use super::looks::{is_plain, looks_generated};

/// The last letters of every word that can make a name secret. A search for them finds all such
/// names in a log.
pub(super) const WORD_ENDINGS: [&str; 16] = [
    "oken",
    "assword",
    "asswd",
    "assphrase",
    "ecret",
    "redential",
    "redentials",
    "uthorization",
    "earer",
    "ookie",
    "ignature",
    "key",
    "auth",
    "pass",
    "pwd",
    "pat",
];

const ALWAYS_SECRET: &[&str] =
    &["password", "passwd", "passphrase", "secret", "credential", "credentials", "authorization"];
/// These are also written without a break after the word before them, as in `PGPASSWORD`.
const JOINABLE: &[&str] = &["password", "passwd", "secret", "token", "key", "pass"];
/// A `pass` or `pwd` of these is a password.
const HAS_PASSWORD: &[&str] = &[
    "admin", "auth", "db", "ftp", "mongo", "mysql", "pg", "postgres", "proxy", "redis", "registry",
    "root", "smtp", "ssh", "user",
];
/// A token or a key of these grants access.
const GRANTS_ACCESS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "auth",
    "bearer",
    "bot",
    "client",
    "deploy",
    "encryption",
    "face",
    "gh",
    "github",
    "gitlab",
    "hf",
    "hub",
    "huggingface",
    "job",
    "license",
    "master",
    "oauth",
    "private",
    "refresh",
    "secret",
    "security",
    "session",
    "signing",
    "subscription",
];
/// A token, key or pass of these belongs to a model or to data.
const HARMLESS: &[&str] = &[
    "audio",
    "backward",
    "begin",
    "bos",
    "cache",
    "cls",
    "data",
    "dataset",
    "decode",
    "draft",
    "end",
    "eod",
    "eos",
    "eot",
    "first",
    "foreign",
    "forward",
    "gpg",
    "group",
    "hash",
    "image",
    "input",
    "inter",
    "label",
    "last",
    "mask",
    "max",
    "min",
    "multi",
    "new",
    "next",
    "one",
    "output",
    "pad",
    "partition",
    "per",
    "prefill",
    "primary",
    "prompt",
    "public",
    "second",
    "sep",
    "single",
    "sort",
    "special",
    "start",
    "stop",
    "sub",
    "text",
    "two",
    "unk",
    "video",
];
/// A name that ends so says where a secret is or what it is like.
const DESCRIBES: &[&str] = &[
    "dir", "env", "file", "id", "ids", "len", "length", "name", "names", "path", "size", "stdin",
    "type", "uri", "url", "var",
];
/// A name that begins so is usually a switch, which the next word has nothing to do with.
const SWITCHES: &[&str] =
    &["ask", "disable", "enable", "has", "no", "require", "skip", "use", "with", "without"];
const PLACEHOLDERS: &[&str] =
    &["", "0", "1", "empty", "false", "no", "none", "null", "off", "on", "true", "yes"];

/// How much of a value is looked at to judge it.
pub(super) const JUDGED_BYTES: usize = 128;

/// Which of a name's values are secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    None,
    /// Only those that look generated, as for `token` among a test's parameters.
    IfGenerated,
    /// All but a plain word or figure, as for `--token`.
    UnlessPlain,
    /// All, as for `password` or `hf_token`.
    Always,
}

/// The names that the user has added, each as its words.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Names(Vec<Vec<Vec<u8>>>);

impl Names {
    pub(super) fn add(&mut self, name: &str) {
        let own: Vec<Vec<u8>> =
            words(name.as_bytes()).iter().map(|word| word.to_ascii_lowercase()).collect();
        if !own.is_empty() && !self.0.contains(&own) {
            self.0.push(own);
        }
    }

    /// The last word of each added name, in lower case.
    pub(super) fn last_words(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(|words| words.last()).map(Vec::as_slice)
    }

    /// `is_setting` is true for a variable or a URL's parameter. An option and a name in capitals
    /// are settings by their looks.
    pub(super) fn secrecy(&self, name: &[u8], is_setting: bool) -> Secrecy {
        let words = words(name);
        let is_added = |added: &Vec<Vec<u8>>| {
            let mut pairs = added.iter().rev().zip(words.iter().rev());
            added.len() <= words.len() && pairs.all(|(own, word)| own.eq_ignore_ascii_case(word))
        };
        if self.0.iter().any(is_added) {
            return Secrecy::Always;
        }
        let (Some(first), Some(last)) = (words.first(), words.last()) else { return Secrecy::None };
        // Vault signs in with a `secret_id`.
        if matches!(&words[..], [.., word, id] if is_among(word, &["secret"]) && is_among(id, &["id"]))
        {
            return Secrecy::IfGenerated;
        }
        if is_among(last, DESCRIBES) {
            return Secrecy::None;
        }
        let is_setting =
            is_setting || name.starts_with(b"-") || !name.iter().any(u8::is_ascii_lowercase);
        let by_last_word = secrecy_of_word(&words, words.len() - 1, is_setting);
        if by_last_word != Secrecy::None && is_among(first, SWITCHES) {
            return Secrecy::IfGenerated;
        }
        // Such as `HF_TOKEN_READ`.
        let has_secret_word = (0..words.len() - 1)
            .any(|index| secrecy_of_word(&words, index, is_setting) == Secrecy::Always);
        if has_secret_word { by_last_word.max(Secrecy::IfGenerated) } else { by_last_word }
    }
}

fn secrecy_of_word(words: &[&[u8]], index: usize, is_setting: bool) -> Secrecy {
    let (mut before, mut word) =
        (index.checked_sub(1).map_or(&b""[..], |at| words[at]), words[index]);
    for ending in JOINABLE.iter().filter(|ending| word.len() > ending.len()) {
        let (start, end) = word.split_at(word.len() - ending.len());
        if end.eq_ignore_ascii_case(ending.as_bytes()) {
            (before, word) = (start, end);
            break;
        }
    }
    let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
    let is_rate = words[..index].iter().any(|word| word.eq_ignore_ascii_case(b"per"));
    if is_among(word, ALWAYS_SECRET) {
        Secrecy::Always
    } else if is("bearer") {
        Secrecy::UnlessPlain
    } else if is_rate {
        Secrecy::None
    } else if is_among(before, HARMLESS) {
        // A cache's key is often a hash, but a model's token never looks generated.
        if is("token") { Secrecy::IfGenerated } else { Secrecy::None }
    } else if (is("token") || is("key")) && is_among(before, GRANTS_ACCESS) {
        Secrecy::Always
    } else if is("token") && is_setting {
        Secrecy::UnlessPlain
    } else if is("pwd") || is("pass") {
        // Alone they are the working directory, and a pass of a compiler or a test.
        match (before.is_empty(), word.iter().all(u8::is_ascii_uppercase)) {
            (true, _) if is("pwd") => Secrecy::None,
            _ if is_among(before, HAS_PASSWORD) => Secrecy::Always,
            (false, true) => Secrecy::UnlessPlain,
            _ => Secrecy::IfGenerated,
        }
    } else if is_among(word, &["token", "auth", "cookie", "passwords", "secrets"])
        || (is_among(word, &["tokens", "keys"]) && is_among(before, GRANTS_ACCESS))
        || (is("key") && (is_setting || !before.is_empty()))
        || (is_setting && is_among(word, &["pat", "sig", "signature"]))
    {
        Secrecy::IfGenerated
    } else {
        Secrecy::None
    }
}

/// Whether it is an option that several values may follow, as vLLM's `--api-key` is.
pub(super) fn takes_several(name: &[u8]) -> bool {
    name.starts_with(b"-") && (name.ends_with(b"key") || name.ends_with(b"s"))
}

/// The runs of letters in a name, which are also divided where a capital follows a small letter.
fn words(name: &[u8]) -> Vec<&[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(|run| {
            run.chunk_by(|left, right| !(left.is_ascii_lowercase() && right.is_ascii_uppercase()))
        })
        .collect()
}

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

impl Secrecy {
    /// Whether the name makes its value a secret, and not the value's looks.
    pub(super) fn is_certain(self) -> bool {
        self > Self::IfGenerated
    }

    /// Whether this value of the name is a secret.
    pub(super) fn covers(self, name: &[u8], value: &[u8]) -> bool {
        let value = &value[..value.len().min(JUDGED_BYTES)];
        let is_secret = match self {
            Self::None => false,
            Self::IfGenerated => looks_generated(value),
            Self::UnlessPlain => !is_plain(value),
            Self::Always => true,
        };
        is_secret && !stands_for_a_value(name, value)
    }
}

/// Such as `$HF_TOKEN`, `<your key>`, `***`, or `args.api_key` after `api_key=`.
fn stands_for_a_value(name: &[u8], value: &[u8]) -> bool {
    let is_variable = |rest: &[u8]| {
        rest.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_')
    };
    let is_reference = match value {
        [b'$', b'{' | b'(', ..] | [b'{', .., b'}'] | [b'<', .., b'>'] => true,
        [b'$', rest @ ..] => is_variable(rest),
        _ => value.iter().all(|byte| *byte == b'*'),
    };
    let last_part = value.rsplit(|byte| *byte == b'.').next().unwrap_or(value);
    let repeats_name = !last_part.iter().any(u8::is_ascii_digit) && {
        let [own, named] = [last_part, name].map(|text| words(text).concat().to_ascii_lowercase());
        !own.is_empty()
            && named.ends_with(&own)
            && own.len() >= words(name).last().map_or(0, |it| it.len())
    };
    // The rest of a test's name may follow the mask.
    let is_masked = value.starts_with(MASK.as_bytes());
    is_reference || repeats_name || is_among(value, PLACEHOLDERS) || is_masked
}
