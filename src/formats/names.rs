//! Gives different things that share a name each a name of its own.

use std::collections::{HashMap, HashSet};

use crate::formats::rabbit::numbered;

/// Adds its label to each name that also comes with another label: `serve` becomes `serve[batch=8]`.
pub(crate) fn label_repeats<'a>(items: impl Iterator<Item = (&'a mut String, Option<String>)>) {
    let items = Vec::from_iter(items);
    let (mut first_labels, mut mixed) = (HashMap::new(), HashSet::new());
    for (name, label) in &items {
        if *first_labels.entry(name.as_str()).or_insert(label) != label {
            mixed.insert(name.to_string());
        }
    }
    for (name, label) in items {
        if let Some(label) = label.filter(|_| mixed.contains(name)) {
            *name = match name.strip_suffix(']') {
                Some(start) => format!("{start} {label}]"),
                None => format!("{name}[{label}]"),
            };
        }
    }
}

/// Adds `#2`, `#3` and so on to each name with the `key` of an earlier one. Returns the new names.
pub(crate) fn number_repeats<'a>(
    names: impl Iterator<Item = &'a mut String>,
    key: fn(&str) -> String,
) -> Vec<String> {
    let names = Vec::from_iter(names);
    let taken = HashSet::<_>::from_iter(names.iter().map(|name| key(name)));
    let (mut counts, mut changed) = (HashMap::new(), Vec::new());
    for name in names {
        let count = counts.entry(key(name)).or_insert(0);
        *count += 1;
        if *count > 1 {
            while taken.contains(&key(&numbered(name, *count))) {
                *count += 1;
            }
            *name = numbered(name, *count);
            changed.push(name.clone());
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_never_takes_the_name_of_another() {
        let mut names = ["a", "A", "a#2", "a"].map(String::from);
        assert_eq!(number_repeats(names.iter_mut(), str::to_lowercase), ["A#3", "a#4"]);
        assert_eq!(names, ["a", "A#3", "a#2", "a#4"]);
    }
}
