//! Finds where a shell would read a value a second time, and so run it as code.

use std::ffi::OsString;
use std::path::Path;

use super::invocation::{SHELLS, shell_operand};
use super::shell_words::{SimpleCommand, VALUE, commands_of};

/// Shells whose quoting is not that of [`SHELLS`].
const OTHER_SHELLS: [&str; 7] = ["csh", "tcsh", "fish", "pwsh", "xonsh", "nu", "elvish"];
/// These give their arguments to a shell, wherever in a command they stand.
const REMOTE_SHELLS: [&str; 6] = ["ssh", "rsh", "pdsh", "clush", "su", "runuser"];
/// So do these, but their names are also common as arguments.
const EVALUATORS: [&str; 10] =
    ["eval", "trap", "alias", "watch", "parallel", "hyperfine", "tmux", "screen", "at", "batch"];
/// These do so with one of their options.
const WITH_OPTION: [(&str, &[&str]); 7] = [
    ("perfscribe", &["--shell", "--prepare", "--cleanup", "--build"]),
    ("flock", &["-c", "--command"]),
    ("script", &["-c", "--command"]),
    ("sg", &["-c"]),
    ("sbatch", &["--wrap"]),
    ("env", &["-S", "--split-string"]),
    ("sudo", &["-s", "-i", "--shell", "--login"]),
];
/// The command proper follows these.
const PREFIXES: [&str; 19] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "command", "builtin",
    "exec", "env", "sudo", "nice", "nohup", "timeout", "taskset",
];
/// These put their arguments or their input into variables.
const STORING: [&str; 6] = ["for", "select", "set", "read", "mapfile", "readarray"];

/// These builtins of bash declare variables, or expand or run their arguments.
const EXPANDING: [&str; 9] =
    ["export", "declare", "typeset", "local", "readonly", "compgen", "complete", "bind", "fc"];

/// What would read the [`VALUE`] in these arguments as code.
pub(super) fn in_arguments(words: Vec<OsString>) -> Option<String> {
    in_commands(&[SimpleCommand { words, ..SimpleCommand::default() }], false)
}

/// What would read the [`VALUE`] in this script as code.
pub(super) fn in_script(script: &[u8]) -> Option<String> {
    in_commands(&commands_of(script), false)
}

/// Whether a value would run a command or open a file, if any shell were to read it.
pub(super) fn has_shell_syntax(value: &str) -> bool {
    value.contains([';', '|', '&', '$', '`', '(', ')', '<', '>', '\n'])
}

/// Where the way of the [`VALUE`] through this script is lost.
///
/// No list of the programs that start a shell is complete. So a value with shell syntax may only be
/// an argument of a program that the script names, and not part of a line that it is given.
pub(super) fn where_lost(script: &[u8]) -> Option<String> {
    commands_of(script).iter().find_map(|command| {
        let start = command.words.iter().take_while(|word| is_prefix(word)).count();
        let (before, words) = command.words.split_at(start);
        let program = words.first().map_or("", name);
        let arguments = words.get(1..).unwrap_or_default();
        let gets_value = command.is_fed || arguments.iter().any(|word| has(word, VALUE));
        let is_line = |word: &OsString| has(word, VALUE) && b" ;\n".iter().any(|it| has(word, *it));
        let only_prints =
            ["echo", "printf"].contains(&program) && arguments.first().is_none_or(|it| it != "-v");
        if before.iter().any(|word| has(word, VALUE)) || command.begins_function {
            return Some("a variable".to_owned());
        }
        if command.is_fed && words.iter().any(|word| name(word) == "xargs") {
            return Some("xargs".to_owned());
        }
        let is_lost = program.contains('$')
            || STORING.contains(&program)
            || EXPANDING.contains(&program)
            || (!only_prints && (program == "printf" || arguments.iter().any(is_line)));
        (gets_value && is_lost).then(|| program.replace(char::from(VALUE), ""))
    })
}

/// Bash runs the `cmd` of `a[$(cmd)]` wherever it takes a text for a number or a variable's name.
pub(super) fn has_code_in_subscript(value: &str) -> bool {
    let after_bracket = value.split_once('[').map_or("", |(_, rest)| rest);
    ["$(", "${", "`"].iter().any(|start| after_bracket.contains(start))
}

