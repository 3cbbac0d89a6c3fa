//! What every output says of an explanation.

use crate::judge::explain::{Explanation, Measured, PartChange, amount, signed};
use crate::support::{CodedNote, percent};

fn movement(base: f64, new: f64, unit: Option<&str>) -> String {
    let text = format!("from {} to {}", amount(base, unit), amount(new, unit));
    let share = (new - base) / base.abs();
    if share.is_finite() { format!("{text} ({})", percent(share)) } else { text }
}

/// What changed as a whole, and then what accounts for it.
pub(super) fn headline(explanation: &Explanation) -> [String; 2] {
    let Explanation { test, base, new, unit, measured, .. } = explanation;
    let mut clauses = Vec::new();
    if let Some(Measured { metric, base, new, unit, .. }) = measured {
        clauses.push(format!("{metric} goes {}", movement(*base, *new, unit.as_deref())));
    }
    if explanation.has_other_work {
        clauses.push(
            "the profiles cover different amounts of work, so their sums are not compared"
                .to_owned(),
        );
    } else if !explanation.is_of_measured {
        let what = if explanation.is_per_step { "a profiled step" } else { "the profile" };
        clauses.push(format!("{what} goes {}", movement(*base, *new, unit.as_deref())));
    }
    let whole = match test {
        Some(test) => format!("{test}: {}.", clauses.join(", and ")),
        None if measured.is_some() => clauses.join(", and ") + ".",
        None => capitalised(&clauses[0]) + ".",
    };

    let Some(first) = explanation.parts.iter().find(|part| part.is_cause()) else {
        return [whole, "No part is clearly slower.".to_owned()];
    };
    let mut cause =
        format!("{} accounts for {}", first.subject(), signed(first.added, first.unit.as_deref()));
    if !first.how().is_empty() {
        cause += &format!(" ({})", first.how());
    }
    if let Some(share) = explanation.accounted {
        let which = if explanation.is_of_measured { "measured" } else { "profiled" };
        cause += &format!(
            ". The parts that changed make up {:.0}% of the {which} change",
            100.0 * share
        );
    }
    [whole, cause + "."]
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The parts that changed most either way, in the order of the time that they added.
pub(super) fn most_changed(explanation: &Explanation, most: usize) -> Vec<&PartChange> {
    let mut parts: Vec<&PartChange> = explanation.changed().collect();
    // The first cause always stays, since the headline names it.
    if let Some(others) = parts.get_mut(1..) {
        others.sort_by(|left, right| right.added.abs().total_cmp(&left.added.abs()));
    }
    parts.truncate(most);
    parts.sort_by(|left, right| right.added.total_cmp(&left.added));
    parts
}

/// Each note once. One that does not hold for all tests begins with its test.
pub(super) fn notes(explanations: &[Explanation], general: &[CodedNote]) -> Vec<CodedNote> {
    let mut notes = general.to_vec();
    for explanation in explanations {
        for note in &explanation.notes {
            let is_general = explanations.iter().all(|other| other.notes.contains(note));
            match &explanation.test {
                Some(test) if !is_general => {
                    notes.push(CodedNote {
                        code: note.code,
                        text: format!("{test}: {}", note.text),
                    });
                }
                _ if notes.contains(note) => {}
                _ => notes.push(note.clone()),
            }
        }
    }
    notes
}
