//! What each value is of. A million of these must fit in little memory, so each text is stored once.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

use super::groups::Groups;
use super::measure::Measure;

pub(crate) const VALID: &str = "valid";
/// The states of a test that neither passed nor failed.
const DID_NOT_RUN: [&str; 3] = ["skipped", "expected_failure", "running"];

/// The number of a text in [`Subjects`].
pub(crate) type Text = DefaultSymbol;

/// A test, how it ended, and one of its metrics if it has any.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Subject<'a> {
    pub(crate) name: &'a str,
    /// Its name in a file of RABBIT rows, which may begin with a CI stage's prefix. It is not stored.
    pub(crate) listed_as: Option<&'a str>,
    /// A JSON object. It is no part of what names a series, since older rows lack it.
    pub(crate) parameters: Option<&'a str>,
    /// What may tell it from another test of the same name, such as its network.
    pub(crate) variant: Option<&'a str>,
    /// The command that it ran.
    pub(crate) command: Option<&'a str>,
    pub(crate) rank: Option<u32>,
    pub(crate) ending: &'a Ending,
    pub(crate) measure: Option<&'a Measure>,
}

/// How a test ended. Only its state and `lacking` are stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Ending {
    pub(crate) state: String,
    /// The first line of the reason for that state.
    pub(crate) reason: Option<String>,
    /// Whether its run was interrupted or killed, or is still going on.
    pub(crate) is_cut_short: bool,
    /// Whether it failed, and then passed in the same run.
    pub(crate) passed_later: bool,
    /// What a row without a metric says of its value all the same, such as a unit.
    pub(crate) lacking: Option<Box<Measure>>,
}

impl Ending {
    pub(crate) fn new(state: &str) -> Self {
        Self {
            state: state.to_owned(),
            reason: None,
            is_cut_short: false,
            passed_later: false,
            lacking: None,
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.state == VALID
    }

    pub(crate) fn has_run(&self) -> bool {
        !DID_NOT_RUN.contains(&self.state.as_str())
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_run() && !self.is_valid()
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn new(name: &'a str, ending: &'a Ending, measure: Option<&'a Measure>) -> Self {
        Self {
            name,
            listed_as: None,
            parameters: None,
            variant: None,
            command: None,
            rank: None,
            ending,
            measure,
        }
    }

    pub(crate) fn metric(&self) -> Option<&'a str> {
        Some(&self.measure?.name)
    }

    /// The name by which it finds its counterpart in a comparison.
    pub(crate) fn join_name(&self) -> &'a str {
        self.listed_as.unwrap_or(self.name)
    }
}

/// A [`Subject`] by the numbers of its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SubjectParts {
    pub(crate) name: Text,
    pub(crate) listed_as: Option<Text>,
    pub(crate) parameters: Option<Text>,
    pub(crate) variant: Option<Text>,
    command: Option<Text>,
    pub(crate) rank: Option<u32>,
    ending: u32,
    /// One more than the index of its measure, or 0.
    measure: u32,
}

impl SubjectParts {
    pub(crate) fn measure(&self) -> Option<usize> {
        (self.measure as usize).checked_sub(1)
    }
}

/// A subject as it is kept. The metrics of a test, and most tests, have the same traits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Packed {
    name: Text,
    traits: u32,
    measure: u32,
}

/// The parts of a subject other than its name and its measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Traits {
    listed_as: Option<Text>,
    parameters: Option<Text>,
    variant: Option<Text>,
    command: Option<Text>,
    rank: Option<u32>,
    ending: u32,
}

/// Every subject of a table, by number.
#[derive(Debug, Clone, Default)]
pub(crate) struct Subjects {
    texts: DefaultStringInterner,
    endings: IndexSet<Ending, RandomState>,
    measures: IndexSet<Measure, RandomState>,
    traits: IndexSet<Traits, RandomState>,
    all: Vec<Packed>,
    by_name: Groups<Packed>,
    /// The number that was given last. Tests come in the same order run after run.
    last: u32,
}

fn number_of<T: Clone + Eq + Hash>(set: &mut IndexSet<T, RandomState>, item: &T) -> u32 {
    set.get_index_of(item).unwrap_or_else(|| set.insert_full(item.clone()).0) as u32
}

