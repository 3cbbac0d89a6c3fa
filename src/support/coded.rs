//! Notes as types. Each kind has a code that programs can rely on, and a text for people.

use serde::Serialize;

/// A note as JSON has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CodedNote {
    /// What kind of note it is, such as `software_changed`. It stays the same from release to release.
    pub code: &'static str,
    /// The note in words, which a later release may change.
    pub text: String,
}

pub(crate) trait Coded: std::fmt::Display {
    fn code(&self) -> &'static str;

    fn coded(&self) -> CodedNote {
        CodedNote { code: self.code(), text: self.to_string() }
    }
}

/// The texts of some notes, and the same with their codes.
pub(crate) fn texts_and_codes(notes: &[impl Coded]) -> (Vec<String>, Vec<CodedNote>) {
    (notes.iter().map(ToString::to_string).collect(), notes.iter().map(Coded::coded).collect())
}

/// Declares an enum of notes: `Variant { fields } = "code" => text,` for each.
macro_rules! coded_enum {
    (
        $(#[$doc:meta])*
        enum $name:ident {
            $($variant:ident $({ $($field:ident: $type:ty),+ })? = $code:expr => $text:expr,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub(crate) enum $name {
            $($variant $({ $($field: $type),+ })?,)+
        }

        impl $crate::support::Coded for $name {
            #[allow(unused_variables, reason = "few codes depend on a field")]
            fn code(&self) -> &'static str {
                match self {
                    $(Self::$variant $({ $($field),+ })? => $code,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                match self {
                    $(Self::$variant $({ $($field),+ })? => formatter.write_str(&$text),)+
                }
            }
        }
    };
}
pub(crate) use coded_enum;
