//! Findings as people read them.

use std::collections::BTreeSet;

use chrono::Datelike;

use super::branch_runs::Extent;
use super::change::{Change, Direction, Kind, Status};
use super::finding::{Finding, Source};
use super::findings::Findings;
use crate::judge::mirrors::Mirrors;
use crate::model::Timestamp;
use crate::support::{
    CodedNote, DAY, counted, figure, percent, quantity, quoted, short_commit, some_of,
};

/// The metrics that every command has. Any other needs the rule that reads it from the output.
const OF_EVERY_COMMAND: [&str; 3] = ["wall_time", "cpu_time", "peak_memory"];

pub(crate) struct Section<'a> {
    pub(crate) title: &'static str,
    pub(crate) groups: Vec<Group<'a>>,
    /// Whether its findings ask nothing more of anybody.
    pub(crate) is_past: bool,
    pub(crate) is_suspect: bool,
}

fn without_mirrors(changes: Vec<&Change>) -> Vec<&Change> {
    let mut mirrors = Mirrors::new();
    for change in &changes {
        let test = (&change.name, change.rank, &change.machine, &change.environment);
        mirrors.add(test, change.unit.as_deref(), change.after / change.before);
    }
    mirrors.remove_from(changes)
}

/// A finding with its changes.
pub(crate) struct Group<'a> {
    pub(crate) finding: &'a Finding,
    pub(crate) changes: Vec<&'a Change>,
}

impl Findings {
    /// Those that have a finding, in the order shown to people.
    pub(crate) fn sections(&self) -> Vec<Section<'_>> {
        use Direction::{Better, Worse};
        let kinds = [
            ("Open regressions", false, Worse, Status::Open),
            ("Suspects, too recent to confirm", true, Worse, Status::Open),
            ("Accepted", false, Worse, Status::Accepted),
            ("Fixed", false, Worse, Status::Fixed),
            ("In tests that have stopped", false, Worse, Status::Stopped),
            ("Improvements", false, Better, Status::Open),
        ];
        let section = |(title, is_suspect, direction, status)| {
            let (findings, changes) = if is_suspect {
                (&self.suspected, &self.suspects)
            } else {
                (&self.findings, &self.changes)
            };
            let own = findings
                .iter()
                .filter(|finding| (finding.direction, finding.status) == (direction, status));
            let groups = own.map(|finding| {
                let all = finding.changes.iter().map(|index| &changes[*index]).collect();
                Group { finding, changes: without_mirrors(all) }
            });
            Section {
                title,
                groups: groups.collect(),
                is_past: (direction, status) != (Worse, Status::Open),
                is_suspect,
            }
        };
        kinds.into_iter().map(section).filter(|section| !section.groups.is_empty()).collect()
    }

    /// Such as "3 open regressions in 12 tests, 1 new; 1 test with a suspect".
    pub(crate) fn conclusion(&self) -> String {
        let open: Vec<&Finding> =
            self.findings.iter().filter(|finding| finding.is_open_regression()).collect();
        let changes =
            open.iter().flat_map(|finding| &finding.changes).map(|index| &self.changes[*index]);
        let mut text = if !open.is_empty() {
            let new = open.iter().filter(|finding| finding.new).count();
            let new = if new == 0 { "none".to_owned() } else { new.to_string() };
            let tests = test_count(changes.filter(|change| change.standing() == Status::Open));
            format!("{} in {tests}, {new} new", counted(open.len() as u64, "open regression"))
        } else if !self.obstacles.is_empty() {
            self.obstacles
                .iter()
                .map(|note| note.code.replace('_', " "))
                .collect::<Vec<_>>()
                .join(", ")
        } else if self.has_long_series {
            "No open regression".to_owned()
        } else {
            "Not judged".to_owned()
        };
        if self.suspects.iter().any(Change::is_open_regression) {
            text += &format!(
                "; {} with a suspect",
                test_count(self.suspects.iter().filter(|suspect| suspect.is_open_regression()))
            );
        }
        text
    }
}

fn test_count<'a>(changes: impl Iterator<Item = &'a Change>) -> String {
    let names: BTreeSet<_> = changes.map(|change| &change.name).collect();
    counted(names.len() as u64, "test")
}

