//! The versions of installed Python packages, from the names of their metadata folders.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::names_in;
use crate::support::is_match;

/// The packages that matter to speed, spelled as [`normalised`] leaves them.
const NAMES: &[&str] = &[
    "accelerate",
    "bitsandbytes",
    "cuda_python",
    "deepspeed",
    "jax",
    "jaxlib",
    "megatron_core",
    "mkl",
    "mpi4py",
    "numba",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "pytorch_triton",
    "scikit_learn",
    "scipy",
    "sgl_kernel",
    "sglang",
    "tensorflow",
    "tokenizers",
    "torch",
    "torchao",
    "torchvision",
    "transformers",
    "triton",
    "vllm",
    "xformers",
];
/// These come in several builds, such as `cupy_cuda12x` and `nvidia_nccl_cu12`.
const PREFIXES: &[&str] = &[
    "cupy",
    "flash_attn",
    "flashinfer",
    "nvidia_cublas",
    "nvidia_cuda_runtime",
    "nvidia_cudnn",
    "nvidia_cufft",
    "nvidia_cusolver",
    "nvidia_cusparse",
    "nvidia_cutlass",
    "nvidia_nccl",
    "nvidia_nvshmem",
    "onnxruntime",
    "tensorrt",
    "transformer_engine",
];

/// The default packages and those that match `patterns`. As in Python, the first folder wins.
pub(super) fn installed(folders: &[PathBuf], patterns: &[String]) -> BTreeMap<String, String> {
    let patterns: Vec<String> = patterns.iter().map(|pattern| normalised(pattern)).collect();
    let is_wanted = |name: &str| {
        NAMES.contains(&name)
            || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || patterns.iter().any(|pattern| is_match(pattern, name))
    };
    let mut versions = BTreeMap::new();
    for folder in folders {
        let mut packages: Vec<_> =
            names_in(folder).filter_map(|it| name_and_version(&it)).collect();
        packages.retain(|(name, _)| is_wanted(name));
        // A broken upgrade leaves two versions, and the order of a listing must not choose one.
        packages.sort();
        for (name, version) in packages {
            versions.entry(name).or_insert(version);
        }
    }
    versions
}

/// Reads `NAME-VERSION.dist-info` and `NAME-VERSION-py3.11.egg-info`.
fn name_and_version(entry: &str) -> Option<(String, String)> {
    let stem = entry.strip_suffix(".dist-info").or_else(|| entry.strip_suffix(".egg-info"))?;
    let mut parts = stem.split('-');
    Some((normalised(parts.next()?), parts.next()?.to_owned()))
}

fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
