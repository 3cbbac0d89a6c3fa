//! Records for another process, over the line protocol of docs/reference/protocol.md.

mod client;
mod follow;
mod recording;
mod relay;
mod request;
mod tables;

use std::io::{self, BufReader, Write};
use std::marker::PhantomData;
use std::path::Path;

use self::client::Client;
use self::recording::Recording;
use self::request::Request;
use self::tables::Tables;
use crate::formats::json::JsonLines;
use crate::model::{Map, PerfResult, Value};
use crate::session::SessionBuilder;
use crate::support::{BUFFER_BYTES, Error, IoContext, Result};

pub(crate) const PROTOCOL: u32 = 1;

/// Answers requests until the client is gone. Returns the warnings that were not sent to it.
pub(crate) fn serve(
    builder: SessionBuilder,
    defaults: PerfResult,
    client_pid: u32,
) -> Result<Vec<String>> {
    let input = Path::new("standard input");
    let mut client = Client::new(client_pid).cannot("read", input)?;
    let mut recording = Recording::new(builder, defaults);
    let mut tables = Tables::default();
    reply(Map::from([
        ("protocol".to_owned(), PROTOCOL.into()),
        ("version".to_owned(), env!("CARGO_PKG_VERSION").into()),
    ]));

    let mut lines = JsonLines::new(BufReader::with_capacity(BUFFER_BYTES, &mut client));
    // A connection that was reset is a client that is gone.
    while let Ok(Some(line)) = lines.next(PhantomData::<Value>) {
        let (mut id, mut wants_reply) = (Value::Null, true);
        let answer =
            line.map_err(|error| Error::Usage(format!("not JSON: {error}"))).and_then(|line| {
                let mut request = Request::new(line)?;
                id = request.take("id")?;
                wants_reply = request.take::<Option<bool>>("reply")? != Some(false);
                let op: String = request.take("op")?;
                tables
                    .answer(&op, &mut request)
                    .unwrap_or_else(|| recording.answer(&op, &mut request))
            });
        if !wants_reply {
            recording.warnings.extend(answer.err().map(|error| error.to_string()));
            continue;
        }
        let mut answer =
            answer.unwrap_or_else(|error| [("error".to_owned(), error.to_string().into())].into());
        let warnings = recording.take_warnings();
        answer.extend((!warnings.is_empty()).then(|| ("warnings".to_owned(), warnings.into())));
        answer.insert("id".to_owned(), id);
        reply(answer);
    }
    recording.abandon(client.was_signalled())?;
    Ok(recording.take_warnings())
}

/// A client that has died reads no reply, but its last requests are still carried out.
fn reply(answer: Map) {
    let mut line = serde_json::to_vec(&answer).expect("replies have only text for keys");
    line.push(b'\n');
    let _ = io::stdout().write_all(&line);
}
