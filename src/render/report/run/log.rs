//! A test's log, cut to its share of the page.

use crate::formats::rabbit::cell_text;
use crate::formats::rabbit::read::parse_literal;
use crate::model::Value;
use crate::secrets;

const LAST_LINES: usize = 15;
/// However many tests share the page, a cause has room for the lesser of these, in bytes.
const END_BYTES: (usize, usize) = (600, 3000);

pub(super) struct Section {
    pub(super) name: String,
    pub(super) text: String,
}

/// The sections of a `raw_result` that are not blank.
pub(super) fn sections(raw_result: &str) -> Vec<Section> {
    let sections = match parse_literal(raw_result) {
        Ok(Value::Map(map)) => map.into_iter().collect(),
        Ok(Value::Pairs(pairs)) => pairs.into_iter().map(|(k, v)| (cell_text(&k), v)).collect(),
        _ => vec![(String::new(), raw_result.into())],
    };
    let section = |(name, text): (String, Value)| {
        let name = if name.is_empty() { "log".to_owned() } else { name };
        let text = text.as_str().filter(|text| !text.trim().is_empty())?;
        // Earlier releases and other programs stored secrets.
        Some(Section { name, text: secrets::known().mask(text).into_owned() })
    };
    sections.into_iter().filter_map(section).collect()
}

/// Where the cause of a failure usually stands: the end of stderr, or else of the last section.
pub(super) fn end(sections: &[Section], bytes: usize) -> Option<Section> {
    let Section { name, text } =
        sections.iter().rfind(|it| it.name.contains("stderr")).or(sections.last())?;
    let text = text.trim_end();
    let of_lines = text.rmatch_indices('\n').nth(LAST_LINES - 1).map_or(0, |(at, _)| at + 1);
    let of_bytes =
        text.ceil_char_boundary(text.len().saturating_sub(bytes.clamp(END_BYTES.0, END_BYTES.1)));
    Some(Section { name: name.clone(), text: text[of_lines.max(of_bytes)..].to_owned() })
}

impl Section {
    /// If it is longer than `bytes`: its head, how many bytes are left out, and its tail.
    pub(super) fn shortened(&self, bytes: usize) -> Option<(&str, u64, &str)> {
        let text = &self.text;
        let half = Some(bytes / 2).filter(|half| text.len() > 2 * half)?;
        let (head, tail) =
            (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        Some((&text[..head], (tail - head) as u64, &text[tail..]))
    }
}