/// With `is_argument`, the commands are a script that gets the value as `$1` or the like.
fn in_commands(commands: &[SimpleCommand], is_argument: bool) -> Option<String> {
    let is_stored = is_argument || commands.iter().any(may_store_value);
    commands.iter().find_map(|command| {
        (0..command.words.len()).find_map(|index| {
            let gets_value = gets_value_as_code(command, index, is_stored);
            gets_value.then(|| name(&command.words[index]).to_owned())
        })
    })
}

/// Whether the word at `index` starts a shell or the like, and the value may be in its code.
fn gets_value_as_code(command: &SimpleCommand, index: usize, is_stored: bool) -> bool {
    let may_hold_value = |word: &OsString| has(word, VALUE) || (is_stored && has(word, b'$'));
    let program = name(&command.words[index]);
    let arguments = &command.words[index + 1..];
    let is_first = || command.words[..index].iter().all(is_prefix);
    let is_in_variable = ["$0", "$SHELL", "${SHELL}", "$BASH"].contains(&program);
    if SHELLS.contains(&program) || OTHER_SHELLS.contains(&program) || is_in_variable {
        return match shell_operand(arguments) {
            Some((script, true)) if has(&arguments[script], VALUE) => true,
            Some((script, true)) => {
                let inner = commands_of(arguments[script].as_encoded_bytes());
                let is_argument = arguments[script + 1..].iter().any(may_hold_value);
                may_hold_value(&arguments[script])
                    || (is_argument && in_commands(&inner, true).is_some())
            }
            Some(_) if arguments[0] == "-s" => command.is_fed,
            Some((file, false)) => is_written_on_the_spot(&arguments[file], command),
            None => command.is_fed || is_first(),
        };
    }
    if ["source", "."].contains(&program) && is_first() {
        return arguments.first().is_none_or(|file| is_written_on_the_spot(file, command));
    }
    let takes_code = REMOTE_SHELLS.contains(&program)
        || (EVALUATORS.contains(&program) && is_first())
        || has_code_option(program, arguments);
    takes_code && (command.is_fed || arguments.iter().any(may_hold_value))
}

/// A script in a file is the user's own, unless a substitution or a pipe gives its text.
fn is_written_on_the_spot(file: &OsString, command: &SimpleCommand) -> bool {
    let is_substitution = file.as_encoded_bytes().starts_with(&[b'$', VALUE]);
    is_substitution || (command.is_fed && Path::new(file).starts_with("/dev"))
}

fn has_code_option(program: &str, arguments: &[OsString]) -> bool {
    let Some((_, options)) = WITH_OPTION.iter().find(|(own, _)| *own == program) else {
        return false;
    };
    // Those of env and sudo end where the command begins, which has options of its own.
    let is_own = |word: &&OsString| !PREFIXES.contains(&program) || is_prefix(word);
    arguments.iter().take_while(is_own).any(|word| {
        let word = word.to_string_lossy();
        let key = word.split('=').next().unwrap_or_default();
        let is_cluster =
            key.starts_with('-') && key[1..].chars().all(|it| it.is_ascii_alphabetic());
        options.iter().any(|option| key == *option || (is_cluster && key.ends_with(&option[1..])))
    })
}

/// Whether the value may get into a variable here, from where any later `$` may bring it back.
fn may_store_value(command: &SimpleCommand) -> bool {
    let words = &command.words;
    let has_value = words.iter().any(|word| has(word, VALUE));
    let first = words.iter().find(|word| !is_prefix(word)).map_or("", name);
    words.iter().any(|word| is_assignment(word) && has(word, VALUE))
        || command.begins_function
        || (has_value && command.is_nested)
        || (STORING.contains(&first) && (has_value || command.is_fed))
}

fn has(word: &OsString, byte: u8) -> bool {
    word.as_encoded_bytes().contains(&byte)
}

/// The last part of a program's path.
fn name(word: &OsString) -> &str {
    Path::new(word).file_name().unwrap_or(word).to_str().unwrap_or_default()
}

