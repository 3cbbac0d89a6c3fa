//! Parses one line of `record`'s input. Its samples are saved in batches.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::bare_words::tag_all;
use super::check_value_count;
use super::lines::LONGEST_HELD;
use crate::formats::csv_reader::LONGEST_RECORD;
use crate::formats::rabbit::Layout;
use crate::model::{
    FieldError, FieldType, GpuSample, PerfResult, SessionProperties, UsageMeter, Value,
};
use crate::support::{Error, Result};

const KEYS: [&str; 4] = ["session", "result", "gpu_uuid", "gpu_samples"];
/// In a result or a session, where each takes about 100 bytes.
const MOST_MILLIONS_OF_VALUES: usize = 8;
const MOST_SAMPLES_HELD: usize = 8192;
const MOST_GPUS_SUMMARISED: usize = 1024;

/// A line, as far as it has been parsed. Nothing of it counts until its result is finished.
pub(crate) struct RecordLine<'a> {
    save: &'a mut dyn FnMut(&[GpuSample]) -> Result<()>,
    pub(crate) session: Option<SessionProperties>,
    pub(crate) result: Option<PerfResult>,
    pub(crate) gpu_uuid: Option<String>,
    pub(crate) meters: IndexMap<Option<u32>, UsageMeter>,
    pub(crate) sample_count: usize,
    held: Vec<GpuSample>,
    /// How many more bytes may be read before something is saved.
    pub(super) ration: Rc<Cell<u64>>,
    /// Why parsing stopped, since serde's error can carry only text.
    failure: Option<Error>,
}

impl<'a> RecordLine<'a> {
    pub(crate) fn new(save: &'a mut dyn FnMut(&[GpuSample]) -> Result<()>) -> Self {
        Self {
            save,
            session: None,
            result: None,
            gpu_uuid: None,
            meters: IndexMap::new(),
            sample_count: 0,
            held: Vec::new(),
            ration: Rc::new(Cell::new(LONGEST_RECORD as u64)),
            failure: None,
        }
    }

    /// Returns an error if the parsed line cannot be recorded.
    pub(crate) fn check(&mut self, parsed: serde_json::Result<()>, layout: &Layout) -> Result<()> {
        if self.ration.get() == 0 {
            let limits = "a line may have 32 MiB beside `gpu_samples`, and 2 MiB in one of those";
            return Err(FieldError::new(format!("too long; {limits}")).into());
        }
        parsed.map_err(|error| self.failure.take().unwrap_or_else(|| explain(&error).into()))?;
        if let Some(session) = &self.session {
            layout.check_session(session).map_err(|error| error.within("session"))?;
        }
        let missing = "missing; a line needs `result` or `session`, and samples need `result`";
        let checked = match &self.result {
            Some(result) => layout.check_result(result),
            None if self.session.is_some() && self.sample_count == 0 => Ok(()),
            None => Err(FieldError::new(missing)),
        };
        Ok(checked.map_err(|error| error.within("result"))?)
    }

    /// Saves the samples that are still in memory, and returns them if the line has no others.
    pub(crate) fn save_samples(&mut self) -> Result<Option<Vec<GpuSample>>> {
        (self.save)(&self.held)?;
        Ok(Some(std::mem::take(&mut self.held)).filter(|held| held.len() == self.sample_count))
    }

    fn add(&mut self, sample: GpuSample) -> Result<()> {
        if self.meters.len() < MOST_GPUS_SUMMARISED {
            self.meters.entry(sample.gpu_id).or_default().add(&sample);
        }
        if self.held.len() == MOST_SAMPLES_HELD {
            self.save_samples()?;
        }
        self.held.push(sample);
        self.sample_count += 1;
        Ok(())
    }

    fn stop<E: de::Error>(&mut self, failure: impl Into<Error>) -> E {
        self.failure = Some(failure.into());
        E::custom("stopped")
    }

