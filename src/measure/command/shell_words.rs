//! Splits a shell's script into its simple commands, and those into words.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Stands for a value whose way through a script is followed. No argument can hold it otherwise.
pub(super) const VALUE: u8 = 0;

/// A program and its arguments, without quotes or redirections.
///
/// A substitution within a word is a `$`, which [`VALUE`] follows if the substitution has that.
#[derive(Default)]
pub(super) struct SimpleCommand {
    pub(super) words: Vec<OsString>,
    /// Whether its input is a pipe, or text that has the value.
    pub(super) is_fed: bool,
    /// Whether it stands in parentheses or backticks.
    pub(super) is_nested: bool,
    /// Whether it is the first of a function, whose arguments are variables.
    pub(super) begins_function: bool,
}

/// The script itself, or a part in parentheses or backticks.
#[derive(Default)]
struct Level {
    command: SimpleCommand,
    word: Option<Vec<u8>>,
    quote: Option<u8>,
    /// The `<` or `>` to which the next word belongs.
    redirection: Option<u8>,
    /// The byte that ends this level.
    end: Option<u8>,
    has_value: bool,
}

impl Level {
    fn push(&mut self, byte: u8) {
        self.has_value |= byte == VALUE;
        self.word.get_or_insert_default().push(byte);
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match self.redirection.take() {
            Some(b'<') => self.command.is_fed |= word.contains(&VALUE),
            Some(_) => {}
            None if self.command.words == ["function"] => {
                self.command.words.clear();
                self.command.begins_function = true;
            }
            None => self.command.words.push(OsString::from_vec(word)),
        }
    }

    fn begin_redirection(&mut self, sign: u8) {
        // The 2 of `2>` is no argument.
        self.word.take_if(|word| word.iter().all(u8::is_ascii_digit));
        self.end_word();
        self.redirection = Some(sign);
    }

    fn end_command(&mut self, commands: &mut Vec<SimpleCommand>) {
        self.end_word();
        // A pipe's reader may stand on the next line.
        if !self.command.words.is_empty() {
            let command = std::mem::take(&mut self.command);
            commands.push(SimpleCommand { is_nested: self.end.is_some(), ..command });
        }
    }
}

pub(super) fn commands_of(script: &[u8]) -> Vec<SimpleCommand> {
    let mut commands = Vec::new();
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    let mut bytes = script.iter().copied().peekable();
    let mut previous = b'\n';
    while let Some(byte) = bytes.next() {
        match (level.quote, byte) {
            (Some(quote), _) if byte == quote => level.quote = None,
            (Some(b'\''), _) => level.push(byte),
            (_, b'\\') => {
                bytes.next().into_iter().filter(|it| *it != b'\n').for_each(|it| level.push(it))
            }
            (None, _) if level.end == Some(byte) => {
                level.end_command(&mut commands);
                let has_value = level.has_value;
                level = outer.pop().unwrap_or_default();
                level.push(b'$');
                if has_value {
                    level.push(VALUE);
                }
            }
            (None, b'(') if previous != b'$' && bytes.next_if_eq(&b')').is_some() => {
                level.end_command(&mut commands);
                level.command.begins_function = true;
            }
            (_, b'`' | b'(') if byte == b'`' || level.quote.is_none() || previous == b'$' => {
                let end = Some(if byte == b'(' { b')' } else { byte });
                outer.push(std::mem::replace(&mut level, Level { end, ..Level::default() }));
            }
            (None, b'\'' | b'"') => {
                level.quote = Some(byte);
                level.word.get_or_insert_default();
            }
            (None, b'#') if level.word.is_none() => {
                while bytes.next_if(|it| *it != b'\n').is_some() {}
            }
            (None, b' ' | b'\t') => level.end_word(),
            (None, b'<' | b'>') => level.begin_redirection(byte),
            (None, b'&' | b'|') if b"<>".contains(&previous) => {}
            (None, b'|') => {
                level.end_command(&mut commands);
                level.command.is_fed = previous != b'|';
            }
            (None, b';' | b'&' | b'\n' | b')') => level.end_command(&mut commands),
            _ => level.push(byte),
        }
        previous = byte;
    }
    for mut unfinished in outer.into_iter().chain([level]) {
        unfinished.end_command(&mut commands);
    }
    commands
}
