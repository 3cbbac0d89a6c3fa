//! Names a machine without a GPU after its CPU.
//!
//! The name is given in reading and is not stored, so a run that is added again is still known.

use foldhash::HashMap;

use super::series::History;
use crate::formats::table::Table;

/// Runs from before the CPU was recorded continue as the first CPU that their host, or else any
/// host, is known to have had.
pub(super) fn name_by_cpu(tables: &mut [Table]) {
    let contexts = tables.iter().flat_map(|table| &table.contexts);
    let mut known = Vec::from_iter(contexts.filter(|it| it.machine.is_none() && it.cpu.is_some()));
    known.sort_unstable_by_key(|context| std::cmp::Reverse((context.time, &context.cpu)));
    let Some(first) = known.last().map(|context| context.cpu.clone()) else { return };
    let of_host = HashMap::from_iter(known.iter().map(|it| (it.hostname.clone(), it.cpu.clone())));
    for table in tables {
        table.edit_contexts(|context| {
            let assumed = || of_host.get(&context.hostname).unwrap_or(&first).clone();
            context.machine = context.machine.take().or(context.cpu.clone()).or_else(assumed);
        });
    }
}

impl History {
    /// The machine for a run without a GPU: its CPU's, or the unnamed one, or the latest CPU's.
    pub(crate) fn machine_without_gpu(&self, cpu: Option<&str>) -> Option<String> {
        let contexts = self.contexts.iter().filter(|context| context.machine == context.cpu);
        let best = contexts.max_by_key(|it| (it.machine.as_deref() == cpu, it.time))?;
        best.machine.clone()
    }
}
