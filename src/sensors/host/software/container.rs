//! The container that the process runs in, where its runtime or its image says so.

use std::path::Path;

use super::{Variables, setting, start_of};

pub(super) fn describe(variables: &Variables, root: &Path) -> Vec<(String, String)> {
    let facts =
        [("container_image", image(variables, root)), ("container_build", nvidia_build(variables))];
    facts.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect()
}

/// A CI job may start another container, so the job's own image comes last.
fn image(variables: &Variables, root: &Path) -> Option<String> {
    let of_apptainer = || {
        let names = ["APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"];
        let path = names.iter().find_map(|name| variables.get(*name))?;
        // The folder may be a job's own.
        Some(Path::new(path).file_name()?.to_str()?.to_owned())
    };
    let of_podman = || {
        let text = start_of(&root.join("run/.containerenv"))?;
        setting(&text, "image").map(str::to_owned)
    };
    of_apptainer().or_else(of_podman).or_else(|| variables.get("CI_JOB_IMAGE").cloned())
}

/// NVIDIA's images state their build, which changes even where the tag stays.
fn nvidia_build(variables: &Variables) -> Option<String> {
    let build = variables.get("NVIDIA_BUILD_ID")?;
    match variables.get("NVIDIA_PRODUCT_NAME") {
        Some(product) => Some(format!("NVIDIA {product} {build}")),
        None => Some(format!("NVIDIA {build}")),
    }
}
