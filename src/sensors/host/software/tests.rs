//! Software, from files laid out as Python's installers and container runtimes leave them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;

use super::{MoreSoftware, Python, Workload, collect};

/// A machine with Debian's Python, a virtual environment of it, and a conda environment.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.write("usr/bin/python3.11", "");
        machine.link("usr/bin/python3", "usr/bin/python3.11");
        machine.write("usr/include/python3.11/patchlevel.h", "#define PY_VERSION  \"3.11.9\"\n");
        machine.write("usr/lib/python3/dist-packages/numpy-1.24.2.egg-info", "");
        machine.write("usr/lib/python3/dist-packages/scipy-1.10.1-py3.11.egg-info", "");
        machine.write("usr/local/lib/python3.11/dist-packages/numpy-2.1.0.dist-info/RECORD", "");

        machine.write("venv/pyvenv.cfg", "home = ROOT/usr/bin\nversion = 3.11.2\n");
        machine.write("venv/bin/long", "#!/bin/sh\n");
        machine.link("venv/bin/python", "usr/bin/python3");
        for package in ["torch-2.12.0+cu128", "nvidia_nccl_cu12-2.27.3", "My_Lib-1.0", "six-1.17"] {
            machine.write(&format!("venv/lib/python3.11/site-packages/{package}.dist-info/a"), "");
        }

        machine.write("conda/bin/python", "");
        machine.write("conda/lib/python3.13/site-packages/jax-0.6.0.dist-info/RECORD", "");
        machine
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn with_root(&self, text: &str) -> String {
        text.replace("ROOT", self.0.path().to_str().unwrap())
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, self.with_root(text)).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        symlink(self.path(target), self.path(path)).unwrap();
    }

    /// The software of a command, as `NAME=VALUE` with spaces between, as `variables` are.
    fn software(&self, command: &[&str], variables: &str) -> String {
        let command = command.iter().map(Into::into).collect();
        self.software_of(Workload { command, ..Workload::default() }, variables)
    }

    fn software_of(&self, workload: Workload, variables: &str) -> String {
        let variables = self.with_root(variables);
        let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        let variables = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let workload = Workload { directory: Some(self.path("")), ..workload };
        let found = collect(&workload, &variables, self.0.path());
        let pairs = found.iter().map(|(name, text)| format!("{name}={}", text.as_str().unwrap()));
        pairs.collect::<Vec<_>>().join(" ")
    }
}

const PATH: &str = "PATH=ROOT/tools:ROOT/usr/bin";
const OF_SYSTEM: &str = "numpy=2.1.0 python=3.11.9 scipy=1.10.1";
const OF_VENV: &str = "nvidia_nccl_cu12=2.27.3 python=3.11.9 torch=2.12.0+cu128";
const OF_CONDA: &str = "jax=0.6.0 python=3.13";

#[test]
fn the_commands_own_interpreter_comes_before_the_active_environment() {
    let machine = Machine::new();
    machine.write("tools/bench", "#!ROOT/venv/bin/python -u\n");
    machine.write("tools/mpirun", "");
    let variables = format!("{PATH} CONDA_PREFIX=ROOT/conda");
    let commands: [&[&str]; 5] = [
        &["venv/bin/python", "bench.py"],
        &["bench"],
        &["venv/bin/long"],
        &["mpirun", "-n", "2", "bench"],
        &["sh", "-c", "cd . && venv/bin/python bench.py"],
    ];
    for command in commands {
        assert_eq!(machine.software(command, &variables), OF_VENV, "{command:?}");
    }
    machine.write("script.py", "#!/usr/bin/env python3\n");
    assert_eq!(machine.software(&["./script.py"], &variables), OF_SYSTEM);
}

#[test]
fn another_program_gets_the_active_environment_or_else_the_path() {
    let machine = Machine::new();
    let software = |variables: &str| machine.software(&["./a.out"], &format!("{PATH} {variables}"));
    assert_eq!(software("VIRTUAL_ENV=ROOT/venv CONDA_PREFIX=ROOT/conda"), OF_VENV);
    assert_eq!(software("VIRTUAL_ENV=ROOT/deleted CONDA_PREFIX=ROOT/conda"), OF_CONDA);
    assert_eq!(software(""), OF_SYSTEM);
    assert_eq!(machine.software(&["./a.out"], "PATH=ROOT/tools"), "");
}

