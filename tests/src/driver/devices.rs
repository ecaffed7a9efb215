//! Which devices there are, and what they say about themselves.

use super::prelude::*;

/// By PCI address the integrated GPU comes first.
const MIXED: &str = "gfx1150,gfx1100,gfx1030";

fn name(device: CUdevice) -> String {
    text(
        get(|out: *mut [c_char; 256]| unsafe { cuDeviceGetName(out.cast(), 256, device) }).as_ptr(),
    )
}

fn assert_listed(processors: &[&str]) {
    unsafe { cuInit(0) }.ok();
    let names: Vec<_> = (0..get(|out| unsafe { cuDeviceGetCount(out) })).map(name).collect();
    let found: Vec<_> = names.iter().map(|name| name.trim_start_matches("Software GPU ")).collect();
    assert_eq!(found, processors);
}

#[test]
fn identity() {
    in_context(|| unsafe {
        let count = get(|out| cuDeviceGetCount(out));
        assert_eq!(get(|out| cuDeviceGet(out, 0)), 0);
        cuDeviceGet(ignored(), count).is(CUDA_ERROR_INVALID_DEVICE);
        cuDeviceGet(ignored(), -1).is(CUDA_ERROR_INVALID_DEVICE);

        let mut short = [b'x' as c_char; 6];
        cuDeviceGetName(short.as_mut_ptr(), 4, 0).ok();
        assert_eq!((text(short.as_ptr()), short[4] as u8), (name(0)[..3].into(), b'x'));

        let address = get(|out: *mut [c_char; 16]| cuDeviceGetPCIBusId(out.cast(), 16, 0));
        let [domain, bus, device] = [
            CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
        ]
        .map(attribute);
        assert_eq!(text(address.as_ptr()), format!("{domain:04X}:{bus:02X}:{device:02X}.0"));
        assert_eq!(get(|out| cuDeviceGetByPCIBusId(out, address.as_ptr())), 0);
        cuDeviceGetByPCIBusId(ignored(), c"0000:fe:1f.0".as_ptr()).is(CUDA_ERROR_INVALID_DEVICE);
        cuDeviceGetByPCIBusId(ignored(), c"nowhere".as_ptr()).invalid();

        let uuid = get(|out| cuDeviceGetUuid_v2(out, 0)).bytes;
        assert!(uuid != [0; 16] && uuid == get(|out| cuDeviceGetUuid(out, 0)).bytes);
    });
}

#[test]
fn attributes_agree_with_the_other_queries() {
    in_context(|| unsafe {
        for id in 1..CU_DEVICE_ATTRIBUTE_MAX.0 {
            attribute(CUdevice_attribute_enum(id));
        }
        cuDeviceGetAttribute(ignored(), CUdevice_attribute_enum(0), 0).invalid();
        cuDeviceGetAttribute(ignored(), CUdevice_attribute_enum(9999), 0).invalid();

        let old = get(|out| cuDeviceGetProperties(out, 0));
        assert_eq!((old.SIMDWidth, old.maxThreadsPerBlock), (32, 1024));
        assert_eq!(
            (old.maxThreadsDim, old.maxGridSize),
            ([1024, 1024, 64], [i32::MAX, 65535, 65535])
        );
        let capability = get_both(|major, minor| cuDeviceComputeCapability(major, minor, 0));
        assert_eq!(capability.0, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
        assert_eq!(capability.1, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));

        let (free, total) = get_both(|free, total| cuMemGetInfo_v2(free, total));
        assert!(free <= total && total == get(|out| cuDeviceTotalMem_v2(out, 0)));
        assert_eq!(get(|out| cuDeviceTotalMem(out, 0)) as usize, total.min(u32::MAX as usize));
    });
}

#[test]
fn limits_are_the_hardwares() {
    Scenario::ours().in_context(|| unsafe {
        assert_eq!(get_both(|major, minor| cuDeviceComputeCapability(major, minor, 0)), (8, 0));
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 48);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK), 64 << 10);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED), 0);
        assert_eq!(
            get(|out| cuDeviceGetExecAffinitySupport(out, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0)),
            0
        );
    });
}

