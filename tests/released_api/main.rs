//! What the manual of release 0.1.0 shows, used as another crate may use it. The test is that this
//! compiles, with each set of features. A line that has to change is a break for someone.
//!
//! A plain function is coerced to a pointer. A generic one is called from a function with the same
//! bounds, so that it must go on taking all that it took.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out")]

/// The type has these public fields. A raw pointer rules out the coercions of a reference.
macro_rules! fields {
    ($owner:ty => $($field:ident: $type:ty),+) => {
        const _: fn($owner) = |it| {
            $(let _: *const $type = &raw const it.$field;)+
        };
    };
}

/// The type meets these bounds.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {
        const _: fn() = {
            fn check<T: $($bounds)+>() {}
            check::<$type>
        };
    };
}

#[cfg(feature = "analysis")]
mod compare;
mod model;
#[cfg(feature = "analysis")]
mod otf2;
#[cfg(feature = "analysis")]
mod post;
mod rabbit;
#[cfg(feature = "analysis")]
mod reading;
mod recording;
