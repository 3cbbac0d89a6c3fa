//! The trace's counters, which OTF2 calls metrics.

use std::sync::Arc;

use foldhash::HashMap;

use super::cursor::Cursor;
use super::local::{Local, Space};

pub(super) const MEMBER: u8 = 19;
const CLASS: u8 = 20;
pub(super) const INSTANCE: u8 = 21;
pub(super) const EVENT: u8 = 31;
const SIGNED: u8 = 8;
const DOUBLE: u8 = 10;

#[derive(Debug)]
pub(crate) struct Counter {
    pub(crate) name: Arc<str>,
    pub(crate) unit: Arc<str>,
    /// Whether its writer says that it counts up from a start.
    pub(crate) is_accumulated: bool,
    /// The ids of its name and its unit.
    strings: [u32; 2],
    factor: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) members: HashMap<u32, Counter>,
    classes: HashMap<u32, Vec<u32>>,
    /// The class of each.
    instances: HashMap<u32, u32>,
}

impl Counters {
    pub(super) fn define(&mut self, code: u8, mut fields: Cursor) -> Option<()> {
        let id = fields.small()?;
        match code {
            MEMBER => {
                let (name, _description, _kind) =
                    (fields.small()?, fields.small()?, fields.byte()?);
                let (mode, _value_type, base) = (fields.byte()?, fields.byte()?, fields.byte()?);
                let factor =
                    if base == 0 { 2_f64 } else { 10.0 }.powf(fields.large()? as i64 as f64);
                let (strings, is_accumulated) = ([name, fields.small()?], mode & 0xF == 0);
                let (name, unit) = Default::default();
                self.members.entry(id).or_insert(Counter {
                    name,
                    unit,
                    is_accumulated,
                    strings,
                    factor,
                });
            }
            CLASS => {
                let count = fields.byte()?.into();
                self.classes.entry(id).or_insert(fields.list(count, Cursor::small)?);
            }
            _ => _ = self.instances.entry(id).or_insert(fields.small()?),
        }
        Some(())
    }

    pub(super) fn resolve(&mut self, text: impl Fn(u32) -> Option<Arc<str>>) {
        for (id, counter) in &mut self.members {
            counter.name =
                text(counter.strings[0]).unwrap_or_else(|| format!("counter {id}").into());
            counter.unit = text(counter.strings[1]).unwrap_or_default();
        }
    }

    /// Gives `take` the id and the value of each counter in an event.
    pub(super) fn read(
        &self,
        mut fields: Cursor,
        local: &Local,
        mut take: impl FnMut(u32, f64),
    ) -> Option<()> {
        let id = local.global(Space::Metric, fields.small()?);
        let class = self.classes.get(&id).or_else(|| self.classes.get(self.instances.get(&id)?))?;
        for member in class.iter().take(fields.byte()?.into()) {
            let value = match (fields.byte()?, fields.large()?) {
                (SIGNED, bits) => bits as i64 as f64,
                (DOUBLE, bits) => f64::from_bits(bits),
                (_, bits) => bits as f64,
            };
            take(*member, value * self.members.get(member)?.factor);
        }
        Some(())
    }
}
