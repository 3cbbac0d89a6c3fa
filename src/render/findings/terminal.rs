//! The findings on one screen.

use unicode_width::UnicodeWidthStr;

use super::{Listed, Page, Room, first_of};
use crate::judge::explain::PartChange;
use crate::judge::history::{Direction, Group, Section};
use crate::render::colour::{Palette, Tone};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::render::terminal::{printable, shortened, wrapped};
use crate::support::{counted, with_rank};

const MOST_LINES: usize = 60;
const MOST_COLUMNS: usize = 120;
/// A note or a command takes so many lines at most.
const LINES_OF_ONE_TEXT: usize = 3;

/// From the most generous to the poorest, which always fits.
fn rooms() -> impl Iterator<Item = Room> {
    let generous = Room { past_findings: 5, rows: 8, commits: 5, ..Room::each(MOST_LINES) };
    let tighter = Room {
        suspects: 3,
        past_findings: 1,
        rows: 3,
        commits: 3,
        notes_of_finding: 2,
        notes: 8,
        ..generous
    };
    let tight =
        Room { suspects: 2, past_findings: 0, rows: 1, notes_of_finding: 1, notes: 4, ..tighter };
    let fewer = (1..=12).rev().map(move |open_findings| Room { open_findings, ..tight });
    [generous, tighter].into_iter().chain(fewer).chain([Room {
        open_findings: 1,
        notes: 3,
        ..Room::each(0)
    }])
}

struct Screen {
    text: String,
    width: usize,
    palette: Palette,
}

impl Screen {
    /// A line that is too long goes on in the next.
    fn say(&mut self, indent: usize, text: &str) {
        for line in wrapped(&printable(text), self.width - indent, LINES_OF_ONE_TEXT) {
            self.put(indent, &line);
        }
    }

    fn put(&mut self, indent: usize, line: &str) {
        self.text += &format!("{:indent$}{line}\n", "");
    }

    /// Breaks a command only where a shell joins it again. One that is still too long is left out.
    fn command(&mut self, indent: usize, command: &str) {
        const CONTINUED: &str = " \\";
        let room = self.width - indent - CONTINUED.len();
        let command = printable(command);
        let mut is_quoted = false;
        let words = command.split(|letter| {
            is_quoted ^= letter == '\'';
            letter == ' ' && !is_quoted
        });
        let mut lines: Vec<String> = Vec::new();
        for word in words {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + word.width() <= room => {
                    *line += &format!(" {word}")
                }
                Some(_) => lines.push(format!("  {word}")),
                None => lines.push(word.to_owned()),
            }
        }
        if lines.len() > LINES_OF_ONE_TEXT || lines.iter().any(|line| line.width() > room) {
            self.put(indent, "--all shows the command that bisects it");
        } else {
            self.put(indent, &lines.join(&format!("{CONTINUED}\n{:indent$}", "")));
        }
    }
}

impl Page<'_> {
    pub(crate) fn for_terminal(&self, palette: Palette) -> String {
        if self.lists_all {
            return self.within(&Room::ALL, usize::MAX, palette);
        }
        let mut text = String::new();
        for room in rooms() {
            text = self.within(&room, MOST_COLUMNS, palette);
            if text.lines().count() <= MOST_LINES {
                break;
            }
        }
        text
    }

    fn within(&self, room: &Room, width: usize, palette: Palette) -> String {
        let mut screen = Screen { text: String::new(), width, palette };
        let (listed, only_counted): (Vec<_>, Vec<_>) =
            self.sections(room).into_iter().partition(|listed| !listed.section.groups.is_empty());
        for Listed { section, rest } in &listed {
            screen.put(0, &palette.paint(Tone::Heading, section.title));
            for group in &section.groups {
                self.show(group, section, room, &mut screen);
            }
            if let Some(rest) = rest {
                screen.put(2, &format!("and {rest}; --all lists them"));
            }
            screen.put(0, "");
        }
        let counts: Vec<String> = only_counted
            .iter()
            .filter_map(|listed| {
                Some(format!("{}: {}.", listed.section.title, listed.rest.as_ref()?))
            })
            .collect();
        if !counts.is_empty() {
            screen.say(0, &format!("{} --all lists them.", counts.join(" ")));
        }
        let (notes, more) = first_of(self.notes(), room.notes);
        for note in notes {
            screen.say(0, note);
        }
        if more > 0 {
            screen.put(0, &format!("--all lists {}.", counted(more as u64, "more note")));
        }
        screen.say(0, &self.conclusion);
        screen.text
    }

    fn show(&self, group: &Group, section: &Section, room: &Room, screen: &mut Screen) {
        let id =
            if section.is_suspect { String::new() } else { format!("  [{}]", group.finding.id) };
        let heading = shortened(&printable(&group.heading()), screen.width - 2 - id.len());
        let tone = match group.finding.direction {
            Direction::Better => Some(Tone::Good),
            _ if section.is_suspect => Some(Tone::Doubtful),
            _ if section.is_past => None,
            _ => Some(Tone::Bad),
        };
        screen.put(2, &(screen.palette.paint(tone, &heading) + &id));
        screen.say(4, &group.circumstances(&self.extent));
        let shared = group.shared_notes();
        for note in shared.iter().take(room.notes_of_finding) {
            screen.say(4, &format!("({note})"));
        }
        self.show_rows(group, &shared, room, screen);
        if let Some(parts) =
            PartChange::sentence(&group.finding.parts).filter(|_| room.notes_of_finding > 0)
        {
            screen.say(4, &parts);
        }
        let (commits, more) = first_of(self.commits_of(group), room.commits);
        for commit in commits {
            screen.put(4, &shortened(&printable(commit), screen.width - 4));
        }
        if more > 0 {
            screen.put(4, &format!("and {}", counted(more as u64, "earlier commit")));
        }
        if let Some(command) = &group.finding.bisect {
            screen.command(4, command);
        }
    }

    fn show_rows(&self, group: &Group, shared: &[&String], room: &Room, screen: &mut Screen) {
        let (changes, more) = first_of(&group.changes, room.rows);
        let mut table =
            Table::new(&[Left, Left, Left, Right, Left, Right, Right].map(|align| ("", align)));
        for change in changes {
            let [before, after, size] = change.figures();
            let name = with_rank(&change.name, change.rank);
            table.add([
                name,
                change.metric.clone(),
                self.setup_of(change),
                before,
                "→".to_owned(),
                after,
                size,
            ]);
        }
        table.fit(screen.width - 4);
        for (line, change) in table.lines(0).zip(changes) {
            let line = line.trim_end();
            let notes = printable(&group.own_notes(change, shared));
            if notes.is_empty() {
                screen.put(4, line);
            } else if 4 + line.width() + 2 + notes.width() <= screen.width {
                screen.put(4, &format!("{line}  {notes}"));
            } else {
                screen.put(4, line);
                if room.notes_of_finding > 1 {
                    screen.say(6, &notes);
                }
            }
        }
        if more > 0 {
            screen.put(4, &format!("and {more} more; --all lists them"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Screen;

    fn shown(command: &str) -> String {
        let mut screen = Screen { text: String::new(), width: 20, palette: Default::default() };
        screen.command(0, command);
        screen.text
    }

    #[test]
    fn a_command_is_broken_only_between_its_words() {
        assert_eq!(shown("run --name 'a b c d' x"), "run --name \\\n  'a b c d' x\n");
        assert!(shown("run 'a b c d e f g h i j k'").starts_with("--all shows"));
    }
}
