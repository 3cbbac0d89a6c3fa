//! Names a machine without a GPU after its CPU.
//!
//! The name is given in reading and is not stored, so a run that is added again is still known.

use foldhash::HashMap;

use crate::dataset::{Context, Table};

/// Runs from before the CPU was recorded continue as the first CPU that their host, or else any
/// host, is known to have had. That holds among the contexts that are `of_history`.
pub(crate) fn name_by_cpu(table: &mut Table, of_history: impl Fn(&Context) -> bool) {
    let is_known = |context: &&Context| {
        of_history(context) && context.machine.is_none() && context.cpu.is_some()
    };
    let mut known: Vec<&Context> = table.contexts.iter().filter(is_known).collect();
    known.sort_unstable_by_key(|context| std::cmp::Reverse((context.time, &context.cpu)));
    let first = known.last().and_then(|context| context.cpu.clone());
    let of_host: HashMap<_, _> =
        known.iter().map(|context| (context.hostname.clone(), context.cpu.clone())).collect();
    table.edit_contexts(|context| {
        if context.machine.is_none() {
            if context.cpu.is_none() && of_history(context) {
                context.cpu = of_host.get(&context.hostname).unwrap_or(&first).clone();
                context.unstored.is_cpu_assumed = true;
            }
            context.machine.clone_from(&context.cpu);
        }
    });
}
