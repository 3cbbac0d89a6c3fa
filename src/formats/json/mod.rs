//! JSON as other programs write it.

mod bare_words;
pub(crate) mod lenient;
mod lines;
mod record_line;
mod tree;

pub(crate) use lines::JsonLines;
pub(crate) use record_line::RecordLine;
pub(crate) use tree::Json;

/// Refuses a text with more than so many `millions` of values, before memory is spent on them.
///
/// A key takes the room of two values. Marks within strings count too, which keeps this quick.
fn check_value_count(text: &str, millions: usize) -> Result<(), String> {
    let most = millions * 1_000_000;
    if 2 * text.len() <= most {
        return Ok(());
    }
    let values = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    let keys = memchr::memchr_iter(b':', text.as_bytes()).count();
    if values + 2 * keys > most {
        return Err(format!("it has over {millions} million values, where a key counts as two"));
    }
    Ok(())
}
