//! Memory, sensors, the link and processes.

use super::machine::Card;
use super::*;

const SENSORS: &[(&str, &str)] = &[
    ("gpu_busy_percent", "97"),
    ("mem_busy_percent", "41"),
    ("pp_dpm_mclk", "0: 96Mhz\n1: 456Mhz *\n2: 1249Mhz"),
    ("pp_dpm_vclk", "S: 25Mhz *\n0: 513Mhz\n1: 2933Mhz"),
    ("ras/umc_err_count", "ue: 1\nce: 12"),
    ("drm/card1/card1-DP-1/status", "connected"),
    ("drm/card1/card1-DP-1/enabled", "disabled"),
    ("hwmon/hwmon3/temp1_input", "61500"),
    ("hwmon/hwmon3/temp1_crit", "100000"),
    ("hwmon/hwmon3/temp2_input", "78000"),
    ("hwmon/hwmon3/temp3_input", "70000"),
    ("hwmon/hwmon3/power1_average", "287250000"),
    ("hwmon/hwmon3/power1_cap", "303000000"),
    ("hwmon/hwmon3/freq1_input", "2371000000"),
    ("hwmon/hwmon3/pwm1", "127"),
    ("hwmon/hwmon3/fan1_input", "1650"),
];

#[test]
fn sensors_are_converted_to_nvml_units() {
    let machine = Machine::with(&[DISCRETE]).started();
    machine.write_device(0, SENSORS);
    let gpu = device(0);
    assert_eq!(load(gpu), Ok((97, 41)));
    assert_eq!(ask!(nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU)), Ok(62));
    let hottest = NVML_TEMPERATURE_GPU_MAX;
    let query = nvmlTemperature_v1_t { version: 0x0100_000c, sensorType: hottest, temperature: 0 };
    assert_eq!(ask!(nvmlDeviceGetTemperatureV(gpu) from query).unwrap().temperature, 78);
    let slowdown = NVML_TEMPERATURE_THRESHOLD_SLOWDOWN;
    assert_eq!(ask!(nvmlDeviceGetTemperatureThreshold(gpu, slowdown)), Ok(100));
    assert_eq!(ask!(nvmlDeviceGetPowerUsage(gpu)), Ok(287_250));
    assert_eq!(ask!(nvmlDeviceGetEnforcedPowerLimit(gpu)), Ok(303_000));
    assert_eq!(ask!(nvmlDeviceGetFanSpeed(gpu)), Ok(50));
    assert_eq!(ask!(nvmlDeviceGetFanSpeed_v2(gpu, 1)), Err(NVML_ERROR_INVALID_ARGUMENT));
    for (clock, now, highest) in
        [(NVML_CLOCK_SM, 2371, 2526), (NVML_CLOCK_MEM, 456, 1249), (NVML_CLOCK_VIDEO, 25, 2933)]
    {
        assert_eq!(ask!(nvmlDeviceGetClockInfo(gpu, clock)), Ok(now));
        assert_eq!(ask!(nvmlDeviceGetMaxClockInfo(gpu, clock)), Ok(highest));
    }
    let corrected = NVML_MEMORY_ERROR_TYPE_CORRECTED;
    assert_eq!(ask!(nvmlDeviceGetTotalEccErrors(gpu, corrected, NVML_VOLATILE_ECC)), Ok(12));
    let unset = nvmlEnableState_t(9);
    assert_eq!(ask!(nvmlDeviceGetDisplayMode(gpu) from unset), Ok(NVML_FEATURE_ENABLED));
    assert_eq!(ask!(nvmlDeviceGetDisplayActive(gpu) from unset), Ok(NVML_FEATURE_DISABLED));

    let mut fields = [NVML_FI_DEV_GPU_TEMP, NVML_FI_DEV_MEMORY_TEMP, NVML_FI_DEV_POWER_INSTANT]
        .map(|id| nvmlFieldValue_t { fieldId: id, ..Default::default() });
    status!(nvmlDeviceGetFieldValues(gpu, 3, fields.as_mut_ptr())).unwrap();
    let statuses = fields.map(|field| field.nvmlReturn);
    assert_eq!(statuses, [NVML_SUCCESS, NVML_SUCCESS, NVML_ERROR_NOT_SUPPORTED]);
    // SAFETY: these are the members that the two fields have.
    assert_eq!(unsafe { (fields[0].value.dVal, fields[1].value.uiVal) }, (61.5, 70));
}

#[test]
fn missing_and_garbled_sensors_are_not_supported() {
    let machine = Machine::with(&[DISCRETE]).started();
    let (gpu, absent) = (device(0), Err(NVML_ERROR_NOT_SUPPORTED));
    for garbage in [None, Some(""), Some("n/a"), Some("99999999999999999999")] {
        if let Some(garbage) = garbage {
            let files: Vec<_> = SENSORS.iter().map(|(file, _)| (*file, garbage)).collect();
            machine.write_device(0, &files);
        }
        assert_eq!(load(gpu).map(|load| load.0), absent);
        assert_eq!(ask!(nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU)), absent);
        assert_eq!(ask!(nvmlDeviceGetPowerUsage(gpu)), absent);
        assert_eq!(ask!(nvmlDeviceGetPowerManagementLimit(gpu)), absent);
        assert_eq!(ask!(nvmlDeviceGetFanSpeed(gpu)), absent);
        assert_eq!(ask!(nvmlDeviceGetNumFans(gpu)), absent);
        assert_eq!(ask!(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_MEM)), absent);
        assert_eq!(ask!(nvmlDeviceGetNumaNodeId(gpu)), absent);
        assert_eq!(text(nvmlDeviceGetSerial, gpu), Err(NVML_ERROR_NOT_SUPPORTED));
    }
}

