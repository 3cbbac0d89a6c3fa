//! Parses one line of `record`'s input. Its samples go to the journal once they are many.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::python_json::tag_all;
use crate::error::{Error, Result};
use crate::model::{
    FieldError, FieldType, GpuSample, PerfResult, SessionProperties, UsageMeter, Value,
};
use crate::store::{Recorder, SampleBatch, Started};

const KEYS: [&str; 4] = ["session", "result", "gpu_uuid", "gpu_samples"];
const MOST_SAMPLES_HELD: usize = 8192;
const SAMPLES_PER_JOURNAL_LINE: usize = 512;
const MOST_GPUS_SUMMARISED: usize = 1024;

/// A line, as far as it has been parsed. Nothing of it counts until its result is finished.
pub(super) struct Line<'a> {
    recorder: &'a Recorder,
    pub(super) test: Started,
    pub(super) session: Option<SessionProperties>,
    pub(super) result: Option<PerfResult>,
    pub(super) gpu_uuid: Option<String>,
    pub(super) meters: IndexMap<Option<u32>, UsageMeter>,
    pub(super) sample_count: usize,
    held: Vec<GpuSample>,
    /// Why parsing stopped, where serde's error has no room for it.
    pub(super) failure: Option<Error>,
}

impl<'a> Line<'a> {
    pub(super) fn new(recorder: &'a Recorder) -> Self {
        Self {
            recorder,
            test: recorder.number(),
            session: None,
            result: None,
            gpu_uuid: None,
            meters: IndexMap::new(),
            sample_count: 0,
            held: Vec::new(),
            failure: None,
        }
    }

    /// Journals the samples that are still held, and returns them if they are all there are.
    pub(super) fn save_samples(&mut self) -> Result<Option<Vec<GpuSample>>> {
        for samples in self.held.chunks(SAMPLES_PER_JOURNAL_LINE) {
            self.recorder.samples(&SampleBatch {
                tests: &[self.test.id],
                thinned: &[],
                samples,
            })?;
        }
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
pub(super) fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned()
}

fn unknown_key(key: &str) -> FieldError {
    let homes = [("result", PerfResult::KEYS), ("session", SessionProperties::KEYS)];
    match homes.iter().find(|(_, fields)| fields.contains(&key)) {
        Some((home, _)) => FieldError::new(format!("belongs inside `{home}`")).within(key),
        None => FieldError::unknown(key, &KEYS),
    }
}

impl<'de> DeserializeSeed<'de> for &mut Line<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Line<'_> {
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
                return Err(
                    self.stop(FieldError::new("comes twice; use a line for each").within(&key))
                );
            } else if key == "gpu_samples" {
                entries.next_value_seed(SampleList(self))?;
            } else if let Err(error) = self.set(&key, &entries.next_value::<Box<RawValue>>()?) {
                return Err(self.stop(error.within(&key)));
            }
        }
        Ok(())
    }
}

struct SampleList<'a, 'b>(&'a mut Line<'b>);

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
        let line = self.0;
        let mut key = String::new();
        loop {
            let place = |error: FieldError, index| error.within(&format!("gpu_samples[{index}]"));
            let mut failure = None;
            match items.next_element_seed(SampleFields { key: &mut key, failure: &mut failure }) {
                Ok(Some(sample)) => line.add(sample).map_err(|error| line.stop(error))?,
                Ok(None) => return Ok(()),
                Err(error) => {
                    let index = line.sample_count;
                    return Err(failure.map_or(error, |failure| line.stop(place(failure, index))));
                }
            }
        }
    }
}

/// Fills a sample without building a map first, and with one buffer for all keys.
struct SampleFields<'a> {
    key: &'a mut String,
    failure: &'a mut Option<FieldError>,
}

impl<'de> DeserializeSeed<'de> for SampleFields<'_> {
    type Value = GpuSample;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<GpuSample, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for SampleFields<'_> {
    type Value = GpuSample;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object for each of `gpu_samples`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<GpuSample, A::Error> {
        let mut sample = GpuSample::default();
        while entries.next_key_seed(KeyInto(self.key))?.is_some() {
            if let Err(error) = sample.set(self.key, entries.next_value::<Value>()?) {
                *self.failure = Some(error);
                return Err(de::Error::custom("stopped"));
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