/// An item's number in a set, to which it is added if it is new. That takes no hashing if the item
/// has the number that is `expected`.
pub(crate) fn likely_number_of<T: Clone + Eq + Hash>(
    set: &mut IndexSet<T, RandomState>,
    item: &T,
    expected: u32,
) -> u32 {
    if set.get_index(expected as usize) == Some(item) { expected } else { number_of(set, item) }
}

impl Subjects {
    pub(crate) fn add(&mut self, subject: &Subject) -> u32 {
        let next = self.all.get(self.last as usize + 1).copied();
        let last = self.all.get(self.last as usize).copied();
        let mut names = [next, last].into_iter().flatten().map(|parts| parts.name);
        let expected = names.find(|name| self.text(*name) == subject.name);
        // Tests mostly end alike, and have the same metrics in the same order.
        let next_measure = last.map_or(0, |last| last.measure % self.measures.len().max(1) as u32);
        let parts = SubjectParts {
            name: expected.unwrap_or_else(|| self.texts.get_or_intern(subject.name)),
            listed_as: subject.listed_as.map(|text| self.texts.get_or_intern(text)),
            parameters: subject.parameters.map(|text| self.texts.get_or_intern(text)),
            variant: subject.variant.map(|text| self.texts.get_or_intern(text)),
            command: subject.command.map(|text| self.texts.get_or_intern(text)),
            rank: subject.rank,
            ending: likely_number_of(&mut self.endings, subject.ending, 0),
            measure: subject.measure.map_or(0, |measure| {
                1 + likely_number_of(&mut self.measures, measure, next_measure)
            }),
        };
        self.last = self.add_expecting(parts, self.last + 1);
        self.last
    }

    /// Takes in all of another's. Returns the number that each has here.
    pub(crate) fn absorb(&mut self, other: Self) -> Vec<u32> {
        if self.all.is_empty() {
            *self = other;
            return (0..self.len() as u32).collect();
        }
        // Two runs of one suite have met their texts in the same order.
        let own_text = |(number, text): (Text, &str)| {
            if self.texts.resolve(number) == Some(text) {
                number
            } else {
                self.texts.get_or_intern(text)
            }
        };
        let texts: Vec<Text> = other.texts.iter().map(own_text).collect();
        let endings: Vec<u32> =
            other.endings().map(|own| number_of(&mut self.endings, own)).collect();
        let measures: Vec<u32> =
            other.measures().map(|own| number_of(&mut self.measures, own)).collect();
        let text = |number: Text| texts[number.to_usize()];
        let add = |number: u32| {
            let parts = other.parts(number);
            let parts = SubjectParts {
                name: text(parts.name),
                listed_as: parts.listed_as.map(text),
                parameters: parts.parameters.map(text),
                variant: parts.variant.map(text),
                command: parts.command.map(text),
                rank: parts.rank,
                ending: endings[parts.ending as usize],
                measure: parts.measure().map_or(0, |index| 1 + measures[index]),
            };
            self.add_expecting(parts, number)
        };
        (0..other.len() as u32).map(add).collect()
    }

    /// Adds one from a file that may hold secrets, as those of earlier releases and other programs do.
    pub(crate) fn add_masked(&mut self, subject: &Subject) -> u32 {
        let mut name = subject.name.to_owned();
        let mut parameters = subject.parameters.map(str::to_owned);
        crate::secrets::known().mask_test(&mut name, parameters.as_mut());
        let mut command = subject.command.map(str::to_owned);
        command.iter_mut().for_each(|command| crate::secrets::known().mask_name(command));
        self.add(&Subject {
            name: &name,
            parameters: parameters.as_deref(),
            command: command.as_deref(),
            ..*subject
        })
    }

    /// Needs no search if the subject has the number that is `expected`.
    #[inline]
    fn add_expecting(&mut self, parts: SubjectParts, expected: u32) -> u32 {
        let is_expected = (expected as usize) < self.len() && self.parts(expected) == parts;
        if is_expected { expected } else { self.add_parts(parts) }
    }

