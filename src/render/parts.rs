//! Profiles and explanations, for a terminal, as Markdown and as JSON.

use serde::Serialize;

use super::colour::{Palette, Tone};
use super::explanation::{headline, most_changed, notes};
use super::markdown::{MOST_BYTES, inert, quotation};
use super::table::Align::{Left, Right};
use super::table::Table;
use super::terminal::{printable, shortened};
use crate::judge::explain::{Explanation, PartChange, Reason, amount, signed};
use crate::model::{Part, PartId, Profile};
use crate::support::{CodedNote, counted, figure};

const LONGEST_NAME: usize = 60;

/// A long name and a long operator each keep their own ends.
fn fitted(id: &PartId) -> String {
    let Some(operator) = &id.operator else { return shortened(&id.name, LONGEST_NAME) };
    let room = LONGEST_NAME - " in ".len();
    let operator = shortened(operator, room.saturating_sub(id.name.len()).max(room / 2));
    format!("{} in {operator}", shortened(&id.name, room.saturating_sub(operator.chars().count())))
}

fn lines(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().map(|text| printable(&text) + "\n").collect()
}

fn tone_of_added(time: &str) -> Option<Tone> {
    match time.chars().next()? {
        '+' => Some(Tone::Bad),
        '-' => Some(Tone::Good),
        _ => None,
    }
}

/// The `top` parts of the timeline, and as many of the host where that is apart.
pub(crate) fn profile_as_text(profile: &Profile, top: usize) -> String {
    let timeline: Vec<&Part> = profile.timeline().collect();
    let mut text = profile_table(profile, &timeline, top);
    if timeline.len() < profile.parts.len() {
        let host: Vec<&Part> =
            profile.parts.iter().filter(|part| !part.id.kind.is_on_gpu()).collect();
        text = format!(
            "On the GPU:\n{text}\nOn the host, at the same time:\n{}",
            profile_table(profile, &host, top)
        );
    }
    if let Some(steps) = profile.steps {
        text += &format!("It covers {}.\n", counted(steps.into(), "step"));
    }
    text
}

fn profile_table(profile: &Profile, parts: &[&Part], top: usize) -> String {
    let (unit, factor) = profile.unit();
    let shown = |seconds: f64| amount(seconds * factor, Some(unit));
    let sum = |parts: &[&Part]| parts.iter().map(|part| part.seconds).sum::<f64>();
    let total = sum(parts);
    let mut table = Table::new(&[
        ("own", Right),
        ("share", Right),
        ("calls", Right),
        ("kind", Left),
        ("name", Left),
        ("within", Left),
    ]);
    let (listed, others) = parts.split_at(top.min(parts.len()));
    for part in listed {
        table.add([
            shown(part.seconds),
            if total > 0.0 {
                format!("{:.1}%", 100.0 * part.seconds / total)
            } else {
                String::new()
            },
            part.calls.map(|calls| calls.to_string()).unwrap_or_default(),
            part.id.kind.as_str().to_owned(),
            shortened(&part.id.name, LONGEST_NAME),
            shortened(
                part.id.operator.as_ref().or(part.range.as_ref()).map_or("", String::as_str),
                LONGEST_NAME,
            ),
        ]);
    }
    let rest = match others.len() {
        0 => String::new(),
        count => {
            format!(", with {} in {}", shown(sum(others)), counted(count as u64, "other part"))
        }
    };
    table.render(0) + &lines([format!("{} in all{rest}.", shown(total))])
}

#[derive(Serialize)]
struct WithNotes<'a, T> {
    #[serde(flatten)]
    own: T,
    notes: Vec<&'a str>,
    coded_notes: &'a [CodedNote],
}

fn with_notes(own: impl Serialize, coded_notes: &[CodedNote]) -> String {
    let notes = coded_notes.iter().map(|note| note.text.as_str()).collect();
    serde_json::to_string(&WithNotes { own, notes, coded_notes })
        .expect("parts have only text for keys")
}

pub(crate) fn profile_as_json(profile: &Profile) -> String {
    #[derive(Serialize)]
    struct Own<'a> {
        parts: &'a [Part],
        steps: Option<u32>,
        counted: Option<&'a str>,
    }
    let own =
        Own { parts: &profile.parts, steps: profile.steps, counted: profile.counted.as_deref() };
    with_notes(own, &profile.notes)
}

