//! A GPU's properties and readings.

use super::{Fields, Map, Number, Timestamp};

record! {
    /// What does not change about a GPU during a run. Whatever is unknown stays unset.
    pub struct GpuProperties requires [] {
        /// The board's serial number.
        serial_number: Option<String> = "serial_number",
        /// The PCI device id in the high half and the vendor id in the low half.
        pci_device_id: Option<u32> = "pci_device_id",
        /// The architecture's name, or its NVML number if it is newer than perfscribe.
        architecture: Option<String> = "architecture",
        /// The chip, such as `GH100`, from the system's `pci.ids`.
        chip: Option<String> = "chip",
        /// The name that the driver gives.
        device_product_name: Option<String> = "device_product_name",
        /// The number of SMs.
        multiprocessor_count: Option<u32> = "multiprocessor_count",
        /// Such as `9.0`.
        compute_capability: Option<String> = "compute_capability",
        /// The video BIOS version.
        vbios_version: Option<String> = "vbios_version",
        /// The product line.
        device_brand_name: Option<String> = "device_brand_name",
        /// Total memory in MiB.
        mem_total_mb: Option<u64> = "mem_total__MB",
        /// Such as `00000000:1A:00.0`.
        pci_bus_id: Option<String> = "pci_bus_id",
        /// The PCI subsystem id.
        pci_sub_system_id: Option<u32> = "pci_sub_system_id",
        /// The enforced power limit in watts.
        power_limit_w: Option<f64> = "power_limit__W",
        /// The identity that survives a reboot.
        uuid: Option<String> = "uuid",
        /// The fastest link that card and slot share, such as `PCIe Gen5 x16`.
        interface: Option<String> = "interface",
        /// The NVML index, which is not the CUDA ordinal.
        index: Option<u32> = "index",
        /// Where the number of SMs comes from, since NVML does not report it for a whole card.
        multiprocessor_count_source: Option<String> = "multiprocessor_count_source",
        /// The UUIDs of its MIG instances.
        mig_instances: Vec<String> = "mig_instances",
    }
}

impl GpuProperties {
    /// The 16 properties that RABBIT requires, in its order.
    pub const REQUIRED: &[&str] = Self::KEYS.split_at(16).0;

    /// The required properties and then your own, as a session's `gpu_properties` holds them.
    pub fn to_map(&self) -> Map {
        let pair = |key: &&str| ((*key).to_owned(), self.field(key).unwrap_or_default());
        Self::REQUIRED.iter().map(pair).chain(self.extra.clone()).collect()
    }
}

record! {
    /// One GPU's readings at one instant. A reading that the GPU does not give stays unset.
    pub struct GpuSample requires [] {
        /// The NVML index.
        gpu_id: Option<u32> = "gpu_id",
        /// When the readings were taken.
        timestamp: Option<Timestamp> = "timestamp",
        /// The SM clock.
        gpu_clock_mhz: Option<Number> = "gpu_clock__MHz",
        /// The memory clock.
        memory_clock_mhz: Option<Number> = "memory_clock__MHz",
        /// The graphics clock.
        graphics_clock_mhz: Option<Number> = "graphics_clock__MHz",
        /// The share of recent time in which a kernel ran.
        gpu_utilization_pct: Option<Number> = "gpu_utilization__pct",
        /// The share of recent time in which memory was busy; not how full it is.
        memory_utilization_pct: Option<Number> = "memory_utilization__pct",
        /// The video encoder's utilisation.
        encoder_utilization_pct: Option<Number> = "encoder_utilization__pct",
        /// The video decoder's utilisation.
        decoder_utilization_pct: Option<Number> = "decoder_utilization__pct",
        /// The chip's temperature.
        gpu_temperature_c: Option<Number> = "gpu_temperature__C",
        /// The memory's temperature.
        memory_temperature_c: Option<Number> = "memory_temperature__C",
        /// The first fan's target speed.
        fan_speed_pct: Option<Number> = "fan_speed__pct",
        /// The performance state, from 0 (fastest) to 15.
        perf_state: Option<Number> = "perf_state",
        /// The board's power draw.
        power_draw_w: Option<Number> = "power_draw__W",
        /// The number of compute processes.
        process_num: Option<Number> = "process_num",
        /// Memory in use, in MiB. Not a RABBIT column.
        memory_used_mb: Option<u64> = "memory_used__MB",
        /// NVML's mask of reasons for the present clocks. Not a RABBIT column.
        throttle_reasons: Option<u64> = "throttle_reasons",
    }
}

/// A product name as TensorRT-LLM's baselines spell it.
pub(crate) fn device_subtype(product_name: &str) -> Option<String> {
    let name = product_name.replace("NVIDIA", "");
    let name = match name.trim() {
        "" => return None,
        "A100-PCIE-80GB" => "A100 80GB PCIe".to_owned(),
        name if name.to_lowercase().contains("jetson") => name.to_lowercase(),
        name => name.to_owned(),
    };
    Some(name.replace([' ', '-'], "_"))
}

#[cfg(test)]
mod tests {
    use super::device_subtype;

    #[test]
    fn subtypes_match_the_baselines() {
        assert_eq!(device_subtype("NVIDIA H100 PCIe").unwrap(), "H100_PCIe");
        assert_eq!(device_subtype("NVIDIA A100-PCIE-80GB").unwrap(), "A100_80GB_PCIe");
        assert_eq!(device_subtype("NVIDIA Jetson AGX Orin").unwrap(), "jetson_agx_orin");
        assert_eq!(device_subtype("NVIDIA"), None);
    }
}