    fn add_parts(&mut self, parts: SubjectParts) -> u32 {
        let SubjectParts { name, listed_as, parameters, variant, command, rank, ending, measure } =
            parts;
        let traits = Traits { listed_as, parameters, variant, command, rank, ending };
        let latest_traits = self.all.last().map_or(0, |latest| latest.traits);
        let traits = likely_number_of(&mut self.traits, &traits, latest_traits);
        let packed = Packed { name, traits, measure };
        let number = self.by_name.number(name.to_usize(), packed, |number| self.all[number]);
        if number as usize == self.all.len() {
            self.all.push(packed);
        }
        number
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn get(&self, number: u32) -> Subject<'_> {
        let parts = self.parts(number);
        Subject {
            name: self.text(parts.name),
            listed_as: parts.listed_as.map(|text| self.text(text)),
            parameters: parts.parameters.map(|text| self.text(text)),
            variant: parts.variant.map(|text| self.text(text)),
            command: parts.command.map(|text| self.text(text)),
            rank: parts.rank,
            ending: self.ending(number),
            measure: self.measure(number),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Subject<'_>> {
        (0..self.len() as u32).map(|number| self.get(number))
    }

    #[inline]
    pub(crate) fn parts(&self, number: u32) -> SubjectParts {
        let Packed { name, traits, measure } = self.all[number as usize];
        let Traits { listed_as, parameters, variant, command, rank, ending } =
            self.traits[traits as usize];
        SubjectParts { name, listed_as, parameters, variant, command, rank, ending, measure }
    }

    pub(crate) fn ending(&self, number: u32) -> &Ending {
        &self.endings[self.parts(number).ending as usize]
    }

    pub(crate) fn measure(&self, number: u32) -> Option<&Measure> {
        let index = (self.all[number as usize].measure as usize).checked_sub(1)?;
        Some(&self.measures[index])
    }

    pub(crate) fn measures(&self) -> impl Iterator<Item = &Measure> {
        self.measures.iter()
    }

    pub(crate) fn endings(&self) -> impl Iterator<Item = &Ending> {
        self.endings.iter()
    }

    pub(crate) fn text(&self, text: Text) -> &str {
        self.texts.resolve(text).unwrap_or_default()
    }

    pub(crate) fn text_count(&self) -> usize {
        self.texts.len()
    }

    pub(crate) fn has_text(&self, text: &str) -> bool {
        self.texts.get(text).is_some()
    }

    /// The number of the same subject under another name.
    pub(crate) fn renamed(&mut self, number: u32, rename: impl Fn(&str) -> String) -> u32 {
        let mut parts = self.parts(number);
        for text in std::iter::once(&mut parts.name).chain(&mut parts.listed_as) {
            let renamed = rename(self.text(*text));
            *text = self.texts.get_or_intern(renamed);
        }
        self.add_parts(parts)
    }

    /// The number of the same subject with a label after its name, which tells it from a namesake.
    pub(crate) fn labelled(&mut self, number: u32, label: &str) -> u32 {
        self.renamed(number, |name| labelled(name, label))
    }

    /// The same with its variant for the label. It then has no variant left.
    pub(crate) fn labelled_by_variant(&mut self, number: u32) -> u32 {
        let Some(variant) = self.parts(number).variant else { return number };
        let label = self.text(variant).to_owned();
        let labelled = self.labelled(number, &label);
        self.add_parts(SubjectParts { variant: None, ..self.parts(labelled) })
    }

    /// The number of the same subject with another ending.
    pub(crate) fn with_ending(&mut self, number: u32, ending: &Ending) -> u32 {
        let ending = number_of(&mut self.endings, ending);
        self.add_parts(SubjectParts { ending, ..self.parts(number) })
    }

    /// The number of the same subject with another measure.
    pub(crate) fn with_measure(&mut self, number: u32, measure: &Measure) -> u32 {
        let measure = 1 + number_of(&mut self.measures, measure);
        self.add_parts(SubjectParts { measure, ..self.parts(number) })
    }
}

/// The name of a test that must be told from another of the same name.
pub(crate) fn labelled(name: &str, label: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{name} ({label})") }
}
