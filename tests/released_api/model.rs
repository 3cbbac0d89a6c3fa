//! Results, sessions and GPU readings.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::PathBuf;

use perfscribe::{
    Better, ClockLock, EnergyMethod, FieldError, Fields, GpuProperties, GpuSample, GpuUsage, Map,
    Metric, Number, Outcome, PerfResult, SessionProperties, State, Timestamp, Value,
};
use serde::{Deserialize, Serialize};

use crate::Auto;

const _: fn(Better) = |it| match it {
    Better::Lower | Better::Higher => {}
};
implements! { Better: Auto + Debug + Clone + Copy + PartialEq + Eq + Hash + Display }
const _: fn(Better) -> &'static str = Better::as_str;

const _: [ClockLock; 3] =
    [ClockLock::LockedClocks, ClockLock::ApplicationClocks, ClockLock::NotLocked];
implements! { ClockLock: Auto + Debug + Clone + Copy + PartialEq + Eq + Hash + Display }
const _: fn(ClockLock) -> &'static str = ClockLock::as_str;

const _: [EnergyMethod; 2] = [EnergyMethod::Counter, EnergyMethod::IntegratedPower];
implements! { EnergyMethod: Auto + Debug + Clone + Copy + PartialEq + Eq + Hash + Display }
const _: fn(EnergyMethod) -> &'static str = EnergyMethod::as_str;

fields! {
    GpuProperties => serial_number: Option<String>, pci_device_id: Option<u32>,
        architecture: Option<String>, chip: Option<String>, device_product_name: Option<String>,
        multiprocessor_count: Option<u32>, compute_capability: Option<String>,
        vbios_version: Option<String>, device_brand_name: Option<String>,
        mem_total_mb: Option<u64>, pci_bus_id: Option<String>, pci_sub_system_id: Option<u32>,
        power_limit_w: Option<f64>, uuid: Option<String>, interface: Option<String>,
        index: Option<u32>, multiprocessor_count_source: Option<String>,
        mig_instances: Vec<String>, extra: Map
}
implements! {
    GpuProperties: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de>
}
const _: &[&str] = GpuProperties::REQUIRED;
const _: fn(&GpuProperties) -> Map = GpuProperties::to_map;

fn gpu_properties_set(
    it: &mut GpuProperties,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    GpuProperties::set(it, key, value)
}

fields! {
    GpuSample => gpu_id: Option<u32>, timestamp: Option<Timestamp>, gpu_clock_mhz: Option<Number>,
        memory_clock_mhz: Option<Number>, graphics_clock_mhz: Option<Number>,
        gpu_utilization_pct: Option<Number>, memory_utilization_pct: Option<Number>,
        encoder_utilization_pct: Option<Number>, decoder_utilization_pct: Option<Number>,
        gpu_temperature_c: Option<Number>, memory_temperature_c: Option<Number>,
        fan_speed_pct: Option<Number>, perf_state: Option<Number>, power_draw_w: Option<Number>,
        process_num: Option<Number>, memory_used_mb: Option<u64>, throttle_reasons: Option<u64>,
        extra: Map
}
implements! {
    GpuSample: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de>
}

fn gpu_sample_set(
    it: &mut GpuSample,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    GpuSample::set(it, key, value)
}

fields! {
    GpuUsage => gpu_id: Option<u32>, uuid: Option<String>, sample_count: u64,
        sampled_seconds: Option<f64>, energy_j: Option<f64>, energy_method: Option<EnergyMethod>,
        mean_power_w: Option<f64>, peak_power_w: Option<f64>, peak_memory_mb: Option<u64>,
        mean_utilization_pct: Option<f64>, throttle_reasons: Vec<String>,
        power_capped_seconds: Option<f64>, thermally_limited_seconds: Option<f64>, too_short: bool,
        clock_lock: Option<ClockLock>, clock_target_mhz: Option<u32>, fault: Option<String>,
        extra: Map
}
implements! {
    GpuUsage: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de>
}

fn gpu_usage_set(
    it: &mut GpuUsage,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    GpuUsage::set(it, key, value)
}

fields! {
    Metric => name: String, value: Number, unit: Option<String>, better: Option<Better>,
        samples: Vec<Number>, threshold: Option<f64>, absolute_threshold: Option<Number>,
        extra: Map
}
implements! {
    Metric: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de>
}
const _: fn(Metric, Better) -> Metric = Metric::better;
const _: fn(Metric, f64) -> Metric = Metric::threshold;
const _: fn(&Metric) -> f64 = Metric::signed_threshold;

