//! The versions of the machine's CUDA libraries, from their headers. Loading them would be slow
//! and would put them into the measured process.

use std::path::PathBuf;
use std::{env, fs};

pub(super) fn cublas_version() -> Option<String> {
    version("cublas_api.h", ["CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH"])
}

pub(super) fn cudnn_version() -> Option<String> {
    version("cudnn_version.h", ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"])
}

fn version(header: &str, macros: [&str; 3]) -> Option<String> {
    let chosen = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let roots = chosen.chain(["/usr/local/cuda", "/usr"].map(PathBuf::from));
    let multiarch = PathBuf::from(format!("/usr/include/{}-linux-gnu", env::consts::ARCH));
    let mut folders = roots.map(|root| root.join("include")).chain([multiarch]);
    let text = folders.find_map(|folder| fs::read_to_string(folder.join(header)).ok())?;
    let number = |name: &str| {
        text.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#define", defined, value, ..] if defined == name => value.parse::<u32>().ok(),
            _ => None,
        })
    };
    let [major, minor, patch] = macros.map(number);
    Some(format!("{}.{}.{}", major?, minor?, patch?))
}