/// Which parts of an explanation are shown.
#[derive(Clone, Copy)]
pub(crate) struct Listing {
    /// How many rows a test's table has at most.
    pub(crate) top: usize,
    pub(crate) has_unchanged: bool,
}

impl Default for Listing {
    fn default() -> Self {
        Self { top: 10, has_unchanged: false }
    }
}

impl Listing {
    /// The table, and a line on the rows that it leaves out.
    fn table(self, explanation: &Explanation) -> (Table, Option<String>) {
        let columns = [
            ("added", Right),
            ("noise", Right),
            ("base", Right),
            ("new", Right),
            ("calls", Right),
            ("kind", Left),
            ("name", Left),
            ("how", Left),
        ];
        let mut table = Table::new(&columns);
        let parts = if self.has_unchanged {
            explanation.parts.iter().collect()
        } else {
            most_changed(explanation, self.top)
        };
        for part in &parts {
            let unit = part.unit.as_deref();
            let calls = part.calls.map(|(base, new)| {
                let [base, new] = [base, new].map(figure);
                if base == new { new } else { format!("{base} → {new}") }
            });
            table.add([
                signed(part.added, unit),
                part.noise.map(|noise| format!("±{}", amount(noise, unit))).unwrap_or_default(),
                amount(part.base, unit),
                amount(part.new, unit),
                calls.unwrap_or_default(),
                part.id.kind.as_str().to_owned(),
                fitted(&part.id),
                if part.reason == Reason::Unchanged {
                    "unchanged".to_owned()
                } else {
                    part.details()
                },
            ]);
        }
        let left_out = explanation.changed().count().saturating_sub(parts.len());
        (
            table,
            (left_out > 0)
                .then(|| format!("{} changed by less.", counted(left_out as u64, "other part"))),
        )
    }

    pub(crate) fn as_text(
        self,
        explanations: &[Explanation],
        general: &[CodedNote],
        palette: Palette,
    ) -> String {
        let mut text = String::new();
        for explanation in explanations {
            let (mut table, rest) = self.table(explanation);
            table.colour_first_column(palette, tone_of_added);
            let [whole, cause] = headline(explanation).map(|sentence| printable(&sentence));
            text += &format!("{whole}\n{}\n", palette.paint(Tone::Heading, &cause));
            text += &table.render(2);
            text += &lines(rest);
            text.push('\n');
        }
        text += &lines(notes(explanations, general).into_iter().map(|note| note.text));
        text.trim_end().to_owned() + "\n"
    }

    /// It fits a comment that has `used` bytes of other text.
    pub(crate) fn as_markdown(
        self,
        explanations: &[Explanation],
        general: &[CodedNote],
        used: usize,
    ) -> String {
        const MOST_NOTES: usize = 20;
        const ROOM_FOR_A_TEST: usize = 4000;
        let notes = notes(explanations, general);
        let closing: String =
            notes.iter().take(MOST_NOTES).map(|note| quotation(&note.text)).collect();
        let mut text = String::new();
        for (index, explanation) in explanations.iter().enumerate() {
            if used + closing.len() + text.len() + ROOM_FOR_A_TEST > MOST_BYTES {
                text += &format!(
                    "… and {}.\n\n",
                    counted((explanations.len() - index) as u64, "more test")
                );
                break;
            }
            let (table, rest) = self.table(explanation);
            for sentence in headline(explanation) {
                text += &format!("{}\n\n", inert(&sentence));
            }
            text += &table.markdown(used + closing.len() + text.len());
            text += &format!("\n{}", rest.map(|rest| rest + "\n\n").unwrap_or_default());
        }
        text + &closing
    }

    pub(crate) fn as_json(self, explanations: &[Explanation], general: &[CodedNote]) -> String {
        #[derive(Serialize)]
        struct Own<'a> {
            parts: Vec<&'a PartChange>,
            tests: &'a [Explanation],
        }
        let all = explanations.iter().flat_map(|explanation| &explanation.parts);
        let mut parts: Vec<&PartChange> =
            all.filter(|part| self.has_unchanged || part.reason != Reason::Unchanged).collect();
        parts.sort_by(|left, right| right.added.total_cmp(&left.added));
        with_notes(Own { parts, tests: explanations }, &notes(explanations, general))
    }
}
