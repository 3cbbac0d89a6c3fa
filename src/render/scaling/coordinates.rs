//! What tells a test from its kin: its parameters or, lacking those, the numbers in its name.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::rabbit::cell_text;
use crate::model::{Map, TestName, Value};

/// Such as `16`, `0.5`, `1e6`, `1_000`, `2^20`, `512B` or `4k`.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"([0-9]+(?:_000)*(?:\.[0-9]+)?(?:e[+-]?[0-9]{1,2}\b)?)(?:\^([0-9]+)|(?:([kKMG])(i?)B?|B)(?:\b|_))?";
    Regex::new(&format!("(?-u){number}")).expect("the pattern is valid")
});

#[derive(Debug, PartialEq)]
pub(crate) struct Coordinate {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) number: Option<f64>,
    /// Whether it is clearly a setting, as in `bs:16`, and not part of a word, as in `fp16`.
    pub(super) is_setting: bool,
}

/// A test's name without what tells it from its kin, and those coordinates.
#[derive(Debug)]
pub(crate) struct Position {
    /// The text around the numbers of a name, or the name of a test that has parameters.
    pub(super) stem: Vec<String>,
    pub(crate) coordinates: Vec<Coordinate>,
}

impl Position {
    pub(crate) fn of(name: &str, parameters: &Map) -> Self {
        if parameters.is_empty() {
            return Self::of_name(name);
        }
        let coordinates = Self::named(name, parameters).coordinates;
        // A name often repeats its parameters, in a label or as `copy/4096`.
        let TestName { path, function, .. } = TestName::parse(name);
        let is_setting = |text: &str| coordinates.iter().any(|it| it.text == text);
        let parts = function.split('/').enumerate();
        let kept = parts.filter(|(at, part)| *at == 0 || !is_setting(part)).map(|(_, part)| part);
        let Self { stem, coordinates: numbers } = Self::of_name(&Vec::from_iter(kept).join("/"));
        let is_repeated = |number: &Coordinate| {
            let is_named = |it: &Coordinate| number.is_setting || it.name == number.name;
            coordinates.iter().any(|it| it.number == number.number && is_named(it))
        };
        let texts = numbers.iter().map(|it| if is_repeated(it) { "*" } else { &it.text });
        Self { stem: vec![path.to_owned() + &woven(&stem, texts)], coordinates }
    }

    /// For a name that says nothing of its parameters.
    pub(crate) fn named(name: &str, parameters: &Map) -> Self {
        let coordinates = parameters.iter().map(|(name, value)| {
            let text = cell_text(value);
            let number = match value {
                Value::Text(_) => whole_number(&text),
                _ => text.parse().ok().filter(|number: &f64| number.is_finite()),
            };
            Coordinate { name: name.clone(), text, number, is_setting: true }
        });
        Self { stem: vec![name.to_owned()], coordinates: coordinates.collect() }
    }

    pub(crate) fn number(&self, parameter: &str) -> Option<f64> {
        self.coordinates.iter().find(|it| it.name == parameter)?.number
    }

    /// The name and the text of the rank, and of each coordinate but one.
    pub(crate) fn settings(&self, rank: Option<u32>, without: &str) -> super::Settings {
        let own = self.coordinates.iter().filter(|it| it.name != without);
        let own = own.map(|it| (it.name.clone(), it.text.clone()));
        own.chain(rank.map(|rank| ("rank".to_owned(), rank.to_string()))).collect()
    }

    /// The name with `*` for each number.
    pub(crate) fn title(&self) -> String {
        woven(&self.stem, std::iter::repeat("*"))
    }

    fn of_name(name: &str) -> Self {
        let (mut stem, mut coordinates, mut end) = (Vec::new(), Vec::<Coordinate>::new(), 0);
        for found in NUMBER.captures_iter(name) {
            let (start, length) = (found.get_match().start(), found[0].trim_end_matches('_').len());
            // A dash or a dot joins words, unless it begins a value as in `offset:-4`.
            let unsigned = name[end..start].trim_end_matches(['-', '.']);
            let before =
                if unsigned.ends_with([':', '=', '(', '[']) { unsigned } else { &name[end..start] };
            let text = &name[end + before.len()..start + length];
            let is_separator = |letter: char| !letter.is_alphabetic();
            let word = before.trim_end_matches(is_separator);
            let word = word.rsplit(|letter: char| is_separator(letter) && letter != '_').next();
            let word = word.unwrap_or_default().trim_start_matches('_');
            // In `gemm_n128` the name is `n`, and in `input_len:128` it is `input_len`.
            let is_named = before.ends_with([':', '=']);
            let own = if is_named { word } else { word.rsplit('_').next().unwrap_or(word) };
            let is_positional = !is_named && before.ends_with(['/', '(', '[', ',', ' ', '<']);
            let is_taken = coordinates.iter().any(|other| other.name == own);
            let name = match own.is_empty() || is_positional || is_taken {
                true => format!("number {}", coordinates.len() + 1),
                false => own.to_owned(),
            };
            let (number, is_setting) = (whole_number(text), is_named || is_positional);
            coordinates.push(Coordinate { name, text: text.to_owned(), number, is_setting });
            stem.push(before.to_owned());
            end = start + length;
        }
        stem.push(name[end..].to_owned());
        Self { stem, coordinates }
    }
}

/// The stem's parts with these texts between them.
pub(super) fn woven<'a>(stem: &[String], mut texts: impl Iterator<Item = &'a str>) -> String {
    let between = |part: &String| texts.next().unwrap_or_default().to_owned() + part;
    stem[0].clone() + &String::from_iter(stem[1..].iter().map(between))
}

fn whole_number(text: &str) -> Option<f64> {
    let found = NUMBER.captures(text).filter(|found| found.get_match().end() == text.len())?;
    let number: f64 = text[..found.get(1)?.end()].replace('_', "").parse().ok()?;
    let value = match (found.get(2), found.get(3)) {
        (Some(power), _) => number.powf(power.as_str().parse().ok()?),
        (_, Some(prefix)) => {
            let power = "KMG".find(&prefix.as_str().to_uppercase())? as i32 + 1;
            number * if found[4].is_empty() { 1000_f64 } else { 1024.0 }.powi(power)
        }
        _ => number,
    };
    value.is_finite().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(name: &str) -> Vec<(String, f64)> {
        let coordinates = Position::of_name(name).coordinates.into_iter();
        coordinates.map(|it| (it.name, it.number.unwrap())).collect()
    }

    #[test]
    fn numbers_in_a_name_are_named_by_the_word_before_them() {
        for (name, expected) in [
            (
                "t[bs:16-input_len:128,8]",
                &[("bs", 16.0), ("input_len", 128.0), ("number 3", 8.0)][..],
            ),
            ("gemm_n4k_fp16", &[("n", 4000.0), ("fp", 16.0)]),
            ("copy/2^20", &[("number 1", 1_048_576.0)]),
            ("read size=2MiB p=0.5", &[("size", 2_097_152.0), ("p", 0.5)]),
            ("t[off:-4-lr=.5-n:1_000_000]", &[("off", -4.0), ("lr", 0.5), ("n", 1e6)]),
            ("conv_64_128-8", &[("conv", 64.0), ("number 2", 128.0), ("number 3", 8.0)]),
            ("llama_8Model", &[("llama", 8.0)]),
        ] {
            let expected =
                Vec::from_iter(expected.iter().map(|(name, it)| ((*name).to_owned(), *it)));
            assert_eq!(numbers(name), expected, "{name}");
        }
    }
}
