//! Several profiles, each with the file that it came from.

use std::path::PathBuf;

use super::note::is_loss;
use crate::judge::explain::{Explanation, Measured};
use crate::model::Profile;
use crate::support::{CodedNote, Result};

#[derive(Default)]
pub(crate) struct ProfileSet {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) profiles: Vec<Profile>,
}

impl ProfileSet {
    /// Adds each of its notes once. One that tells of a loss begins with its file.
    pub(super) fn add_notes_to(&self, notes: &mut Vec<CodedNote>) {
        for (path, profile) in self.files.iter().zip(&self.profiles) {
            for note in &profile.notes {
                if is_loss(note.code) {
                    notes.push(CodedNote {
                        code: note.code,
                        text: format!("{}: {}", path.display(), note.text),
                    });
                } else if notes.iter().all(|known| known.code != note.code) {
                    notes.push(note.clone());
                }
            }
        }
    }

    /// Takes the base and the new side, neither of which is empty.
    pub(crate) fn explain(sides: [Self; 2], measured: Option<Measured>) -> Result<Explanation> {
        let mut explanation =
            Explanation::of_profiles([&sides[0].profiles, &sides[1].profiles], measured)?;
        for side in &sides {
            side.add_notes_to(&mut explanation.notes);
        }
        Ok(Explanation { files: sides.map(|side| side.files), ..explanation })
    }
}

/// The texts of the notes that tell of a loss.
pub(crate) fn losses(notes: &[CodedNote]) -> Vec<String> {
    notes.iter().filter(|note| is_loss(note.code)).map(|note| note.text.clone()).collect()
}
