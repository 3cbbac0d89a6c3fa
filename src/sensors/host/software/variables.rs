//! The environment variables that tune how fast a program runs.

use super::Variables;
use crate::support::is_match;

const PREFIXES: &[&str] = &[
    "CUBLAS_",
    "CUDA_",
    "CUDNN_",
    "FLASHINFER_",
    "GOMP_",
    "JAX_",
    "KMP_",
    "MALLOC_",
    "MKL_",
    "NCCL_",
    "NVTE_",
    "OMP_",
    "OPENBLAS_",
    "PYTORCH_",
    "SGLANG_",
    "TLLM_",
    "TORCH_",
    "TORCHINDUCTOR_",
    "TRITON_",
    "TRTLLM_",
    "VLLM_",
    "XLA_",
];
const NAMES: &[&str] = &[
    "GLIBC_TUNABLES",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NVIDIA_TF32_OVERRIDE",
    "PYTHON_GIL",
    "PYTHON_JIT",
    "RAYON_NUM_THREADS",
];
/// A name with one of these words says where a job runs, and would seem to change with every run.
const WORDS_OF_A_JOB: &[&str] = &[
    "ADDR",
    "ADDRESS",
    "DIR",
    "DIRECTORY",
    "ENDPOINT",
    "FILE",
    "HOME",
    "HOST",
    "HOSTID",
    "HOSTNAME",
    "ID",
    "IDS",
    "IP",
    "PATH",
    "PID",
    "PORT",
    "RANK",
    "ROOT",
    "URI",
    "URL",
    "UUID",
    "VISIBLE",
];
/// Masking would hide these values, but they say nothing of speed and are better not read at all.
const WORDS_OF_A_SECRET: &[&str] = &["AUTH", "CREDENTIALS", "KEY", "PASSWORD", "SECRET", "TOKEN"];

/// The default ones, and all that match one of the user's `patterns`.
pub(super) fn settings(variables: &Variables, patterns: &[String]) -> Vec<(String, String)> {
    let is_named = |name: &str| patterns.iter().any(|pattern| is_match(pattern, name));
    variables
        .iter()
        .filter(|(name, value)| is_tuning(name, value) || is_named(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

fn is_tuning(name: &str, value: &str) -> bool {
    let is_known = NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let is_left_out = |word| WORDS_OF_A_JOB.contains(&word) || WORDS_OF_A_SECRET.contains(&word);
    is_known && !name.split('_').any(is_left_out) && !value.starts_with('/')
}
