//! Starting, finding devices, and refusing bad arguments.

use super::machine::Card;
use super::*;
use crate::error::Error;
use zluda_common::identity::PciAddress;

#[test]
fn a_discrete_card_has_its_identity() {
    let machine = Machine::with(&[DISCRETE]).started();
    machine.write_device(
        0,
        &[("vbios_version", "113-D70401-00"), ("local_cpus", "1,0000ff00,00000003")],
    );
    let gpu = device(0);
    assert_eq!(text(nvmlDeviceGetName, gpu).unwrap(), "AMD Radeon RX 7900 XT");
    assert_eq!(text(nvmlDeviceGetVbiosVersion, gpu).unwrap(), "113-D70401-00");
    assert_eq!(ask!(nvmlDeviceGetNumGpuCores(gpu)), Ok(6144));

    let pci: nvmlPciInfo_t = ask!(nvmlDeviceGetPciInfo_v3(gpu)).unwrap();
    assert_eq!(string(&pci.busId), "00000000:C3:00.0");
    assert_eq!(string(&pci.busIdLegacy), "0000:C3:00.0");
    assert_eq!((pci.bus, pci.pciDeviceId, pci.pciSubSystemId), (0xc3, 0x744c_1002, 0x471e_1da2));
    let guarded = nvmlPciInfo_t { busId: [7; 32], ..Default::default() };
    let old = ask!(nvmlDeviceGetPciInfo_v2(gpu) from guarded).unwrap();
    assert_eq!((old.busIdLegacy, old.busId), (pci.busIdLegacy, [7; 32]));

    let mut cpus = [9; 3];
    status!(nvmlDeviceGetCpuAffinity(gpu, 3, cpus.as_mut_ptr())).unwrap();
    assert_eq!(cpus, [0xff00_0000_0003, 1, 0]);
}

#[test]
fn several_gpus_are_listed_as_libcuda_lists_them() {
    let wave64 = Card { bus: 1, wave_size: 64, gfx_version: 90006, ..DISCRETE };
    let hidden = Card { bus: 2, ..DISCRETE };
    let machine =
        Machine::with(&[INTEGRATED, DISCRETE, wave64, hidden, Card { bus: 9, ..DISCRETE }]);
    std::fs::remove_file(machine.path("sys/class/kfd/kfd/topology/nodes/4/gpu_id")).unwrap();
    let _machine = machine.started();

    assert_eq!(ask!(nvmlDeviceGetCount_v2()), Ok(3));
    for (index, bus, minor) in [(0, 9, 4), (1, 0xc3, 1), (2, 5, 0)] {
        let (gpu, address) = (device(index), PciAddress { domain: 0, bus, device: 0 });
        assert_eq!(ask!(nvmlDeviceGetIndex(gpu)), Ok(index));
        assert_eq!(ask!(nvmlDeviceGetMinorNumber(gpu)), Ok(minor));
        let uuid = CString::new(text(nvmlDeviceGetUUID, gpu).unwrap()).unwrap();
        assert_eq!(uuid.to_str().unwrap(), address.uuid().to_string());
        assert_eq!(ask!(nvmlDeviceGetHandleByUUID(uuid.as_ptr())), Ok(gpu));
        let binary = nvmlUUID_v1_t {
            version: 0x0100_0034,
            type_: NVML_UUID_TYPE_BINARY.0,
            value: nvmlUUIDValue_t { bytes: address.uuid().0 },
        };
        assert_eq!(ask!(nvmlDeviceGetHandleByUUIDV(&binary)), Ok(gpu));
        let bus_id = CString::new(format!("{bus:x}:00.0")).unwrap();
        assert_eq!(ask!(nvmlDeviceGetHandleByPciBusId_v2(bus_id.as_ptr())), Ok(gpu));
    }
    assert_eq!(text(nvmlDeviceGetName, device(2)).unwrap(), "AMD Radeon Graphics");
}

#[test]
fn starting_needs_a_driver_and_a_gpu_unless_told_otherwise() {
    assert_eq!(Machine::without_driver().init(true), Err(Error::DriverNotLoaded));
    let machine = Machine::with(&[]);
    assert_eq!(machine.init(true), Err(Error::GpuNotFound));
    assert_eq!(ask!(nvmlDeviceGetCount()), Err(NVML_ERROR_UNINITIALIZED));
    assert_eq!(machine.init(false), Ok(()));
    assert_eq!(ask!(nvmlDeviceGetCount()), Ok(0));
}

#[test]
fn each_init_needs_its_shutdown_and_handles_outlast_them() {
    let machine = Machine::with(&[DISCRETE]).started();
    let gpu = device(0);
    assert_eq!(status!(nvmlInit_v2()), Ok(()));
    assert_eq!(status!(nvmlShutdown()), Ok(()));
    assert!(memory(gpu).is_ok());
    assert_eq!(status!(nvmlShutdown()), Ok(()));
    assert_eq!(memory(gpu), Err(NVML_ERROR_UNINITIALIZED));
    assert_eq!(status!(nvmlShutdown()), Err(NVML_ERROR_UNINITIALIZED));
    let _machine = machine.started();
    assert!(memory(gpu).is_ok());
}

#[test]
fn bad_arguments_are_refused() {
    let _machine = Machine::with(&[DISCRETE]).started();
    let (gpu, invalid) = (device(0), Some(NVML_ERROR_INVALID_ARGUMENT));
    assert_eq!(ask!(nvmlDeviceGetHandleByIndex(1)).err(), invalid);
    assert_eq!(memory(null_mut()).err(), invalid);
    assert_eq!(memory(gpu.wrapping_byte_add(1)).err(), invalid);
    assert_eq!(status!(nvmlDeviceGetMemoryInfo(gpu, null_mut())).err(), invalid);
    assert_eq!(status!(nvmlDeviceGetName(gpu, null_mut(), 96)).err(), invalid);
    assert_eq!(ask!(nvmlDeviceGetClockInfo(gpu, nvmlClockType_t(9))).err(), invalid);
    assert_eq!(ask!(nvmlDeviceGetHandleByPciBusId(c"nonsense".as_ptr())).err(), invalid);
    assert_eq!(ask!(nvmlDeviceGetHandleByUUID(c"GPU-0".as_ptr())), Err(NVML_ERROR_NOT_FOUND));
    let unversioned = ask!(nvmlDeviceGetMemoryInfo_v2(gpu));
    assert_eq!(unversioned.err(), Some(NVML_ERROR_ARGUMENT_VERSION_MISMATCH));

    let mut uuid = [7; 41];
    let short = status!(nvmlDeviceGetUUID(gpu, uuid.as_mut_ptr(), 40));
    assert_eq!((short, uuid), (Err(NVML_ERROR_INSUFFICIENT_SIZE), [7; 41]));
    assert_eq!(status!(nvmlDeviceGetUUID(gpu, uuid.as_mut_ptr(), 41)), Ok(()));
    assert_eq!(status!(nvmlDeviceSetPowerManagementLimit(gpu, 1)), Err(NVML_ERROR_NOT_SUPPORTED));
}
