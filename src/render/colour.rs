//! Colour for a terminal. It only stresses what the words say.

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Bad,
    Doubtful,
    Good,
    Heading,
}

/// By default it leaves all text as it is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Palette {
    pub(crate) has_colour: bool,
}

impl Palette {
    /// `text` must be printable already.
    pub(crate) fn paint(self, tone: impl Into<Option<Tone>>, text: &str) -> String {
        let Some(tone) = tone.into().filter(|_| self.has_colour) else { return text.to_owned() };
        let code = match tone {
            Tone::Bad => "31",
            Tone::Doubtful => "33",
            Tone::Good => "32",
            Tone::Heading => "1",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
