//! Load, temperatures, power, clocks and the fan.

use super::check_version;
use crate::amdgpu::{Clock, Power, Probe, Temperature};
use crate::error::{Error, Result};
use crate::session::Device;
use nvml_sys::*;
use std::ffi::{c_int, c_uint, c_ulonglong};
use zluda_common::{Out, entry};

/// One status covers both figures. Integrated GPUs have no counter for memory traffic, and
/// refusing the call for that would hide their load, so there the second figure is 0.
#[entry(nvmlDeviceGetUtilizationRates)]
fn utilization(device: Device, out: Out<nvmlUtilization_t>) -> Result {
    let gpu = device.reading(device.busy_percent())?;
    out.write(nvmlUtilization_t { gpu, memory: device.memory_busy_percent().unwrap_or(0) })
}

fn current_celsius(device: &Device, sensor: nvmlTemperatureSensors_t) -> Result<f64> {
    let probe = match sensor {
        NVML_TEMPERATURE_GPU => Probe::Edge,
        NVML_TEMPERATURE_GPU_MAX => Probe::Junction,
        _ => return Err(Error::InvalidArgument),
    };
    Ok(device.reading(device.celsius(probe, Temperature::Current))?.round())
}

#[entry(nvmlDeviceGetTemperature)]
fn temperature(device: Device, sensor: nvmlTemperatureSensors_t, out: Out<c_uint>) -> Result {
    out.write(current_celsius(&device, sensor)? as c_uint)
}

#[entry(nvmlDeviceGetTemperatureV)]
fn versioned_temperature(device: Device, query: &mut nvmlTemperature_v1_t) -> Result {
    check_version::<nvmlTemperature_v1_t>(query.version, 1)?;
    query.temperature = current_celsius(&device, query.sensorType)? as c_int;
    Ok(())
}

#[entry(nvmlDeviceGetTemperatureThreshold)]
fn threshold(device: Device, which: nvmlTemperatureThresholds_t, out: Out<c_uint>) -> Result {
    let (probe, limit) = match which {
        NVML_TEMPERATURE_THRESHOLD_SHUTDOWN => (Probe::Edge, Temperature::Emergency),
        NVML_TEMPERATURE_THRESHOLD_SLOWDOWN => (Probe::Edge, Temperature::Critical),
        NVML_TEMPERATURE_THRESHOLD_MEM_MAX => (Probe::Memory, Temperature::Critical),
        _ if which.0 < NVML_TEMPERATURE_THRESHOLD_COUNT.0 => return Err(Error::NotSupported),
        _ => return Err(Error::InvalidArgument),
    };
    out.write(device.reading(device.celsius(probe, limit))?.round() as c_uint)
}

/// A card has one of the two readings, depending on its generation and on the kernel.
#[entry(nvmlDeviceGetPowerUsage)]
fn power(device: Device, out: Out<c_uint>) -> Result {
    let draw = device.milliwatts(Power::Average).or_else(|| device.milliwatts(Power::Instant));
    out.write(device.reading(draw)?)
}

#[entry(nvmlDeviceGetPowerManagementLimit, nvmlDeviceGetEnforcedPowerLimit)]
fn power_limit(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.milliwatts(Power::Limit))?)
}

#[entry(nvmlDeviceGetPowerManagementDefaultLimit)]
fn default_power_limit(device: Device, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.milliwatts(Power::DefaultLimit))?)
}

#[entry(nvmlDeviceGetPowerManagementLimitConstraints)]
fn power_limit_range(device: Device, lowest: Out<c_uint>, highest: Out<c_uint>) -> Result {
    lowest.set(device.reading(device.milliwatts(Power::LowestLimit))?);
    highest.write(device.reading(device.milliwatts(Power::HighestLimit))?)
}

#[entry(nvmlDeviceGetPowerManagementMode)]
fn power_management(device: Device, out: Out<nvmlEnableState_t>) -> Result {
    device.reading(device.milliwatts(Power::Limit))?;
    out.write(NVML_FEATURE_ENABLED)
}

#[entry(nvmlDeviceGetTotalEnergyConsumption)]
fn energy(device: Device, out: Out<c_ulonglong>) -> Result {
    out.write(device.reading(device.millijoules())?)
}

fn clock(domain: nvmlClockType_t) -> Result<Clock> {
    match domain {
        NVML_CLOCK_GRAPHICS | NVML_CLOCK_SM => Ok(Clock::Shader),
        NVML_CLOCK_MEM => Ok(Clock::Memory),
        NVML_CLOCK_VIDEO => Ok(Clock::Video),
        _ => Err(Error::InvalidArgument),
    }
}

#[entry(nvmlDeviceGetClockInfo)]
fn current_clock(device: Device, domain: nvmlClockType_t, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.megahertz(clock(domain)?))?)
}

#[entry(nvmlDeviceGetMaxClockInfo, nvmlDeviceGetMaxCustomerBoostClock)]
fn highest_clock(device: Device, domain: nvmlClockType_t, out: Out<c_uint>) -> Result {
    out.write(device.reading(device.highest_megahertz(clock(domain)?))?)
}

#[entry(nvmlDeviceGetClock)]
fn any_clock(
    device: Device,
    domain: nvmlClockType_t,
    id: nvmlClockId_t,
    out: Out<c_uint>,
) -> Result {
    match id {
        NVML_CLOCK_ID_CURRENT => current_clock(device, domain, out),
        NVML_CLOCK_ID_CUSTOMER_BOOST_MAX => highest_clock(device, domain, out),
        _ if id.0 < NVML_CLOCK_ID_COUNT.0 => Err(Error::NotSupported),
        _ => Err(Error::InvalidArgument),
    }
}

#[entry(nvmlDeviceGetNumFans)]
fn fan_count(device: Device, out: Out<c_uint>) -> Result {
    device.reading(device.fan_percent().or_else(|| device.fan_rpm()))?;
    out.write(1)
}

#[entry(nvmlDeviceGetFanSpeed)]
fn fan_speed(device: Device, out: Out<c_uint>) -> Result {
    indexed_fan_speed(device, 0, out)
}

fn only_fan(index: c_uint, reading: c_uint) -> Result<c_uint> {
    if index == 0 { Ok(reading) } else { Err(Error::InvalidArgument) }
}

#[entry(nvmlDeviceGetFanSpeed_v2)]
fn indexed_fan_speed(device: Device, fan: c_uint, out: Out<c_uint>) -> Result {
    out.write(only_fan(fan, device.reading(device.fan_percent())?)?)
}

#[entry(nvmlDeviceGetFanSpeedRPM)]
fn fan_rpm(device: Device, query: &mut nvmlFanSpeedInfo_v1_t) -> Result {
    check_version::<nvmlFanSpeedInfo_v1_t>(query.version, 1)?;
    query.speed = only_fan(query.fan, device.reading(device.fan_rpm())?)?;
    Ok(())
}
