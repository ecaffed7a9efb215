//! Stream-ordered allocation.

use super::prelude::*;

const MIB: usize = 1 << 20;

fn pool(device: i32, max_size: usize) -> CUmemoryPool {
    let (location, mut properties) = (device_location(device), CUmemPoolProps::default());
    (properties.allocType, properties.location, properties.maxSize) =
        (CU_MEM_ALLOCATION_TYPE_PINNED, location, max_size);
    get(|out| unsafe { cuMemPoolCreate(out, &properties) })
}

fn figure(pool: CUmemoryPool, attribute: CUmemPool_attribute) -> usize {
    get(|out: *mut usize| unsafe { cuMemPoolGetAttribute(pool, attribute, out.cast()) })
}

fn take(size: usize, stream: CUstream) -> CUdeviceptr {
    get(|out| unsafe { cuMemAllocAsync(out, size, stream) })
}

#[test]
fn a_block_is_reused_only_where_that_is_safe() {
    Scenario::ours().in_context(|| unsafe {
        let (first, second, digits) = (stream(), stream(), Digits::new());
        let block = take(MIB, first);
        cuStreamSynchronize(first).ok();
        let gate = Gate::close(second);
        cuMemsetD32Async(block, 4, 1, second).ok();
        cuMemcpyDtoDAsync_v2(digits.address, block, 4, second).ok();
        cuMemFreeAsync(block, second).ok();
        cuMemFreeAsync(block, second).invalid();

        // Not even the stream that allocated it may have it yet, but the one that freed it may.
        assert_ne!(take(MIB, first), block);
        assert_eq!(take(MIB - 100, second), block);
        cuMemFreeAsync(block, second).ok();
        drop(gate);
        cuStreamSynchronize(second).ok();
        assert_ne!(take(100, first), block);
        assert_eq!(take(MIB, first), block);
        assert_eq!(digits.take(), 4);
    });
}

#[test]
fn a_pool_keeps_account() {
    in_context(|| unsafe {
        let (default, own) = (get(|out| cuDeviceGetDefaultMemPool(out, 0)), pool(0, 0));
        let (mut location, pinned) = (device_location(0), CU_MEM_ALLOCATION_TYPE_PINNED);
        assert_eq!(get(|out| cuMemGetDefaultMemPool(out, &mut location, pinned)), default);
        cuMemSetMemPool(&mut location, pinned, own).ok();
        assert_eq!(get(|out| cuDeviceGetMemPool(out, 0)), own);
        cuMemPoolSetAttribute(own, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, argument(&u64::MAX)).ok();

        let (kept, freed) = (take(32 * MIB, LEGACY), take(64 * MIB, LEGACY));
        assert_eq!(
            pointer_attribute::<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, kept),
            own
        );
        cuMemFreeAsync(freed, LEGACY).ok();
        cuCtxSynchronize().ok();
        let figures = [
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH,
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
        ];
        let account = || figures.map(|attribute| figure(own, attribute) / MIB);
        assert_eq!(account(), [32, 96, 96]);
        cuMemPoolTrimTo(own, 0).ok();
        cuMemPoolSetAttribute(own, CU_MEMPOOL_ATTR_USED_MEM_HIGH, argument(&0_u64)).ok();
        assert_eq!(account(), [32, 32, 32]);
        cuMemPoolSetAttribute(own, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, argument(&0_u64)).invalid();

        cuMemPoolDestroy(default).invalid();
        cuMemPoolDestroy(own).ok();
        assert_eq!(get(|out| cuMemGetMemPool(out, &mut location, pinned)), default);
        write(kept, &[1]);
        cuMemFreeAsync(kept, LEGACY).ok();

        cuDeviceSetMemPool(0, default).ok();
        cuMemFree_v2(take(MIB, LEGACY)).ok();
        cuMemFreeAsync(take(MIB, LEGACY), LEGACY).ok();
        cuMemFreeAsync(allocate(MIB), LEGACY).ok();
        cuCtxSynchronize().ok();
        assert_eq!(figure(default, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
    });
}

#[test]
fn reserves_give_way_when_memory_runs_out() {
    Scenario::ours().in_context(|| unsafe {
        let limited = pool(0, 4 * MIB);
        let from_limited = |size, out| cuMemAllocFromPoolAsync(out, size, limited, LEGACY);
        let first = get(|out| from_limited(MIB, out));
        from_limited(4 * MIB, ignored()).is(CUDA_ERROR_OUT_OF_MEMORY);
        cuMemFreeAsync(first, LEGACY).ok();
        get(|out| from_limited(4 * MIB, out));

        let most = free_memory() / 4 * 3;
        cuMemFreeAsync(take(most, LEGACY), LEGACY).ok();
        allocate(most);
    });
}

#[test]
fn another_device_can_be_given_access() {
    Scenario::on("gfx1100,gfx1100").in_context(|| unsafe {
        let (remote, mut location) = (pool(1, 0), device_location(0));
        assert_eq!(
            get(|out| cuMemPoolGetAccess(out, remote, &mut location)),
            CU_MEM_ACCESS_FLAGS_PROT_NONE
        );
        let flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        cuMemPoolSetAccess(remote, &CUmemAccessDesc { location, flags }, 1).ok();
        assert_eq!(get(|out| cuMemPoolGetAccess(out, remote, &mut location)), flags);
        let digits = Digits::new().at(get(|out| cuMemAllocFromPoolAsync(out, 4, remote, LEGACY)));
        assert_eq!(
            pointer_attribute::<i32>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, digits.address),
            1
        );
        write(digits.address, &[1]);
        digits.append(2, LEGACY);
        assert_eq!(digits.take(), 12);
        cuMemFreeAsync(digits.address, LEGACY).ok();
        cuDeviceSetMemPool(0, remote).invalid();
    });
}