#[test]
fn uv_runs_the_projects_environment() {
    let machine = Machine::new();
    machine.write("tools/uv", "");
    machine.link(".venv", "venv");
    assert_eq!(machine.software(&["uv", "run", "python3"], PATH), OF_VENV);
}

#[test]
fn a_shim_is_not_taken_for_another_interpreter() {
    let machine = Machine::new();
    machine.write("pyenv/shims/python3", "#!/bin/sh\n");
    assert_eq!(machine.software(&["python3"], "PATH=ROOT/pyenv/shims:ROOT/usr/bin"), "");
}

#[test]
fn packages_are_found_in_the_order_that_python_imports_them() {
    let machine = Machine::new();
    let config = "home = ROOT/usr/bin\ninclude-system-site-packages = true\n";
    machine.write("venv/pyvenv.cfg", config);
    machine.write("venv/lib/python3.11/site-packages/a.pth", "import os\nROOT/added\n");
    machine.write("added/scipy-1.15.0.dist-info/RECORD", "");
    machine.write("first/torch-2.13.0.dist-info/RECORD", "");
    assert_eq!(
        machine.software(&["venv/bin/python"], "PYTHONPATH=first"),
        "numpy=2.1.0 nvidia_nccl_cu12=2.27.3 python=3.11.9 scipy=1.15.0 torch=2.13.0"
    );
}

#[test]
fn without_headers_the_environment_tells_its_version() {
    let machine = Machine::new();
    fs::remove_dir_all(machine.path("usr/include")).unwrap();
    assert!(machine.software(&["venv/bin/python"], "").contains("python=3.11.2 "));
}

#[test]
fn a_client_states_its_own_python() {
    let machine = Machine::new();
    let path = vec![machine.path("conda/lib/python3.13/site-packages")];
    let python = Some(Python { version: "3.13.1".to_owned(), path });
    let software = machine.software_of(Workload { python, ..Workload::default() }, PATH);
    assert_eq!(software, "jax=0.6.0 python=3.13.1");
}

#[test]
fn variables_that_differ_from_job_to_job_are_left_out() {
    let variables = "OMP_NUM_THREADS=8 NCCL_IB_GID_INDEX=3 CUDA_VISIBLE_DEVICES=1 VLLM_PORT=8123 \
        NCCL_COMM_ID=a:1 VLLM_HOST_IP=a VLLM_DP_RANK=1 TRITON_CACHE_DIR=c TORCH_TRACE=/tmp/x1 \
        VLLM_API_KEY=abc EDITOR=vi";
    assert_eq!(Machine::new().software(&[], variables), "NCCL_IB_GID_INDEX=3 OMP_NUM_THREADS=8");
}

#[test]
fn settings_name_more_packages_and_variables() {
    let more_software = MoreSoftware {
        packages: vec!["my-lib".to_owned()],
        variables: vec!["MY_*".to_owned(), "CUDA_HOME".to_owned()],
    };
    let workload = Workload { more_software, ..Workload::default() };
    let variables = "VIRTUAL_ENV=ROOT/venv MY_MODE=fast CUDA_HOME=/cuda OTHER=1";
    assert_eq!(
        Machine::new().software_of(workload, variables),
        format!("CUDA_HOME=/cuda MY_MODE=fast my_lib=1.0 {OF_VENV}")
    );
}

#[test]
fn the_innermost_container_is_named() {
    let machine = Machine::new();
    let job = "CI_JOB_IMAGE=debian:13";
    assert_eq!(machine.software(&[], job), "container_image=debian:13");
    machine.write("run/.containerenv", "name=\"a\"\nimage=\"nvcr.io/pytorch:26.01\"\nimageid=1\n");
    assert_eq!(
        machine.software(&[], &format!("{job} NVIDIA_PRODUCT_NAME=PyTorch NVIDIA_BUILD_ID=42")),
        "container_build=NVIDIA PyTorch 42 container_image=nvcr.io/pytorch:26.01"
    );
    let apptainer = "APPTAINER_CONTAINER=/scratch/job7/torch.sif";
    assert_eq!(machine.software(&[], apptainer), "container_image=torch.sif");
}
