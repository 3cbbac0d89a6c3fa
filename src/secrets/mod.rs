//! Keeps secrets out of everything that is stored or published.
//!
//! A secret is found by what stands before it, as in `--api-key VALUE`. From then on its value is
//! known, and is masked wherever it appears. What is known belongs to the whole process, as the
//! environment and the arguments do that most secrets come from.

mod known;
mod looks;
mod masked_names;
mod names;
mod records;
mod scan;
mod spellings;
mod stream;
mod syntax;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use known::Secrets;
pub(crate) use masked_names::MaskedNames;
pub(crate) use stream::StreamMasker;

/// What stands in a secret's place. It needs no quotes in a shell, and is no wildcard in a pattern.
pub(crate) const MASK: &str = "REDACTED";

/// Lists more names whose values are secret, with commas between them.
const NAMES_VARIABLE: &str = "PERFSCRIBE_SECRET_NAMES";

/// The secrets of this process.
pub(crate) fn known() -> &'static Secrets {
    static KNOWN: LazyLock<Secrets> = LazyLock::new(|| {
        let secrets = Secrets::default();
        secrets.learn_from_process();
        secrets
    });
    &KNOWN
}

impl Secrets {
    /// Looks at this process's environment, as it is now, and at its arguments.
    pub(crate) fn learn_from_process(&self) {
        if let Ok(names) = std::env::var(NAMES_VARIABLE) {
            self.add_names(names.split(','));
        }
        self.learn_from_variables(
            std::env::vars_os()
                .map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes())),
        );
        let arguments: Vec<_> = std::env::args_os().map(|word| word.into_encoded_bytes()).collect();
        self.learn_from_arguments(&arguments);
    }
}
