//! The parts of a test's name.

/// A name in the form `path::function[label]`, of which any part may be missing.
pub(crate) struct TestName<'a> {
    /// With its closing `::`.
    pub(crate) path: &'a str,
    pub(crate) function: &'a str,
    /// With its brackets.
    pub(crate) label: &'a str,
}

impl<'a> TestName<'a> {
    pub(crate) fn parse(name: &'a str) -> Self {
        // A directory's name may hold brackets, and a label may hold anything.
        let file_end = name.find(".py::").filter(|at| !name[..*at].contains("::")).unwrap_or(0);
        let bracket = name[file_end..].find('[').filter(|_| name.ends_with(']'));
        let (stem, label) = name.split_at(bracket.map_or(name.len(), |at| file_end + at));
        let (path, function) = stem.split_at(stem.rfind("::").map_or(0, |at| at + 2));
        Self { path, function, label }
    }

    /// The label without its brackets.
    pub(crate) fn parameters(&self) -> Option<&'a str> {
        self.label.strip_prefix('[')?.strip_suffix(']')
    }
}
