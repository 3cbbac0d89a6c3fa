//! The machine and the software that a run used.

use super::{FieldError, HostProperties, Incomplete, Map, Timestamp, Value};

record! {
    /// The properties of one session. Whatever is unknown stays unset.
    pub struct SessionProperties requires [] {
        /// Who ran the session.
        username: Option<String> = "username",
        /// When the session began.
        start_timestamp: Option<Timestamp> = "start_timestamp",
        /// The machine's name.
        hostname: Option<String> = "hostname",
        /// The machine's address.
        ip: Option<String> = "ip",
        /// The NVIDIA driver's version.
        nvidia_driver_version: Value = "nvidia_driver_version",
        /// How many GPUs the driver knows.
        nvidia_device_count: Option<u32> = "nvidia_device_count",
        /// `os_name`, `platform` and `platform_version`.
        os_properties: Option<Map> = "os_properties",
        /// `cpu_count` and `cpu_freq`.
        cpu_properties: Option<Map> = "cpu_properties",
        /// The first GPU's properties.
        gpu_properties: Option<Map> = "gpu_properties",
        /// The commit under test.
        trt_change_id: Value = "trt_change_id",
        /// The branch under test.
        trt_branch: Option<String> = "trt_branch",
        /// When the commit was made.
        commit_timestamp: Option<Timestamp> = "commit_timestamp",
        /// The CUDA version.
        cuda_version: Value = "cuda_version",
        /// The cuBLAS version.
        cublas_version: Value = "cublas_version",
        /// The cuDNN version.
        cudnn_version: Value = "cudnn_version",
        /// When the session ended.
        end_timestamp: Option<Timestamp> = "end_timestamp",
        /// The limits and the choice of metrics of a paired run, with the keys of a config.
        ab_config: Option<Map> = "ab_config",
        /// The CPU, its settings, and the state of the checkout.
        host_properties: Option<Box<HostProperties>> = "host_properties",
        /// The setup that the user keeps apart from others on the same machine, such as `gcc`.
        environment: Option<String> = "environment",
        /// The runs that measure one commit together, such as one night or one CI pipeline.
        batch: Option<String> = "batch",
        /// The job of that batch.
        shard: Option<String> = "shard",
        /// The commit's place on its branch, as `git rev-list --count --first-parent` gives it.
        commit_depth: Option<u32> = "commit_depth",
        /// Versions and settings that may explain a change, such as torch's version.
        software: Map = "software",
        /// Why it may lack some of its results.
        incomplete: Option<Incomplete> = "incomplete",
    }
}

#[cfg(feature = "read")]
impl SessionProperties {
    /// The checkout's commit, or else the one that the CI service names.
    pub(crate) fn commit(&self) -> Option<String> {
        self.trt_change_id.to_label().or_else(|| self.host_properties.as_ref()?.ci_commit.clone())
    }

    /// The checkout's branch, or for a detached one the branch that the CI service names.
    pub(crate) fn branch(&self) -> Option<&str> {
        self.trt_branch.as_deref().or_else(|| self.host_properties.as_ref()?.ci_branch.as_deref())
    }

    pub(crate) fn cpu_model(&self) -> Option<&str> {
        self.host_properties.as_ref()?.cpu_model.as_deref()
    }
}

impl SessionProperties {
    /// Sets a field as [`set`](Self::set) does, or with `software.NAME` one entry of the software.
    pub(crate) fn assign(&mut self, key: &str, value: Value) -> Result<(), FieldError> {
        match key.strip_prefix("software.") {
            Some("") => Err(FieldError::new("give it a name, as in software.gcc").within(key)),
            Some(name) => {
                self.software.insert(name.to_owned(), value);
                Ok(())
            }
            None => self.set(key, value),
        }
    }

    /// Makes the software texts in the order of their names, so that equal software is spelled
    /// equally. An entry that is null or empty is dropped.
    pub(crate) fn tidy_software(&mut self) {
        self.software.retain(|_, value| !value.is_null() && value.as_str() != Some(""));
        for value in self.software.values_mut() {
            let as_json = || serde_json::to_string(value).unwrap_or_default();
            *value = value.to_label().unwrap_or_else(as_json).into();
        }
        self.software.sort_keys();
    }

    /// The first GPU's model as baselines name it.
    pub(crate) fn device_subtype(&self) -> Option<String> {
        let text = |key| self.gpu_properties.as_ref()?.get(key)?.as_str();
        let derived = || super::gpu::device_subtype(text("device_product_name")?);
        text("device_subtype").map(str::to_owned).or_else(derived)
    }
}