fn metric_set(
    it: &mut Metric,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    Metric::set(it, key, value)
}

fn metric_new(name: impl Into<String>, value: impl Into<Number>) -> Metric {
    Metric::new(name, value)
}

fn metric_from_samples(name: impl Into<String>, samples: impl IntoIterator<Item = f64>) -> Metric {
    Metric::from_samples(name, samples)
}

fn metric_unit(it: Metric, unit: impl Into<String>) -> Metric {
    Metric::unit(it, unit)
}

fn metric_absolute_threshold(it: Metric, threshold: impl Into<Number>) -> Metric {
    Metric::absolute_threshold(it, threshold)
}

const _: [Outcome; 13] = [
    Outcome::Passed,
    Outcome::Invalid,
    Outcome::Failed,
    Outcome::TimedOut,
    Outcome::Killed,
    Outcome::Interrupted,
    Outcome::NotStarted,
    Outcome::Panicked,
    Outcome::Dropped,
    Outcome::Crashed,
    Outcome::Skipped,
    Outcome::ExpectedFailure,
    Outcome::Running,
];
implements! { Outcome: Auto + Debug + Clone + Copy + PartialEq + Eq + Hash + Display }
const _: fn(Outcome) -> &'static str = Outcome::as_str;
const _: fn(Outcome) -> Option<State> = Outcome::state;

fields! {
    PerfResult => perf_case_name: String, network_name: Option<String>, framework: Option<String>,
        sm_clk: Option<Number>, mem_clk: Option<Number>, gpu_idx: Value, network_hash: Value,
        flags: Value, log_file: Option<PathBuf>, return_code: Option<i64>,
        engine_build_time: Option<Number>, engine_load_time: Option<Number>,
        engine_file_size: Option<Number>, throughput: Option<Number>, perf_time: Option<Number>,
        trt_peak_cpu_mem: Option<Number>, trt_peak_gpu_mem: Option<Number>,
        build_engine_allocated_cpu_mem: Option<Number>,
        build_engine_allocated_gpu_mem: Option<Number>,
        deserialize_engine_allocated_cpu_mem: Option<Number>,
        deserialize_engine_allocated_gpu_mem: Option<Number>,
        execution_context_allocated_cpu_mem: Option<Number>,
        execution_context_allocated_gpu_mem: Option<Number>, total_time: Option<Number>,
        start_time: Option<Timestamp>, end_time: Option<Timestamp>, state: Option<State>,
        command_str: Option<String>, hostname: Option<String>, rank: Option<u32>,
        device_subtype: Option<String>, outcome: Option<Outcome>, reason: Option<String>,
        metrics: Vec<Metric>, gpu_usage: Vec<GpuUsage>, attachments: Vec<String>, extra: Map
}
implements! {
    PerfResult: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de> + for<'a> From<&'a str> + From<String>
}

fn perf_result_set(
    it: &mut PerfResult,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    PerfResult::set(it, key, value)
}

fn perf_result_new(perf_case_name: impl Into<String>) -> PerfResult {
    PerfResult::new(perf_case_name)
}

fields! {
    SessionProperties => username: Option<String>, start_timestamp: Option<Timestamp>,
        hostname: Option<String>, ip: Option<String>, nvidia_driver_version: Value,
        nvidia_device_count: Option<u32>, os_properties: Option<Map>, cpu_properties: Option<Map>,
        gpu_properties: Option<Map>, trt_change_id: Value, trt_branch: Option<String>,
        commit_timestamp: Option<Timestamp>, cuda_version: Value, cublas_version: Value,
        cudnn_version: Value, end_timestamp: Option<Timestamp>, extra: Map
}
implements! {
    SessionProperties: Auto + Debug + Clone + Default + PartialEq + Fields + Serialize +
        for<'de> Deserialize<'de>
}

fn session_properties_set(
    it: &mut SessionProperties,
    key: &str,
    value: impl Into<Value>,
) -> std::result::Result<(), FieldError> {
    SessionProperties::set(it, key, value)
}

const _: fn(State) = |it| match it {
    State::Valid | State::Invalid | State::Failed => {}
};
implements! { State: Auto + Debug + Clone + Copy + PartialEq + Eq + Hash + Display }
const _: fn(State) -> &'static str = State::as_str;