fn is_assignment(word: &OsString) -> bool {
    !word.as_encoded_bytes().starts_with(b"-") && has(word, b'=')
}

/// Whether a word may stand before the command proper, as those of `timeout -k 1 5s` do.
fn is_prefix(word: &OsString) -> bool {
    let is_option_or_number = matches!(word.as_encoded_bytes(), [b'-' | b'0'..=b'9', ..]);
    PREFIXES.contains(&name(word)) || is_assignment(word) || is_option_or_number
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(script: &str) -> Option<String> {
        in_script(script.replace("{v}", "\0").as_bytes())
    }

    #[test]
    fn whatever_reads_a_value_again_is_named() {
        for (script, expected) in [
            ("trap 'echo {v}' EXIT", "trap"),
            ("true && builtin \"trap\" -- \"echo {v}\" 0", "trap"),
            ("if true; then \\eval echo {v}; fi", "eval"),
            ("eval \"$(echo {v})\"", "eval"),
            ("x={v} # it's kept\neval \"echo $x\"", "eval"),
            ("for x in {v}; do echo \"`eval $x`\"; done", "eval"),
            ("f() { eval \"$1\"; }; f {v}", "eval"),
            ("function f { eval \"$1\"; }; f {v}", "eval"),
            ("echo {v} | while read x; do eval $x; done", "eval"),
            ("alias a='echo {v}'", "alias"),
            (". <(echo {v})", "."),
            ("sh -c {v}", "sh"),
            ("sh -c echo\\ {v}", "sh"),
            ("nice /bin/bash -ec \"echo {v}\"", "bash"),
            ("x={v}; sh -c \"echo $x\"", "sh"),
            ("sh -c 'eval \"$1\"' sh {v}", "sh"),
            ("{ echo echo {v}; } |\n sh > out 2>&1", "sh"),
            ("echo {v} | bash -s first", "bash"),
            ("bash <(echo {v})", "bash"),
            ("$SHELL -c 'echo {v}'", "$SHELL"),
            ("fish -c 'echo {v}'", "fish"),
            ("srun ssh node bench {v}", "ssh"),
            ("echo {v} | ssh node", "ssh"),
            ("timeout 5 watch echo {v}", "watch"),
            ("flock lock -c 'echo {v}'", "flock"),
            ("script -qc 'echo {v}' log", "script"),
            ("sbatch --wrap='bench {v}'", "sbatch"),
        ] {
            assert_eq!(reader(script).as_deref(), Some(expected), "{script}");
        }
    }

    #[test]
    fn shell_syntax_is_followed_only_into_the_arguments_of_a_named_program() {
        for (script, expected) in [
            ("S=sh; $S -c \"echo {v}\"", Some("$S")),
            ("echo {v} | xargs -I% sh -c 'echo %'", Some("xargs")),
            ("launch --line 'echo {v}'", Some("launch")),
            ("PS4={v}; set -x; true", Some("a variable")),
            ("x={v}; echo ${x@P}", Some("a variable")),
            ("export x={v}", Some("export")),
            ("printf -v x %s {v}", Some("printf")),
            ("compgen -W {v}", Some("compgen")),
            ("N=1 bench --filter={v} mode={v} {v} | tee log", None),
            ("echo \"with {v}\"; $CLEAN", None),
        ] {
            let found = where_lost(script.replace("{v}", "\0").as_bytes());
            assert_eq!(found.as_deref(), expected, "{script}");
        }
    }

    #[test]
    fn a_value_beside_them_stays_text() {
        for script in [
            "trap 'rm $file' EXIT; bench {v}",
            "trap cleanup EXIT; FLAGS={v} make",
            ". venv/bin/activate && bench {v} > out",
            ". $HOME/env.sh; FLAGS={v} make",
            "source setup.sh {v}",
            "ssh $host reset || bench {v}",
            "python main.py eval --mode parallel --shell bash {v}",
            "bash -e run.sh {v} | sh sum.sh",
            "sh -c 'echo \"$1\"' sh {v}",
            "sudo bench -s {v}",
            "echo 'eval; ssh' {v}",
        ] {
            assert_eq!(reader(script), None, "{script}");
        }
    }
}
