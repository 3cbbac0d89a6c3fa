//! `perfscribe doctor`.

use std::sync::{Arc, Mutex};

use crate::cli::console::printable;
use crate::cli::{console, noise};
use crate::formats::rabbit::{KeyTable, cell_text};
use crate::model::{Fields, GpuProperties, GpuSample, HostProperties, HostUsage, Value};
use crate::render::table::Align::Left;
use crate::render::table::Table;
use crate::sensors::gpu::{Gpus, Timing};
use crate::sensors::host::{Watch, Workload};
use crate::session::Machine;
use crate::support::{Result, lock};

/// Show what a run would record about this machine, and what makes it noisy
///
/// Also frees GPU clocks that a killed run left locked.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  CUDA_VISIBLE_DEVICES=1 perfscribe doctor")]
pub(crate) struct Arguments {
    /// The GPUs that a run would be given
    #[arg(long, value_name = "LIST", default_value = "visible")]
    gpus: Gpus,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let samples: Arc<Mutex<Vec<GpuSample>>> = Arc::default();
    let kept = Arc::clone(&samples);
    let sink =
        move |_: &[u64], _: &[u64], taken: &[GpuSample]| lock(&kept).extend_from_slice(taken);
    let mut machine = Machine::probe(
        &arguments.gpus,
        Timing::default(),
        Box::new(sink),
        Watch::default(),
        &Workload::default(),
    )?;
    if let Some(sampler) = &machine.gpu_sampler {
        sampler.open(0, &sampler.choose(&Gpus::All)?.selection, |_| None);
        machine.warnings.extend(sampler.close(0).1);
    }

    let sampled = machine.chosen.cards();
    let session_keys = KeyTable::session();
    let hidden = ["gpu_properties", "start_timestamp", "end_timestamp"];
    let shown = session_keys.outputs().filter(|key| !hidden.contains(key));
    let mut text = format!("Session\n{}", fields(&machine.properties, shown));
    let host = machine.properties.host_properties.take().unwrap_or_default();
    let (usage, processes) = noise::observe(machine.host_sampler.as_ref());
    let is_shown = |key: &&str| !["extra", "busy", "too_short", "other_cpu_timeline"].contains(key);
    let properties = HostProperties::KEYS.iter().copied().filter(is_shown);
    text += "\nHost\n";
    text += &fields(
        &*host,
        properties.filter(|key| !key.starts_with("ci_") || host.ci_commit.is_some()),
    );
    text += "\nHost just now\n";
    text += &fields(&usage, HostUsage::KEYS.iter().copied().filter(is_shown));
    if machine.gpus.is_empty() && arguments.gpus != Gpus::None {
        text += "\nGPUs\n  No NVIDIA GPU was found, so a run records no GPU data.\n";
    }
    for (index, gpu) in machine.gpus.iter().enumerate() {
        let chosen = if sampled.contains(&index) { "sampled" } else { "not sampled" };
        text += &format!("\nGPU {index} ({chosen})\n");
        text += &fields(gpu, GpuProperties::REQUIRED.iter().copied());
        for uuid in &gpu.mig_instances {
            text += &format!("  MIG instance {}\n", printable(uuid));
        }
        let sample = lock(&samples).iter().find(|sample| sample.gpu_id == gpu.index).cloned();
        text += &sample.map_or("  It gave no sample\n".to_owned(), |sample| {
            fields(&sample, KeyTable::gpu_monitoring().outputs().skip(2))
        });
    }
    let mut findings = noise::findings(&host, &usage, &processes);
    findings.extend(noise::of_gpus(&lock(&samples), &sampled));
    text += "\nNoise\n";
    text.extend(
        findings.is_empty().then_some("  Nothing was found that makes this machine noisy.\n"),
    );
    for (cause, remedy) in findings {
        text += &format!("  {}.\n    {remedy}.\n", printable(&cause));
    }
    console::print(&text)?;
    console::warn(machine.warnings);
    Ok(0)
}

fn fields<'a>(record: &impl Fields, keys: impl Iterator<Item = &'a str>) -> String {
    let mut table = Table::new(&[("", Left), ("", Left)]);
    for key in keys {
        let value = record.field(key).filter(|value| *value != Value::Null);
        let text = value.map_or("(not available)".to_owned(), |value| cell_text(&value));
        table.add([key.to_owned(), text]);
    }
    table.render(2)
}
