//! Searches eight bytes at a step, for fields too short to be worth a call to memchr.

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = 0x80 * ONES;

/// Marks the first byte of a word that is below `limit`, at most 128. Later marks mean nothing.
#[inline(always)]
pub(super) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

/// Marks the first byte of a word that equals `byte`.
#[inline(always)]
pub(super) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// Marks the first byte of a word that is no digit.
#[inline(always)]
pub(super) fn no_digit(word: u64) -> u64 {
    let values = word ^ (ONES * u64::from(b'0'));
    (values.wrapping_add(ONES * (0x80 - 10)) | values) & HIGH_BITS
}

/// The position of the first marked byte from `at` on, or the length of the text.
#[inline(always)]
pub(super) fn find(text: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    while let Some(word) = text.get(at..).and_then(<[u8]>::first_chunk) {
        match marks(u64::from_le_bytes(*word)) {
            0 => at += 8,
            marked => return at + marked.trailing_zeros() as usize / 8,
        }
    }
    (at..text.len()).find(|at| marks(text[*at].into()) & 0x80 != 0).unwrap_or(text.len())
}

/// Compares texts of one length.
#[inline(always)]
pub(super) fn is_same(left: &[u8], right: &[u8]) -> bool {
    match (left.last_chunk::<8>(), right.last_chunk()) {
        (Some(last), Some(other)) => {
            last == other
                && left
                    .as_chunks::<8>()
                    .0
                    .iter()
                    .zip(right.as_chunks().0)
                    .all(|(one, other)| one == other)
        }
        _ => left.iter().zip(right).all(|(one, other)| one == other),
    }
}

/// The value of the digits at the start of `text`, and how many they are. Past 19 digits it wraps.
#[inline(always)]
pub(super) fn digits(text: &[u8]) -> (u64, usize) {
    let (mut value, mut count) = (0_u64, 0);
    while let Some(word) = text[count..].first_chunk().map(|word| u64::from_le_bytes(*word))
        && no_digit(word) == 0
    {
        // Neighbours are joined three times: to two digits, to four and to eight.
        let mut word = word ^ (ONES * u64::from(b'0'));
        word = (word * 10 + (word >> 8)) & 0x00FF_00FF_00FF_00FF;
        word = (word * 100 + (word >> 16)) & 0x0000_FFFF_0000_FFFF;
        word = (word * 10_000 + (word >> 32)) & 0xFFFF_FFFF;
        (value, count) = (value.wrapping_mul(100_000_000).wrapping_add(word), count + 8);
    }
    while let Some(digit @ b'0'..=b'9') = text.get(count) {
        (value, count) = (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), count + 1);
    }
    (value, count)
}

#[inline]
pub(super) fn number(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_found_at_every_position() {
        for (byte, at) in (0..=255).flat_map(|byte| (0..11).map(move |at| (byte, at))) {
            let mut text = *b"90817263545";
            text[at] = byte;
            let expected = |is_marked| if is_marked { at } else { text.len() };
            assert_eq!(find(&text, 0, no_digit), expected(!byte.is_ascii_digit()));
            assert_eq!(
                find(&text, 0, |word| equal(word, b',') | below(word, b' ')),
                expected(byte == b',' || byte < b' ')
            );
        }
    }

    #[test]
    fn digits_of_every_length_are_read() {
        for count in 1..=19 {
            let text = &"9999999912345678905"[..count];
            assert_eq!(
                digits(format!("{text}.5 and more").as_bytes()),
                (text.parse().unwrap(), count)
            );
        }
    }
}
