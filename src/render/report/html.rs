//! A page in the making. Only `raw` takes markup; all else escapes its text.

use std::fmt::{Display, Write};

use crate::support::escaped;

#[derive(Default)]
pub(super) struct Html(pub(super) String);

impl Html {
    pub(super) fn raw(&mut self, markup: impl Display) -> &mut Self {
        let _ = write!(self.0, "{markup}");
        self
    }

    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.0 += &escaped(text);
        self
    }

    /// `tag` may have attributes after its name.
    pub(super) fn element(&mut self, tag: &str, text: &str) -> &mut Self {
        self.raw(format_args!("<{tag}>"))
            .text(text)
            .raw(format_args!("</{}>", tag.split(' ').next().unwrap_or(tag)))
    }

    /// Those that have a value.
    pub(super) fn facts<'a>(&mut self, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        self.raw("<dl>");
        for (name, value) in facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)))
        {
            self.raw("<div>").element("dt", name).element("dd", &value).raw("</div>");
        }
        self.raw("</dl>");
    }

    /// Opens a table. Each column has its title, and whether it holds numbers.
    pub(super) fn table(
        &mut self,
        id: &str,
        columns: impl IntoIterator<Item = (&'static str, bool)>,
    ) {
        self.raw(format_args!(r#"<div class="wide"><table id="{id}"><thead><tr>"#));
        for (title, is_number) in columns {
            self.element(
                if is_number { r#"th scope="col" class="n""# } else { r#"th scope="col""# },
                title,
            );
        }
        self.raw("</tr></thead><tbody>\n");
    }

    /// A cell that sorts by `value`.
    pub(super) fn number(&mut self, value: Option<f64>, text: &str) -> &mut Self {
        match value.filter(|value| value.is_finite()) {
            Some(value) => self.raw(format_args!(r#"<td class="n" data-v="{}">"#, value as f32)),
            None => self.raw(r#"<td class="n">"#),
        };
        self.text(text)
    }

    /// A cell with a state or a verdict, which are our own words.
    pub(super) fn badge(&mut self, word: &'static str) -> &mut Self {
        self.raw(format_args!(r#"<td class="{word}">{word}"#))
    }
}
