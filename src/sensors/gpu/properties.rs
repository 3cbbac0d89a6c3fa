//! What does not change about a card.

use std::fs;

use nvml_wrapper::enums::device::{BusType, DeviceArchitecture};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::card;
use super::card::is_missing_function;
use super::mig::{self, Instance};
use crate::model::GpuProperties;

const PCI_ID_FILES: [&str; 3] =
    ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"];

#[derive(Debug, Clone, Default)]
pub(super) struct Description {
    pub(super) properties: GpuProperties,
    /// In the order of `properties.mig_instances`.
    pub(super) instances: Vec<Instance>,
    pub(super) mig_enabled: bool,
    /// The driver predates calls that perfscribe prefers.
    pub(super) old_driver: bool,
    /// NVML counts it, but this process may not open it, so CUDA does not count it.
    pub(super) refused: bool,
}

pub(super) fn describe(nvml: &Nvml, index: u32) -> Description {
    match card::open(nvml, index) {
        Ok(Some(device)) => describe_device(&device, index),
        Ok(None) => Description { refused: true, ..Description::default() },
        Err(card::Lost) => Description::default(),
    }
}

fn describe_device(device: &Device, index: u32) -> Description {
    let pci = device.pci_info().ok();
    let capability = device.cuda_compute_capability().ok().map(|found| (found.major, found.minor));
    let mig_enabled = device.mig_mode().is_ok_and(|mode| mode.current == 1);
    let instances = if mig_enabled { mig::instances(device) } else { Vec::new() };
    let multiprocessors = multiprocessors(device, capability);
    let power_limit = device.enforced_power_limit().or_else(|_| device.power_management_limit());
    let properties = GpuProperties {
        serial_number: device.serial().ok(),
        pci_device_id: pci.as_ref().map(|pci| pci.pci_device_id),
        architecture: architecture(device),
        chip: pci.as_ref().and_then(|pci| chip(pci.pci_device_id)),
        device_product_name: device.name().ok(),
        multiprocessor_count: multiprocessors,
        multiprocessor_count_source: multiprocessors
            .map(|_| "derived from the number of cores".into()),
        compute_capability: capability.map(|(major, minor)| format!("{major}.{minor}")),
        vbios_version: device.vbios_version().ok(),
        device_brand_name: device.brand().ok().map(|brand| format!("{brand:?}")),
        mem_total_mb: card::memory(device).map(|memory| memory.total_mb),
        pci_sub_system_id: pci.as_ref().and_then(|pci| pci.pci_sub_system_id),
        pci_bus_id: pci.map(|pci| pci.bus_id),
        power_limit_w: power_limit.ok().map(card::watts),
        uuid: device.uuid().ok(),
        interface: interface(device),
        index: Some(index),
        mig_instances: instances.iter().map(|instance| instance.uuid.clone()).collect(),
        ..Default::default()
    };
    let old_driver = device.memory_info().is_err_and(|error| is_missing_function(&error));
    Description { properties, instances, mig_enabled, old_driver, refused: false }
}

fn architecture(device: &Device) -> Option<String> {
    match device.architecture() {
        Ok(DeviceArchitecture::Unknown) => None,
        Ok(known) => Some(known.to_string()),
        Err(NvmlError::UnexpectedVariant(13)) => Some("Rubin".to_owned()),
        // From 23 on, the number may as well be an error code.
        Err(NvmlError::UnexpectedVariant(number @ ..23)) => Some(number.to_string()),
        Err(_) => None,
    }
}

/// NVML counts only cores for a whole card. Asking CUDA instead would start a context on it.
fn multiprocessors(device: &Device, capability: Option<(i32, i32)>) -> Option<u32> {
    let cores_per_sm = match capability? {
        (6 | 8, 0) | (7, _) => 64,
        (6, 1 | 2) | (8, 6 | 7 | 9) | (9 | 11, 0) | (10, 0 | 1 | 3) | (12, _) => 128,
        _ => return None,
    };
    let cores = device.num_cores().ok()?;
    (cores > 0 && cores % cores_per_sm == 0).then_some(cores / cores_per_sm)
}

fn interface(device: &Device) -> Option<String> {
    if device.bus_type().is_ok_and(|bus| bus != BusType::Pcie) {
        return None;
    }
    let (generation, width) =
        (device.max_pcie_link_gen().ok()?, device.max_pcie_link_width().ok()?);
    Some(format!("PCIe Gen{generation} x{width}"))
}

fn chip(pci_device_id: u32) -> Option<String> {
    chip_in(&PCI_ID_FILES.iter().find_map(|path| fs::read(path).ok())?, pci_device_id)
}

fn chip_in(pci_ids: &[u8], pci_device_id: u32) -> Option<String> {
    let vendor = format!("\n{:04x}  ", pci_device_id & 0xffff);
    let device = format!("\t{:04x}  ", pci_device_id >> 16);
    let from_vendor = &pci_ids[memchr::memmem::find(pci_ids, vendor.as_bytes())? + 1..];
    let entry = (from_vendor.split(|byte| *byte == b'\n').skip(1))
        .take_while(|line| matches!(line.first(), Some(b'\t' | b'#')))
        .find_map(|line| line.strip_prefix(device.as_bytes()))?;
    let word = std::str::from_utf8(entry).ok()?.split([' ', '[']).next()?;
    // Some entries name only the product.
    word.contains(|letter: char| letter.is_ascii_digit()).then(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::chip_in;

    #[test]
    fn the_chip_is_the_first_word_under_its_own_vendor() {
        let ids = b"#\n10dd  Other\n\t2684  XX1\n10de  NVIDIA\n\t2330  GH100[H100]\n# note\n\
                    \t2684  AD102 [RTX]\n\t2700  Graphics Device\n10df  Next\n\t2901  YY2\n";
        assert_eq!(chip_in(ids, 0x2330_10de).unwrap(), "GH100");
        assert_eq!(chip_in(ids, 0x2684_10de).unwrap(), "AD102");
        assert_eq!((chip_in(ids, 0x2700_10de), chip_in(ids, 0x2901_10de)), (None, None));
    }
}
