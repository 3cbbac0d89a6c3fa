//! The readings of one card. A call that fails leaves its own reading empty, and no other.

use chrono::{FixedOffset, Utc};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::{Bits, NvmlError};
use nvml_wrapper::struct_wrappers::device::FieldValueSample;
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id;
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::nvmlFieldValue_t;

use crate::model::{GpuSample, Number};

const UNKNOWN_PERFORMANCE_STATE: u32 = 32;
const MIB: u64 = 1 << 20;
/// On driver 570, the ids of the two thermal counters stand for power smoothing.
const FIRST_DRIVER_WITH_THERMAL_FIELDS: u32 = 580;

/// Totals that the driver keeps, read at a test's start and end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counters {
    pub(super) energy_millijoules: Option<u64>,
    pub(super) power_capped_nanos: Option<u64>,
    pub(super) software_thermal_nanos: Option<u64>,
    pub(super) hardware_thermal_nanos: Option<u64>,
}

pub(super) struct Memory {
    pub(super) total_mb: u64,
    pub(super) used_mb: u64,
}

/// What is in use on a card, or on one of its MIG instances.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Occupancy {
    pub(super) memory_mb: Option<u64>,
    pub(super) processes: Option<u32>,
}

/// The card no longer answers on the bus.
pub(super) struct Lost;

pub(super) fn open(nvml: &Nvml, index: u32) -> Result<Option<Device<'_>>, Lost> {
    match nvml.device_by_index(index) {
        Err(NvmlError::GpuLost | NvmlError::Unknown) => Err(Lost),
        other => Ok(other.ok()),
    }
}

pub(super) fn is_missing_function(error: &NvmlError) -> bool {
    matches!(error, NvmlError::FunctionNotFound | NvmlError::FailedToLoadSymbol(_))
}

/// All but the [`occupancy`]. Also returns the instant power in watts.
pub(super) fn sample(
    device: &Device,
    index: u32,
    time_zone: FixedOffset,
) -> Result<(GpuSample, Option<f64>), Lost> {
    let sm_clock = device.clock_info(Clock::SM);
    if matches!(sm_clock, Err(NvmlError::GpuLost)) {
        return Err(Lost);
    }
    // A clock that is not exposed may read as 0.
    let clock = |reading: Result<u32, _>| reading.ok().filter(|mhz| *mhz > 0).map(Number::from);
    let number = |reading: Result<u32, NvmlError>| reading.ok().map(Number::from);
    let utilization = device.utilization_rates().ok();
    let [memory_temperature, instant_milliwatts] = unchanging_fields(
        device,
        [field_id::NVML_FI_DEV_MEMORY_TEMP, field_id::NVML_FI_DEV_POWER_INSTANT],
    );
    let state = device.performance_state().ok().map(|state| state.as_c());
    let sample = GpuSample {
        gpu_id: Some(index),
        gpu_clock_mhz: clock(sm_clock),
        memory_clock_mhz: clock(device.clock_info(Clock::Memory)),
        graphics_clock_mhz: clock(device.clock_info(Clock::Graphics)),
        gpu_utilization_pct: utilization.as_ref().map(|rates| rates.gpu.into()),
        memory_utilization_pct: utilization.as_ref().map(|rates| rates.memory.into()),
        encoder_utilization_pct: number(device.encoder_utilization().map(|rate| rate.utilization)),
        decoder_utilization_pct: number(device.decoder_utilization().map(|rate| rate.utilization)),
        gpu_temperature_c: number(device.temperature(TemperatureSensor::Gpu)),
        memory_temperature_c: memory_temperature.filter(|degrees| *degrees > 0).map(Number::from),
        fan_speed_pct: number(device.fan_speed(0)),
        perf_state: state.filter(|state| *state != UNKNOWN_PERFORMANCE_STATE).map(Number::from),
        power_draw_w: device.power_usage().ok().map(|milliwatts| watts(milliwatts).into()),
        throttle_reasons: throttle_reasons(device),
        timestamp: Some(Utc::now().with_timezone(&time_zone).into()),
        ..Default::default()
    };
    Ok((sample, instant_milliwatts.filter(|power| *power > 0).map(|power| power as f64 / 1e3)))
}

pub(super) fn occupancy(device: &Device) -> Occupancy {
    let memory_mb = memory(device).map(|memory| memory.used_mb);
    Occupancy { memory_mb, processes: process_count(device) }
}

