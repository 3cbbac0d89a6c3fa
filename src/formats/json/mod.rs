//! JSON as other programs write it.

mod bare_words;
pub(crate) mod lenient;
mod lines;
mod record_line;
mod tree;

pub(crate) use lines::JsonLines;
pub(crate) use record_line::RecordLine;
pub(crate) use tree::Json;

/// Whether the process can get the memory to parse this text, since it is aborted if it runs out.
///
/// `value_bytes` is what one value needs, until the caller has made a result of it.
fn has_room_for(text: &str, value_bytes: usize) -> bool {
    const ALWAYS_FITS: usize = 1 << 20;
    const KEY_BYTES: usize = 80;
    if text.len() < ALWAYS_FITS {
        return true;
    }
    let values = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    let keys = memchr::memchr_iter(b':', text.as_bytes()).count();
    let mut probe = Vec::<u8>::new();
    let fits =
        probe.try_reserve_exact(text.len() + values * value_bytes + keys * KEY_BYTES).is_ok();
    std::hint::black_box(probe);
    fits
}
