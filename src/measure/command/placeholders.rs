//! Puts values in the place of `{NAME}`, so that each stays text.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use super::rereading;
use super::shell_words::VALUE;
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

/// Whether a value means only itself to any shell, however often that reads it.
fn is_plain(value: &str) -> bool {
    quoted(value) == value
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
        for index in 0..self.0.len() {
            if let Some(obstacle) = self.second_reader(index, invocation) {
                return Err(self.refusal(index, &format!("{obstacle} would read it as code")));
            }
        }
        let fill = |(index, word): (usize, &OsString)| {
            if Some(index) == script { self.script(word) } else { Ok(self.word(word)) }
        };
        let argv = invocation.argv.iter().enumerate().map(fill).collect::<Result<_>>()?;
        Ok(Invocation { argv, place: invocation.place.clone() })
    }

    /// What would run one of the values as code, however that is quoted.
    fn second_reader(&self, index: usize, invocation: &Invocation) -> Option<String> {
        let (name, value) = &self.0[index];
        if is_plain(value) || !invocation.argv.iter().any(|word| mentions(word, name)) {
            return None;
        }
        // Plain values may name a program. The quotes in other values mean nothing to the shell.
        let mut marked = self.clone();
        marked
            .0
            .iter_mut()
            .filter(|(_, other)| !is_plain(other))
            .for_each(|it| it.1 = "_".to_owned());
        marked.0[index].1 = char::from(VALUE).to_string();
        let mut words = marked.words(&invocation.argv);
        if let Some(at) = invocation.script() {
            if rereading::has_code_in_subscript(value) {
                return Some("a shell's arithmetic".to_owned());
            }
            let script = words[at].as_bytes();
            if script.contains(&VALUE)
                && let Some(reader) = rereading::in_script(script)
            {
                return Some(reader);
            }
            if script.contains(&VALUE)
                && rereading::has_shell_syntax(value)
                && let Some(place) = rereading::where_lost(script)
            {
                return Some(format!("a shell that gets it from {place}"));
            }
            // This one script gets the value through a variable.
            words[at] =
                OsString::from_vec(script.iter().copied().filter(|it| *it != VALUE).collect());
        }
        rereading::in_arguments(words)
    }

    fn refusal(&self, index: usize, cause: &str) -> Error {
        let (name, value) = &self.0[index];
        Error::Usage(format!(
            "{value:?} cannot take the place of {{{name}}} as text, since {cause}; put the line into a script, and pass the value as its argument"
        ))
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
            if is_plain(value) {
                filled.extend(value.bytes());
            } else if let Some(obstacle) = quoting.foreign {
                return Err(self.refusal(index, &format!("that comes after {obstacle}")));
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

    /// What stands for a variable here, as one word.
    fn reference(&self, name: &str) -> String {
        match self.open.last() {
            Some(b'\'') => format!("'\"${name}\"'"),
            Some(b'"') => format!("${{{name}}}"),
            _ => format!("\"${name}\""),
        }
    }
}
