//! Finds a server that was left running on the port of the next one.

use std::collections::HashSet;
use std::ffi::OsString;
use std::{env, fs};

/// A port that these words name, directly or through a variable, and on which something listens.
pub(super) fn taken(words: &[OsString]) -> Option<u16> {
    let mut text = words.join(" ".as_ref()).to_string_lossy().into_owned();
    let is_of_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    for after_sign in text.clone().split('$').skip(1) {
        let name = after_sign.trim_start_matches('{').split(|letter| !is_of_name(letter)).next();
        if let Some(value) = name.and_then(|name| env::var(name).ok()) {
            text += &format!(" {value}");
        }
    }
    let listening = listening();
    let numbers = text.split(|letter| !is_of_name(letter)).filter_map(|word| word.parse().ok());
    numbers.into_iter().find(|port| listening.contains(port))
}

fn listening() -> HashSet<u16> {
    const LISTEN: &str = "0A";
    let port_of = |line: &str| {
        let [_, address, _, LISTEN, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        u16::from_str_radix(address.rsplit(':').next()?, 16).ok()
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|path| fs::read_to_string(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(port_of).collect()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    #[test]
    fn a_port_is_taken_while_something_listens_on_it() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        assert_eq!(super::taken(&[format!("curl localhost:{port}/health").into()]), Some(port));
        assert_eq!(super::taken(&[format!("test -f ready{port}").into()]), None);
    }
}