#[test]
fn memory_is_read_live_until_the_card_is_gone() {
    let machine = Machine::with(&[DISCRETE]).started();
    let gpu = device(0);
    assert_eq!(memory(gpu), Ok([24 * GIB, 100 * MIB, 24 * GIB - 100 * MIB]));
    machine.write_device(0, &[("mem_info_vram_used", &(5 * GIB).to_string())]);
    let query = nvmlMemory_v2_t { version: 0x0200_0028, ..Default::default() };
    let v2 = ask!(nvmlDeviceGetMemoryInfo_v2(gpu) from query).unwrap();
    assert_eq!([v2.total, v2.reserved, v2.used, v2.free], [24 * GIB, 0, 5 * GIB, 19 * GIB]);
    std::fs::remove_dir_all(machine.path("sys/devices")).unwrap();
    assert_eq!(memory(gpu), Err(NVML_ERROR_GPU_IS_LOST));
}

#[test]
fn an_integrated_gpu_reports_what_can_be_allocated() {
    let before_linux_6_10 = Card { bus: 6, bank: INTEGRATED.vram, ..INTEGRATED };
    let machine = Machine::with(&[INTEGRATED, before_linux_6_10]).started();
    assert_eq!(memory(device(0)), Ok([15 * GIB, 3 * GIB, 12 * GIB]));
    assert_eq!(memory(device(1)), Ok([512 * MIB, 100 * MIB, 412 * MIB]));

    machine.write_device(0, &[("gpu_busy_percent", "8"), ("hwmon/hwmon0/power1_input", "9000000")]);
    assert_eq!(load(device(0)), Ok((8, 0)));
    assert_eq!(ask!(nvmlDeviceGetPowerUsage(device(0))), Ok(9000));
    assert_eq!(ask!(nvmlDeviceGetCurrPcieLinkWidth(device(0))), Err(NVML_ERROR_NOT_SUPPORTED));
}

#[test]
fn a_sleeping_card_has_no_load() {
    let machine = Machine::with(&[DISCRETE]).started();
    machine.write_device(0, &[("gpu_busy_percent", ""), ("power/runtime_status", "active")]);
    assert_eq!(load(device(0)), Err(NVML_ERROR_NOT_SUPPORTED));
    machine.write_device(0, &[("mem_busy_percent", ""), ("power/runtime_status", "suspended")]);
    assert_eq!(load(device(0)), Ok((0, 0)));
}

#[test]
fn the_link_is_the_slots_and_not_the_one_inside_the_card() {
    let _machine = Machine::with(&[DISCRETE]).started();
    let gpu = device(0);
    assert_eq!(ask!(nvmlDeviceGetCurrPcieLinkGeneration(gpu)), Ok(1));
    assert_eq!(ask!(nvmlDeviceGetPcieSpeed(gpu)), Ok(2500));
    assert_eq!(ask!(nvmlDeviceGetCurrPcieLinkWidth(gpu)), Ok(8));
    assert_eq!(ask!(nvmlDeviceGetMaxPcieLinkGeneration(gpu)), Ok(3));
    assert_eq!(ask!(nvmlDeviceGetMaxPcieLinkWidth(gpu)), Ok(8));
    assert_eq!(ask!(nvmlDeviceGetGpuMaxPcieLinkGeneration(gpu)), Ok(4));
}

#[test]
fn compute_processes_are_listed_under_the_gpus_they_use() {
    let machine = Machine::with(&[DISCRETE, INTEGRATED]).started();
    let kfd = "sys/class/kfd/kfd/proc";
    machine.write(kfd, &[("900/vram_1000", "4096"), ("900/vram_1001", "0")]);
    machine.write(kfd, &[("77/vram_1000", "8192"), ("77/vram_1001", "0")]);
    machine.write(kfd, &[("77/queues/0/gpuid", "1001")]);
    let query = nvmlDeviceGetComputeRunningProcesses_v3;
    assert_eq!(processes(query, device(0)), [(77, 8192), (900, 4096)]);
    assert_eq!(processes(query, device(1)), [(77, 0)]);

    let mut count = 0;
    let sizing = status!(nvmlDeviceGetComputeRunningProcesses(device(0), &mut count, null_mut()));
    assert_eq!((sizing, count), (Err(NVML_ERROR_INSUFFICIENT_SIZE), 2));
}

#[test]
fn graphics_processes_are_counted_once_for_each_client() {
    let machine = Machine::with(&[DISCRETE, INTEGRATED]).started();
    for (pid, descriptor, client, rest) in [
        (10, 3, 1, "drm-engine-gfx:\t5 ns\ndrm-memory-vram:\t2048 KiB"),
        (10, 4, 1, "drm-engine-gfx:\t5 ns\ndrm-memory-vram:\t2048 KiB"),
        (10, 5, 2, "drm-engine-gfx:\t9 ns\ndrm-resident-vram:\t3 MiB"),
        (11, 3, 3, "drm-engine-compute:\t9 ns\ndrm-memory-vram:\t64 KiB"),
    ] {
        let info = format!("drm-pdev:\t0000:c3:00.0\ndrm-client-id:\t{client}\n{rest}");
        machine.write(&format!("proc/{pid}/fdinfo"), &[(&descriptor.to_string(), &info)]);
        let files = machine.path(&format!("proc/{pid}/fd"));
        std::fs::create_dir_all(&files).unwrap();
        std::os::unix::fs::symlink("/dev/dri/renderD128", files.join(descriptor.to_string()))
            .unwrap();
    }
    assert_eq!(processes(nvmlDeviceGetGraphicsRunningProcesses_v3, device(0)), [(10, 5 * MIB)]);
    assert_eq!(processes(nvmlDeviceGetGraphicsRunningProcesses_v3, device(1)), []);
}
