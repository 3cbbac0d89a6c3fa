//! Which tests that have disappeared may be new ones under another name.

/// More names than these on a side are a new suite, and would take long to compare.
const MOST_NAMES: usize = 300;

/// From 0 to 1, or `None` if the two are rather different things.
fn likeness(old: &str, new: &str) -> Option<f64> {
    let parameters = |name: &'_ str| name.find('[').map(|start| name[start..].to_owned());
    let digits = |name: &str| {
        parameters(name).unwrap_or_default().matches(char::is_numeric).collect::<String>()
    };
    let likeness = strsim::normalized_damerau_levenshtein(old, new);
    // Other parameters are another workload, unless they are only spelled differently.
    let least = if parameters(old) == parameters(new) {
        0.4
    } else if digits(old) == digits(new) && !digits(old).is_empty() {
        0.7
    } else {
        return None;
    };
    (likeness >= least).then_some(likeness)
}

/// Pairs of indices, the most alike first. `fits` says whether two tests have a metric in common.
pub(super) fn pairs(
    gone: &[&str],
    new: &[&str],
    fits: impl Fn(usize, usize) -> bool,
) -> Vec<(usize, usize)> {
    const LONGEST_NAME: usize = 400;
    if gone.len().max(new.len()) > MOST_NAMES {
        return Vec::new();
    }
    let mut all = Vec::new();
    for (from, old_name) in gone.iter().enumerate().filter(|(_, name)| name.len() <= LONGEST_NAME) {
        for (to, name) in new
            .iter()
            .enumerate()
            .filter(|(to, name)| name.len() <= LONGEST_NAME && *name != old_name && fits(from, *to))
        {
            all.extend(likeness(old_name, name).map(|likeness| (likeness, from, to)));
        }
    }
    all.sort_by(|left, right| right.0.total_cmp(&left.0));
    let mut chosen: Vec<(usize, usize)> = Vec::new();
    for (_, from, to) in all {
        if chosen.iter().all(|(old, new)| *old != from && *new != to) {
            chosen.push((from, to));
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::pairs;

    #[test]
    fn each_test_goes_with_the_most_alike_of_the_same_workload() {
        let gone = ["llm.py::test_decode[8]", "llm.py::test_decode[16]", "io.py::read[4]", "sort"];
        let new =
            ["llm.py::test_generate[16]", "llm.py::test_generate[8]", "io.py::read[64]", "matmul"];
        let mut found = pairs(&gone, &new, |_, _| true);
        found.sort_unstable();
        assert_eq!(found, [(0, 1), (1, 0)]);
        assert_eq!(pairs(&gone, &new, |_, _| false), []);
    }
}