/// Names the worst test and its size in words. The changes come worst first.
pub(super) fn title(changes: &[&Change]) -> String {
    let worst = changes[0];
    let names: BTreeSet<&String> = changes
        .iter()
        .filter(|change| (change.kind == Kind::Failure) == (worst.kind == Kind::Failure))
        .map(|change| &change.name)
        .collect();
    let is_one = names.len() == 1;
    let name = worst
        .name
        .rsplit("::")
        .next()
        .filter(|_| !worst.name.split('[').skip(1).any(|part| part.contains("::")))
        .unwrap_or(&worst.name);
    let subject = if is_one {
        name.to_owned()
    } else {
        format!("{name} and {}", counted(names.len() as u64 - 1, "other"))
    };
    let is_past = worst.status == Status::Fixed;
    let verb = match (is_one, is_past) {
        (true, false) => "is",
        (true, true) => "was",
        (false, false) => "are",
        (false, true) => "were",
    };
    if worst.kind == Kind::Failure {
        return format!("{subject} {verb} failing");
    }
    let share = if is_past { worst.change } else { worst.remaining };
    let is_up = worst.after > worst.before;
    let (word, metric) = match (worst.is_speed, worst.direction) {
        (true, Direction::Worse) => ("slower", String::new()),
        (true, Direction::Better) => ("faster", String::new()),
        (false, _) => (if is_up { "higher" } else { "lower" }, format!(" in {}", worst.metric)),
    };
    let metric = if worst.metric == "value" { "" } else { &metric };
    let factor = if is_up { 1.0 + share } else { 1.0 / (1.0 + share) };
    let size = if !factor.is_finite() || factor <= 0.0 {
        let after = quantity(worst.after, worst.unit.as_deref().unwrap_or_default());
        return format!("{subject} went from {} to {after}{metric}", figure(worst.before));
    } else if factor >= 9.95 {
        format!("{factor:.0} times")
    } else if factor >= 1.95 {
        format!("{factor:.1} times")
    } else {
        format!("{:.0}%", (100.0 * share.abs()).max(1.0))
    };
    format!(
        "{subject} {verb} {}{size} {word}{metric}",
        if changes.len() > 1 { "up to " } else { "" }
    )
}

/// The command that would find the commit of a regression, if its range is known.
pub(super) fn bisect_command(
    commits: &(Option<String>, Option<String>),
    worst: &Change,
) -> Option<String> {
    let (good, bad) =
        commits.0.as_ref().zip(commits.1.as_ref()).filter(|(good, bad)| good != bad)?;
    let [good, bad] = [good, bad].map(|commit| quoted(&short_commit(commit, 12)));
    let (metric, only) = (&worst.metric, quoted(&worst.metric));
    let rest = match &worst.command {
        _ if worst.name.contains(".py::") => {
            format!("-- pytest {} '--perfscribe={{results}}'", quoted(&worst.name))
        }
        Some(command) if OF_EVERY_COMMAND.contains(&metric.as_str()) => {
            format!("-- {}", as_words(command))
        }
        Some(command) => {
            format!("--metric {} -- {}", quoted(&format!("{metric}=REGEX")), as_words(command))
        }
        None => "--build BUILD -- COMMAND".to_owned(),
    };
    // A side that fails has no verdict, so this is for `git bisect`.
    (worst.kind != Kind::Failure)
        .then(|| format!("perfscribe bisect --good {good} --bad {bad} --only {only} {rest}"))
}

/// A recorded command is its words, each quoted. Any other text must not reach the reader's shell as it is.
fn as_words(command: &str) -> String {
    let is_plain =
        |outside: &str| outside.split(' ').all(|word| word.is_empty() || quoted(word) == word);
    let parts: Vec<&str> = command.split('\'').collect();
    if parts.len() % 2 == 1 && parts.iter().step_by(2).all(|outside| is_plain(outside)) {
        command.to_owned()
    } else {
        format!("sh -c {}", quoted(command))
    }
}

fn range_of((before, after): &(Option<String>, Option<String>)) -> Option<String> {
    let after_short = short_commit(after.as_ref()?, 7);
    Some(match before.as_ref().filter(|_| before != after) {
        Some(before) => format!("{}..{after_short}", short_commit(before, 7)),
        None => format!("at {after_short}"),
    })
}

fn in_days(microseconds: i64) -> String {
    counted((microseconds as f64 / DAY as f64).round().max(1.0) as u64, "day")
}

impl Change {
    /// Such as "a6e6f2a..148a740", or else the commit or the run at which it began.
    pub(crate) fn origin(&self) -> String {
        range_of(&self.commits).unwrap_or_else(|| format!("run {}", self.run_id))
    }

    /// How long a regression lasted, such as "12 days", if a later change has ended it.
    pub(crate) fn duration(&self) -> Option<String> {
        let ended = self.ended.filter(|_| self.direction == Direction::Worse)?;
        Some(in_days(ended - self.time.unix_micros()))
    }

