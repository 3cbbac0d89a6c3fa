//! Puts values in the place of `{NAME}`, so that each stays text.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::invocation::{Invocation, SHELLS};
use crate::support::quoted;
use crate::support::{Error, Result};

/// Names and their values. Braces around any other text stay as they are, and so does `${NAME}`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Placeholders(pub(crate) Vec<(String, String)>);

/// Whether the text has `{name}`.
pub(crate) fn mentions(text: &OsStr, name: &str) -> bool {
    let (text, wanted) = (text.as_bytes(), format!("{{{name}}}"));
    memchr::memmem::find_iter(text, &wanted).any(|at| !text[..at].ends_with(b"$"))
}

impl Placeholders {
    /// The number of the placeholder with which `text` begins, and the text after it.
    fn at<'a>(&self, text: &'a [u8]) -> Option<(usize, &'a [u8])> {
        let inner = text.strip_prefix(b"{")?;
        let rest = |name: &String| inner.strip_prefix(name.as_bytes())?.strip_prefix(b"}");
        self.0.iter().enumerate().find_map(|(index, (name, _))| Some((index, rest(name)?)))
    }

    fn word(&self, word: &OsStr) -> OsString {
        let (mut filled, mut text) = (Vec::new(), word.as_bytes());
        while let [first, rest @ ..] = text {
            let found = self
                .at(text)
                .filter(|_| !word.as_bytes()[..word.len() - text.len()].ends_with(b"$"));
            let value = found.map(|(index, _)| self.0[index].1.as_bytes());
            filled.extend(value.unwrap_or(&[*first]));
            text = found.map_or(rest, |(_, rest)| rest);
        }
        OsString::from_vec(filled)
    }

    pub(crate) fn words(&self, words: &[OsString]) -> Vec<OsString> {
        words.iter().map(|word| self.word(word)).collect()
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.word(text.as_ref()).to_string_lossy().into_owned()
    }

    pub(crate) fn path(&self, path: &Path) -> PathBuf {
        self.word(path.as_ref()).into()
    }

    pub(crate) fn invocation(&self, invocation: &Invocation) -> Result<Invocation> {
        let script = invocation.script();
        let fill = |(index, word): (usize, &OsString)| {
            if Some(index) == script { self.script(word) } else { Ok(self.word(word)) }
        };
        let argv = invocation.argv.iter().enumerate().map(fill).collect::<Result<_>>()?;
        Ok(Invocation { argv, place: invocation.place.clone() })
    }

    /// A value that a shell would act on goes through a variable, whose content no shell runs.
    fn script(&self, script: &OsStr) -> Result<OsString> {
        let (mut filled, mut text) = (Vec::new(), script.as_bytes());
        let (mut variables, mut quoting) = (vec![String::new(); self.0.len()], Quoting::default());
        while let [first, rest @ ..] = text {
            let Some((index, rest)) = self.at(text).filter(|_| !quoting.hides_brace()) else {
                quoting.read(*first);
                filled.push(*first);
                text = rest;
                continue;
            };
            let (value, name) = (&self.0[index].1, format!("perfscribe_{}", index + 1));
            if quoted(value) == *value {
                filled.extend(value.bytes());
            } else if let Some(obstacle) =
                quoting.obstacle(&script.as_bytes()[..script.len() - text.len()])
            {
                return Err(Error::Usage(format!(
                    "{value:?} cannot take the place of {{{}}} as text, since that comes after {obstacle}; put the line into a script, and pass the value as its argument",
                    self.0[index].0
                )));
            } else {
                variables[index] = format!("{name}={}; ", quoted(value));
                filled.extend(quoting.reference(&name).bytes());
            }
            (text, quoting.previous) = (rest, b'}');
        }
        Ok(OsString::from_vec([variables.concat().into_bytes(), filled].concat()))
    }
}

/// Which quotes are open at some point of a script.
#[derive(Default)]
struct Quoting {
    /// The quotes and parentheses that are open, the innermost last.
    open: Vec<u8>,
    /// The last byte, or 0 if it was escaped.
    previous: u8,
    /// What has come that has its own rules for quotes.
    foreign: Option<&'static str>,
}

impl Quoting {
    fn read(&mut self, byte: u8) {
        let inner = self.open.last().copied();
        let is_escaped = self.previous == b'\\' && inner != Some(b'\'');
        match (inner, byte) {
            _ if is_escaped => {}
            (None | Some(b'(' | b'"'), b'`') => self.foreign = Some("a backtick"),
            (None | Some(b'('), b'<') if self.previous == b'<' => {
                self.foreign = Some("a here-document")
            }
            (None | Some(b'('), b'\'') if self.previous == b'$' => self.foreign = Some("$'"),
            (None | Some(b'('), b'#') if b"\0 \t\n;".contains(&self.previous) => {
                self.foreign = Some("a comment")
            }
            (Some(b'\''), b'\'') | (Some(b'"'), b'"') | (Some(b'('), b')') => _ = self.open.pop(),
            (Some(b'"'), b'(') if self.previous == b'$' => self.open.push(byte),
            (None | Some(b'('), b'\'' | b'"' | b'(') => self.open.push(byte),
            _ => {}
        }
        self.previous = if is_escaped { 0 } else { byte };
    }

    /// `${NAME}` is the shell's own variable, and `\{NAME}` is escaped.
    fn hides_brace(&self) -> bool {
        self.previous == b'$' || self.previous == b'\\' && self.open.last() != Some(&b'\'')
    }

    /// What would keep a value from staying text after the script's beginning `before`.
    fn obstacle(&self, before: &[u8]) -> Option<&'static str> {
        let before = String::from_utf8_lossy(before);
        let words =
            Vec::from_iter(before.split(|it: char| it.is_whitespace() || ";|&(/".contains(it)));
        let starts_shell = |pair: &[&str]| SHELLS.contains(&pair[0]) && pair[1].starts_with('-');
        let is_run_again =
            words.contains(&"eval") || !self.open.is_empty() && words.windows(2).any(starts_shell);
        self.foreign.or(is_run_again.then_some("eval or another shell"))
    }

    /// What stands for a variable here, as one word.
    fn reference(&self, name: &str) -> String {
        match self.open.last() {
            Some(b'\'') => format!("'\"${name}\"'"),
            Some(b'"') => format!("${{{name}}}"),
            _ => format!("\"${name}\""),
        }
    }
}
