//! The findings as a step summary or a comment.

use super::{Listed, Page, Room, first_of};
use crate::judge::explain::PartChange;
use crate::judge::history::{Group, Section};
use crate::render::markdown::{MOST_BYTES, inert};
use crate::render::table::Align::{Left, Right};
use crate::render::table::Table;
use crate::render::terminal::printable;
use crate::support::{counted, with_rank};

const USUAL: Room = Room { past_findings: 5, rows: 8, commits: 10, notes: 20, ..Room::ALL };

impl Page<'_> {
    pub(crate) fn markdown(&self) -> String {
        let room = if self.lists_all { Room { notes: USUAL.notes, ..Room::ALL } } else { USUAL };
        let mut text = format!("### {}\n\n", inert(&self.conclusion));
        let notes = self.notes().iter().take(room.notes);
        let notes: String = notes.map(|note| format!("> {}\n\n", inert(note))).collect();
        for Listed { section, rest } in self.sections(&room) {
            text += &format!("#### {}\n\n", section.title);
            for group in &section.groups {
                let part = self.markdown_of(group, &section, &room);
                if text.len() + part.len() + notes.len() > MOST_BYTES {
                    return text
                        + "… and more, which `perfscribe history changes` lists.\n\n"
                        + &notes;
                }
                text += &part;
            }
            if let Some(rest) = rest {
                text += &format!("`--all` lists {rest}.\n\n");
            }
        }
        text + &notes
    }

    fn markdown_of(&self, group: &Group, section: &Section, room: &Room) -> String {
        let id =
            if section.is_suspect { String::new() } else { format!(" `{}`", group.finding.id) };
        let circumstances = inert(&group.circumstances(&self.extent));
        let mut text = format!("**{}**{id}, {circumstances}\n\n", inert(&group.heading()));
        let shared = group.shared_notes();
        text.extend(shared.iter().map(|note| format!("({})\n\n", inert(note))));

        let has_setups = self.extent.setups > 1;
        let mut columns = vec![("test", Left), ("metric", Left)];
        if has_setups {
            columns.push(("machine", Left));
        }
        columns.extend([("before", Right), ("after", Right), ("change", Right), ("notes", Left)]);
        let mut table = Table::new(&columns);
        let (changes, more) = first_of(&group.changes, room.rows);
        for change in changes {
            let mut cells = vec![with_rank(&change.name, change.rank), change.metric.clone()];
            if has_setups {
                cells.push(change.setup());
            }
            cells.extend(change.figures());
            cells.push(group.own_notes(change, &shared));
            table.add(cells);
        }
        table.leave_out(more);
        text += &(table.markdown(0) + "\n");
        text.extend(PartChange::sentence(&group.finding.parts).map(|parts| inert(&parts) + "\n\n"));

        // An indented line is code, in which nothing has a meaning.
        let (commits, more) = first_of(self.commits_of(group), room.commits);
        text.extend(commits.iter().map(|commit| format!("    {}\n", printable(commit))));
        if more > 0 {
            text += &format!("    and {}\n", counted(more as u64, "earlier commit"));
        }
        if !commits.is_empty() {
            text += "\n";
        }
        if let Some(command) = &group.finding.bisect {
            text += &format!("    {}\n\n", printable(command));
        }
        text
    }
}
