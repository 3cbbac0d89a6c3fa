use std::collections::HashMap;
use std::env;
use std::path::Path;
use std::process::Command;

use perfscribe::{Gpus, PerfResult, RunDirectory, Session};

pub fn session(dir: &Path) -> Session {
    Session::builder(dir).gpus(Gpus::None).busy_limit(100.0).open().unwrap()
}

pub fn results(dir: &Path) -> Vec<PerfResult> {
    let runs = RunDirectory::open(dir).unwrap().load().unwrap().runs;
    runs.into_iter().flat_map(|run| run.results).map(|test| test.result).collect()
}

pub fn column(dir: &Path, file: &str, name: &str) -> Vec<String> {
    let rows = csv::Reader::from_path(dir.join(file)).unwrap().into_deserialize();
    rows.map(|row: csv::Result<HashMap<String, String>>| row.unwrap()[name].clone()).collect()
}

pub fn yaml(dir: &Path, file: &str) -> serde_yaml::Value {
    serde_yaml::from_slice(&std::fs::read(dir.join(file)).unwrap()).unwrap()
}

/// A command that runs the current test again, in a process where `variable` names `dir`.
pub fn this_test_again(variable: &str, dir: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(variable, dir);
    command
}

/// Runs `test` in a process of its own, since the loader finds the simulated driver only at start.
pub fn with_simulator(settings: &[(&str, &str)], test: impl FnOnce(&Path)) {
    if let Some(dir) = env::var_os("SIMULATED_IN") {
        return test(dir.as_ref());
    }
    let dir = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/nvml-sim/nvml_sim.c");
    let library = dir.path().join("libnvidia-ml.so.1");
    let built = Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(library).status();
    assert!(built.unwrap().success());
    let mut again = this_test_again("SIMULATED_IN", dir.path());
    again.env("LD_LIBRARY_PATH", dir.path()).env_remove("CUDA_VISIBLE_DEVICES");
    again.env("NVML_SIM_ENERGY_STEP_MS", "100").env("NVML_SIM_IDLE_MW", "70000");
    again.env("NVML_SIM_REASONS", "1024").env("PERFSCRIBE_BUSY_LIMIT", "100");
    let output = again.envs(settings.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