    fn set(&mut self, key: &str, json: &RawValue) -> Result<(), FieldError> {
        check_value_count(json.get(), MOST_MILLIONS_OF_VALUES)
            .map_err(|cause| FieldError::new(format!("{cause}; give fewer samples")))?;
        let value: Value = serde_json::from_slice(&tag_all(json.get().as_bytes()))
            .map_err(|error| FieldError::new(without_position(&error)))?;
        match key {
            "session" => self.session = FieldType::from_value(value)?,
            "result" => self.result = FieldType::from_value(value)?,
            _ => self.gpu_uuid = FieldType::from_value(value)?,
        }
        Ok(())
    }
}

/// serde_json counts lines within the one that it was given.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned()
}

fn explain(error: &serde_json::Error) -> FieldError {
    let (cause, column) = (without_position(error), error.column());
    FieldError::new(match error.classify() {
        Category::Eof => {
            "the line ends inside a JSON value; write each record whole on one line (`jq -c` does)"
                .to_owned()
        }
        _ if cause.contains("unicode code point") => {
            format!("the text near column {column} is not UTF-8; save the file as UTF-8")
        }
        Category::Data => format!("{cause}, at column {column}"),
        _ => format!("not JSON: {cause}, at column {column}"),
    })
}

fn unknown_key(key: &str) -> FieldError {
    let parents = [("result", PerfResult::KEYS), ("session", SessionProperties::KEYS)];
    match parents.iter().find(|(_, fields)| fields.contains(&key)) {
        Some((parent, _)) => FieldError::new(format!("belongs inside `{parent}`")).within(key),
        None => FieldError::unknown(key, &KEYS),
    }
}

impl<'de> DeserializeSeed<'de> for &mut RecordLine<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut RecordLine<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with `result` or `session`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut seen = [false; KEYS.len()];
        while let Some(key) = entries.next_key::<String>()? {
            let Some(index) = KEYS.iter().position(|known| *known == key) else {
                return Err(self.stop(unknown_key(&key)));
            };
            if std::mem::replace(&mut seen[index], true) {
                let error = FieldError::new("comes twice; use a line for each");
                return Err(self.stop(error.within(&key)));
            } else if key == "gpu_samples" {
                entries.next_value_seed(SampleList(self))?;
            } else if let Err(error) = self.set(&key, &entries.next_value::<Box<RawValue>>()?) {
                return Err(self.stop(error.within(&key)));
            }
        }
        Ok(())
    }
}

struct SampleList<'a, 'b>(&'a mut RecordLine<'b>);

impl<'de> DeserializeSeed<'de> for SampleList<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for SampleList<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list in `gpu_samples`")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (line, mut key) = (self.0, String::new());
        let beside_samples = line.ration.replace(LONGEST_HELD);
        while let Some(sample) = items.next_element_seed(SampleFields { line, key: &mut key })? {
            line.add(sample).map_err(|error| line.stop(error))?;
            line.ration.set(LONGEST_HELD);
        }
        line.ration.set(beside_samples);
        Ok(())
    }
}

/// Fills a sample without building a map first, and with one buffer for all keys.
struct SampleFields<'a, 'b> {
    line: &'a mut RecordLine<'b>,
    key: &'a mut String,
}

impl<'de> DeserializeSeed<'de> for SampleFields<'_, '_> {
    type Value = GpuSample;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<GpuSample, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for SampleFields<'_, '_> {
    type Value = GpuSample;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object for each of `gpu_samples`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<GpuSample, A::Error> {
        let mut sample = GpuSample::default();
        while entries.next_key_seed(KeyInto(self.key))?.is_some() {
            if let Err(error) = sample.set(self.key, entries.next_value::<Value>()?) {
                let place = format!("gpu_samples[{}]", self.line.sample_count);
                return Err(self.line.stop(error.within(&place)));
            }
        }
        Ok(sample)
    }
}

struct KeyInto<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for KeyInto<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        de::Deserialize::deserialize_in_place(deserializer, self.0)
    }
}