#[test]
fn a_feature_is_reported_only_if_its_calls_are_implemented() {
    #[rustfmt::skip]
    let features = [
        (CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES, "cuFlushGPUDirectRDMAWrites"),
        (CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, "cuMemHostGetDevicePointer_v2"),
        (CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, "cuStreamWaitValue64_v2"),
        (CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, "cuOccupancyMaxActiveClusters"),
        (CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, "cuLaunchCooperativeKernel"),
        (CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH, "cuLaunchCooperativeKernelMultiDevice"),
        (CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED, "cuArrayGetMemoryRequirements"),
        (CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, "cuMemGetHandleForAddressRange"),
        (CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, "cuFlushGPUDirectRDMAWrites"),
        (CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, "cuMemExportToShareableHandle"),
        (CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, "cuMemHostRegister_v2"),
        (CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, "cuIpcGetEventHandle"),
        (CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED, "cuLogicalEndpointCreate"),
        (CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, "cuMemAllocManaged"),
        (CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK, "cuMemBatchDecompressAsync"),
        (CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "cuMemAllocAsync"),
        (CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, "cuMemPoolExportToShareableHandle"),
        (CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, "cuMulticastCreate"),
        (CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED, "cuMemMapArrayAsync"),
        (CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, "cuTensorMapEncodeTiled"),
        (CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, "cuImportExternalSemaphore"),
        (CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS, "cuLibraryGetUnifiedFunction"),
        (CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "cuMemCreate"),
        (CU_DEVICE_ATTRIBUTE_VULKAN_CIG_STREAMS_SUPPORTED, "cuStreamBeginCaptureToCig"),
    ];
    Scenario::ours().with("ZLUDA_LOG", "off").with("ZLUDA_VIRTUAL_MEMORY", "1").in_context(|| {
        for (feature, function) in features {
            let is_implemented = unsafe { call_with_zeros(function) } != CUDA_ERROR_NOT_SUPPORTED;
            assert_eq!(attribute(feature) != 0, is_implemented, "{function}");
        }
    });
}

#[test]
fn the_compute_capability_is_a_setting() {
    Scenario::ours().with("ZLUDA_CC", "12.1").in_context(|| unsafe {
        assert_eq!(get_both(|major, minor| cuDeviceComputeCapability(major, minor, 0)), (12, 1));
    });
}

#[test]
fn a_bad_setting_is_named_and_ignored() {
    let scenario = Scenario::ours().with("ZLUDA_CC", "hopper").with("CUDA_DEVICE_ORDER", "bus");
    scenario.logging(&["ignoring CUDA_DEVICE_ORDER=bus", "ignoring ZLUDA_CC=hopper"]).in_context(
        || {
            assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR), 8);
        },
    );
}

#[test]
fn settings_are_read_as_people_type_them() {
    let scenario = Scenario::on("GFX1150 gfx1100\r")
        .with("ZLUDA_CC", "\"SM_86\"")
        .with("ZLUDA_LOG", "Warning")
        .with("ZLUDA_SIM_CHECK", "yes")
        .with("ZLUDA_VIRTUAL_MEMORY", "True")
        .with("CUDA_VISIBLE_DEVICES", "All")
        .with("CUDA_DEVICE_ORDER", "pci_bus_id")
        .with("CUDA_LAUNCH_BLOCKING", "on")
        .with("CUDA_CACHE_MAXSIZE", "4G");
    scenario.run(|| {
        assert_listed(&["gfx1150", "gfx1100"]);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR), 6);
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1);
    });
}

#[test]
fn a_rocm_path_without_rocm_is_named() {
    let scenario = Scenario::ours().with("ROCM_PATH", "/dev");
    scenario.logging(&["ignoring ROCM_PATH=/dev: it holds no"]).run(|| unsafe { cuInit(0).ok() });
}

#[test]
fn a_filter_that_means_nothing_is_named() {
    let scenario = Scenario::ours().with("CUDA_VISIBLE_DEVICES", "radeon");
    scenario.logging(&["hides every GPU"]).run(|| unsafe { cuInit(0).is(CUDA_ERROR_NO_DEVICE) });
}

#[test]
fn an_integrated_gpu_offers_more_than_its_carve_out() {
    Scenario::ours_on("gfx1150").in_context(|| unsafe {
        assert_eq!(attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED), 1);
        assert_eq!(get(|out| cuDeviceTotalMem_v2(out, 0)), 7 << 30);
        let size = 600 << 20;
        let last = allocate(size) + size as u64 - 4;
        write(last, &[9]);
        assert_eq!(word(last), 9);
    });
}

