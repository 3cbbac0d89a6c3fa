//! The ways in which other programs write a value.

use super::syntax::QUOTE_IN_A_SHELL;

/// A text as it is, and as JSON, Python, pytest, a shell and a URL spell it.
pub(super) const SPELLINGS: [fn(&str) -> String; 6] =
    [str::to_owned, in_json, in_python, in_pytest_id, in_shell, in_url];

fn in_json(text: &str) -> String {
    let json = serde_json::to_string(text).expect("any text can be JSON");
    json[1..json.len() - 1].to_owned()
}

fn in_python(text: &str) -> String {
    text.replace('\\', r"\\").replace('\'', r"\'")
}

fn in_pytest_id(text: &str) -> String {
    let mut id = String::new();
    for letter in text.chars() {
        let code = u32::from(letter);
        match letter {
            '\\' | '\n' | '\r' | '\t' => id.extend(letter.escape_default()),
            ' '..='~' => id.push(letter),
            ..='\u{ff}' => id += &format!("\\x{code:02x}"),
            '\u{100}'..='\u{ffff}' => id += &format!("\\u{code:04x}"),
            _ => id += &format!("\\U{code:08x}"),
        }
    }
    id
}

fn in_shell(text: &str) -> String {
    text.replace('\'', QUOTE_IN_A_SHELL)
}

fn in_url(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

/// The different spellings of a value.
pub(super) fn spellings(value: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![value.to_vec()];
    if let Ok(text) = str::from_utf8(value)
        && !value.iter().all(u8::is_ascii_alphanumeric)
    {
        for spelling in SPELLINGS.map(|spell| spell(text).into_bytes()) {
            if !all.contains(&spelling) {
                all.push(spelling);
            }
        }
    }
    all
}