pub(super) fn counters(device: &Device, driver_version: Option<&str>) -> Counters {
    let [power_capped_nanos, thermal_policy, software_thermal, hardware_thermal] = fields(
        device,
        [
            field_id::NVML_FI_DEV_PERF_POLICY_POWER,
            field_id::NVML_FI_DEV_PERF_POLICY_THERMAL,
            field_id::NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN,
            field_id::NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN,
        ],
    );
    let major = driver_version.and_then(|version| version.split('.').next()?.parse().ok());
    let are_thermal = major >= Some(FIRST_DRIVER_WITH_THERMAL_FIELDS);
    Counters {
        energy_millijoules: device.total_energy_consumption().ok(),
        power_capped_nanos,
        software_thermal_nanos: software_thermal.filter(|_| are_thermal).or(thermal_policy),
        hardware_thermal_nanos: hardware_thermal.filter(|_| are_thermal),
    }
}

pub(super) fn watts(milliwatts: u32) -> f64 {
    f64::from(milliwatts) / 1000.0
}

fn fields<const N: usize>(device: &Device, ids: [u32; N]) -> [Option<u64>; N] {
    let mut samples = device.field_values_for(&ids.map(FieldId)).unwrap_or_default().into_iter();
    ids.map(|_| field_value(samples.next()?))
}

/// Unlike [`fields`] it allocates nothing, but it takes only ids that are the same on every driver.
fn unchanging_fields<const N: usize>(device: &Device, ids: [u32; N]) -> [Option<u64>; N] {
    let Ok(call) = &device.nvml().lib().nvmlDeviceGetFieldValues else { return [None; N] };
    // SAFETY: the struct holds only numbers, for which zero is valid.
    let mut values =
        ids.map(|id| nvmlFieldValue_t { fieldId: id, ..unsafe { std::mem::zeroed() } });
    // SAFETY: the handle is live, and the call fills the `N` values that it is given.
    let status = unsafe { call(device.handle(), N as i32, values.as_mut_ptr()) };
    if status == 0 { values.map(|value| field_value(value.try_into())) } else { [None; N] }
}

/// A call succeeds even when a field fails, so each field's own status counts.
fn field_value(sample: Result<FieldValueSample, NvmlError>) -> Option<u64> {
    match sample.ok()?.value.ok()? {
        SampleValue::U32(value) => Some(value.into()),
        SampleValue::U64(value) => Some(value),
        SampleValue::I64(value) => value.try_into().ok(),
        SampleValue::F64(value) => (value >= 0.0).then_some(value.round() as u64),
    }
}

/// Makes a call that an old driver lacks. nvml-wrapper would allocate to say that it is missing.
fn if_exported<T, F, E>(
    symbol: &Result<F, E>,
    call: impl FnOnce() -> Result<T, NvmlError>,
) -> Result<T, NvmlError> {
    if symbol.is_ok() { call() } else { Err(NvmlError::FunctionNotFound) }
}

pub(super) fn process_count(device: &Device) -> Option<u32> {
    let symbol = &device.nvml().lib().nvmlDeviceGetComputeRunningProcesses_v3;
    match if_exported(symbol, || device.running_compute_processes_count()) {
        Err(error) if is_missing_function(&error) => {
            device.running_compute_processes_count_v2().ok()
        }
        other => other.ok(),
    }
}

pub(super) fn throttle_reasons(device: &Device) -> Option<u64> {
    match device.current_throttle_reasons_strict() {
        Ok(reasons) => Some(reasons.bits()),
        // Reasons newer than nvml-wrapper come only this way.
        Err(NvmlError::IncorrectBits(Bits::U64(bits))) => Some(bits),
        Err(_) => None,
    }
}

pub(super) fn memory(device: &Device) -> Option<Memory> {
    let symbol = &device.nvml().lib().nvmlDeviceGetMemoryInfo_v2;
    let (total, used) = match if_exported(symbol, || device.memory_info()) {
        Ok(info) => (info.total, info.used),
        Err(error) if is_missing_function(&error) => {
            let first_version = device.nvml().lib().nvmlDeviceGetMemoryInfo.as_ref().ok()?;
            // SAFETY: the handle is live, and the struct is three integers that the call fills.
            unsafe {
                let mut info = std::mem::zeroed();
                (first_version(device.handle(), &mut info) == 0)
                    .then_some((info.total, info.used))?
            }
        }
        Err(_) => return None,
    };
    // Cards that share the host's memory may report success with zeros.
    (total > 0).then_some(Memory { total_mb: total / MIB, used_mb: used / MIB })
}