#[test]
fn discrete_gpus_come_first() {
    Scenario::on(MIXED).run(|| assert_listed(&["gfx1100", "gfx1030", "gfx1150"]));
}

#[test]
fn the_order_can_be_that_of_the_bus() {
    let scenario = Scenario::on(MIXED).with("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    scenario.run(|| assert_listed(&["gfx1150", "gfx1100", "gfx1030"]));
}

#[test]
fn visible_devices_are_chosen_by_index_and_uuid() {
    // The UUID is that of PCI address 0000:03:00.0.
    const FILTER: &str = "1,GPU-b9f3f907,7,0";
    Scenario::on(MIXED).with("CUDA_VISIBLE_DEVICES", FILTER).run(|| unsafe {
        assert_listed(&["gfx1030", "gfx1150"]);
        assert_eq!(std::env::var("CUDA_VISIBLE_DEVICES").unwrap(), FILTER);
        for device in 0..2 {
            get(|out| cuCtxCreate_v2(out, 0, device));
            let digits = Digits::new();
            digits.append(4, LEGACY);
            assert_eq!(digits.take(), 4);
        }
    });
}

#[test]
fn hiding_every_device_needs_no_remark() {
    Scenario::default().with("CUDA_VISIBLE_DEVICES", "").run(|| unsafe {
        cuInit(0).is(CUDA_ERROR_NO_DEVICE);
        cuDeviceGetCount(ignored()).is(CUDA_ERROR_NOT_INITIALIZED);
    });
}

#[test]
fn a_filter_that_matches_nothing_is_named() {
    let scenario = Scenario::default().with("CUDA_VISIBLE_DEVICES", "99");
    scenario
        .logging(&["CUDA_VISIBLE_DEVICES=99"])
        .run(|| unsafe { cuInit(0).is(CUDA_ERROR_NO_DEVICE) });
}

#[test]
fn peers_copy_and_reach_each_others_memory() {
    Scenario::on("gfx1100,gfx1201").in_context(|| unsafe {
        let (first, digits) = (current(), Digits::new());
        let second = get(|out| cuCtxCreate_v2(out, 0, 1));
        let (remote, remote_stream) = (upload(&[3_u32, 4]), stream());
        assert_eq!(pointer_attribute::<i32>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, remote), 1);
        get(|out| cuCtxPopCurrent_v2(out));

        cuMemcpyPeer(digits.address, first, remote, second, 4).ok();
        assert_eq!(digits.take(), 3);
        cuMemcpyPeerAsync(digits.address, first, remote + 4, second, 4, LEGACY).ok();
        assert_eq!(digits.take(), 4);
        let mut copy =
            CUDA_MEMCPY3D_PEER { WidthInBytes: 4, Height: 1, Depth: 1, ..Default::default() };
        (copy.srcMemoryType, copy.srcDevice, copy.srcContext) =
            (CU_MEMORYTYPE_DEVICE, remote, second);
        (copy.dstMemoryType, copy.dstDevice, copy.dstContext) =
            (CU_MEMORYTYPE_DEVICE, digits.address, first);
        cuMemcpy3DPeer(&copy).ok();
        assert_eq!(digits.take(), 3);
        cuMemcpy3DPeerAsync(&CUDA_MEMCPY3D_PEER { srcXInBytes: 4, ..copy }, LEGACY).ok();
        assert_eq!(digits.take(), 4);
        digits.try_append(1, remote_stream).is(CUDA_ERROR_INVALID_HANDLE);

        assert_eq!(get(|out| cuDeviceCanAccessPeer(out, 0, 0)), 0);
        assert_eq!(get(|out| cuDeviceCanAccessPeer(out, 0, 1)), 1);
        assert_eq!(
            get(|out| cuDeviceGetP2PAttribute(out, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 1)),
            1
        );
        cuCtxDisablePeerAccess(second).is(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
        cuCtxEnablePeerAccess(second, 0).ok();
        cuCtxEnablePeerAccess(second, 0).is(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
        digits.at(remote).append(5, LEGACY);
        assert_eq!(digits.at(remote).take(), 35);
        cuCtxDisablePeerAccess(second).ok();
        cuCtxEnablePeerAccess(second, 0).ok();
    });
}
