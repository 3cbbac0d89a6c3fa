//! Whether a machine without NVIDIA's library should have it.

use std::fs;
use std::path::Path;

const NVIDIA: &str = "0x10de";
/// Display controllers, which GPUs without an output are too.
const GPU_CLASS: &str = "0x03";

/// A container shows the host's PCI devices also when no GPU was passed in.
pub(crate) fn expects_a_gpu() -> bool {
    let names_one = std::env::var("CUDA_VISIBLE_DEVICES")
        .is_ok_and(|devices| !["", "-1"].contains(&devices.trim()));
    names_one || has_card(Path::new("/sys/bus/pci/devices"))
}

fn has_card(devices: &Path) -> bool {
    fs::read_dir(devices).into_iter().flatten().flatten().any(|device| {
        let begins = |file: &str, start: &str| {
            fs::read_to_string(device.path().join(file)).is_ok_and(|text| text.starts_with(start))
        };
        begins("vendor", NVIDIA) && begins("class", GPU_CLASS)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gpu_of_nvidia_counts() {
        let devices = tempfile::tempdir().unwrap();
        let add = |name: &str, vendor: &str, class: &str| {
            let folder = devices.path().join(name);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("vendor"), vendor).unwrap();
            fs::write(folder.join("class"), class).unwrap();
        };
        add("display", "0x1a03\n", "0x030000\n");
        add("bridge", "0x10de\n", "0x060400\n");
        assert!(!has_card(devices.path()));
        add("card", "0x10de\n", "0x030200\n");
        assert!(has_card(devices.path()));
    }
}