    /// What it is now, in one word.
    pub(crate) fn word(&self, is_suspect: bool) -> &'static str {
        match (self.direction, self.status) {
            (Direction::Better, _) => "better",
            (_, Status::Accepted) => "accepted",
            (_, Status::Fixed) => "fixed",
            _ if is_suspect => "suspect",
            _ => "open",
        }
    }

    /// Its two levels and its size. A step that has since shrunk is shown at its present size.
    pub(crate) fn figures(&self) -> [String; 3] {
        if self.kind == Kind::Failure {
            return ["passed", "fails", ""].map(str::to_owned);
        }
        let (after, size) = self.present();
        let [before, after] = [self.before, after]
            .map(|value| quantity(value, self.unit.as_deref().unwrap_or_default()));
        [before, after, percent(size)]
    }
}

impl<'a> Group<'a> {
    /// Such as "since 12 Nov, a6e6f2a..148a740, both machines, in the code".
    pub(crate) fn circumstances(&self, history: &Extent) -> String {
        let Self { finding, changes } = self;
        let began = finding.time.naive();
        let is_this_year =
            began.year() == Timestamp::from_unix_micros(history.latest).naive().year();
        let day = began.format(if is_this_year { "%-d %b" } else { "%-d %b %Y" });
        let mut parts = Vec::new();
        if finding.status == Status::Fixed && finding.direction == Direction::Worse {
            let ended = changes.iter().filter_map(|change| change.ended).max();
            let began = changes.iter().map(|change| change.time.unix_micros()).min().unwrap_or(0);
            parts.push(match ended {
                Some(ended) => format!("from {day} for {}", in_days(ended - began)),
                None => format!("from {day}"),
            });
        } else {
            parts.push(format!(
                "{}since {day}",
                if changes[0].kind == Kind::Drift { "drifting " } else { "" }
            ));
        }
        parts.push(
            range_of(&finding.commits).unwrap_or_else(|| format!("run {}", changes[0].run_id)),
        );
        let setups =
            Vec::from_iter(changes.iter().map(|change| change.setup()).collect::<BTreeSet<_>>());
        parts.extend(match (setups.len(), history.setups) {
            (_, 1) => None,
            (2, 2) => Some("both machines".to_owned()),
            (own, all) if own == all => Some(format!("all {all} machines")),
            (own @ 3.., all) => Some(format!("{own} of {all} machines")),
            _ => Some(format!("on {}", some_of(&setups, 2))),
        });
        parts.extend(match finding.cause {
            Source::Code => Some("likely the code".to_owned()),
            Source::Software => Some("likely the software".to_owned()),
            Source::Machine => Some("likely the machine".to_owned()),
            Source::Unknown => None,
        });
        parts.join(", ")
    }

    /// Its title, and that it is new if it is.
    pub(crate) fn heading(&self) -> String {
        let is_news = self.finding.new && self.finding.is_open_regression();
        format!("{}{}", self.finding.title, if is_news { " (new)" } else { "" })
    }

    /// The finding's own notes, and those that all its changes have if it has several.
    pub(crate) fn shared_notes(&self) -> Vec<&'a String> {
        let is_shared = |note: &&String| {
            self.changes.len() > 1 && self.changes.iter().all(|change| change.notes.contains(note))
        };
        let mut notes: Vec<&String> = self.finding.notes.iter().collect();
        notes.extend(
            self.changes[0]
                .notes
                .iter()
                .filter(is_shared)
                .filter(|note| !self.finding.notes.contains(note)),
        );
        notes
    }

    /// What a row has to say beyond those. Which machines moved is said once, for the whole finding.
    pub(crate) fn own_notes(&self, change: &Change, shared: &[&String]) -> String {
        let shows_size_now = change.present().1 != change.change;
        let is_own = |note: &&CodedNote| {
            let is_said_elsewhere = note.code == "only_some_machines_moved"
                || (note.code == "size_now" && shows_size_now);
            !is_said_elsewhere && !shared.contains(&&note.text)
        };
        change
            .coded_notes
            .iter()
            .filter(is_own)
            .map(|note| note.text.as_str())
            .collect::<Vec<_>>()
            .join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::as_words;

    #[test]
    fn only_quoted_words_are_pasted_as_they_are() {
        assert_eq!(as_words("./bench --size 8 'a b;c'"), "./bench --size 8 'a b;c'");
        assert_eq!(as_words("a; touch b"), "sh -c 'a; touch b'");
        assert!(as_words("a 'b").starts_with("sh -c "));
    }
}
