//! Metrics' samples, kept out of memory until a verdict needs them.

use std::env::temp_dir;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use tempfile::{SpooledTempFile, spooled_tempfile};

use crate::model::Number;
use crate::support::{IoContext, Result, lock};

/// Beyond these, they go to a temporary file.
const MOST_BYTES_HELD: usize = 8 << 20;

pub(crate) struct SampleLists {
    file: Mutex<BufWriter<SpooledTempFile>>,
    /// Where each list begins, and where the last one ends.
    offsets: Vec<u64>,
}

impl Default for SampleLists {
    fn default() -> Self {
        Self { file: BufWriter::new(spooled_tempfile(MOST_BYTES_HELD)).into(), offsets: vec![0] }
    }
}

fn describe(attempt: io::Result<()>) -> Result<()> {
    attempt.or_else(|error| Err(error).cannot("keep samples in", &temp_dir()))
}

impl SampleLists {
    /// Returns the list's number. Every list is added before any is read.
    pub(crate) fn add(&mut self, samples: &[Number]) -> Result<u32> {
        let bytes = Vec::from_iter(samples.iter().flat_map(|sample| sample.as_f64().to_le_bytes()));
        describe(lock(&self.file).write_all(&bytes))?;
        let list = self.offsets.len() - 1;
        self.offsets.push(self.offsets[list] + bytes.len() as u64);
        Ok(list as u32)
    }

    pub(crate) fn get(&self, list: Option<u32>) -> Result<Vec<f64>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        let [start, end] = [list, list + 1].map(|list| self.offsets[list as usize]);
        let (mut bytes, mut file) = (vec![0; (end - start) as usize], lock(&self.file));
        describe(
            file.seek(SeekFrom::Start(start)).and_then(|_| file.get_mut().read_exact(&mut bytes)),
        )?;
        Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
    }
}
