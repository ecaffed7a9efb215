//! Contexts, their stacks, and what goes with them.

use super::prelude::*;

fn primary_state() -> (u32, i32) {
    get_both(|flags, active| unsafe { cuDevicePrimaryCtxGetState(0, flags, active) })
}

#[test]
fn each_thread_has_a_stack() {
    in_context(|| unsafe {
        let primary = current();
        let first = get(|out| cuCtxCreate_v3(out, null_mut(), 0, 0, 0));
        let second = get(|out| cuCtxCreate_v4(out, null_mut(), 0, 0));
        assert_ne!(get(|out| cuCtxGetId(first, out)), get(|out| cuCtxGetId(null_mut(), out)));
        assert_eq!(get(|out| cuCtxGetApiVersion(first, out)), 3020);
        assert_eq!(get(|out| cuCtxGetDevice_v2(out, first)), 0);
        cuCtxSynchronize_v2(first).ok();
        std::thread::spawn(|| assert!(current().is_null())).join().unwrap();

        assert_eq!(get(|out| cuCtxPopCurrent(out)), second);
        cuCtxSetCurrent(second).ok();
        cuCtxPushCurrent(first).ok();
        cuCtxDestroy(first).ok();
        assert_eq!(current(), second);
        cuCtxSetCurrent(null_mut()).ok();
        assert_eq!(current(), primary);
        cuCtxPopCurrent_v2(null_mut()).ok();
        cuCtxPopCurrent_v2(ignored()).is(CUDA_ERROR_INVALID_CONTEXT);
        cuCtxGetDevice(ignored()).is(CUDA_ERROR_INVALID_CONTEXT);
        cuCtxSynchronize().is(CUDA_ERROR_INVALID_CONTEXT);
        cuCtxPushCurrent_v2(null_mut()).invalid();
        cuCtxDestroy_v2(primary).is(CUDA_ERROR_INVALID_CONTEXT);
        cuCtxCreate_v2(ignored(), 0, 99).is(CUDA_ERROR_INVALID_DEVICE);
        cuCtxCreate_v2(ignored(), CU_CTX_SCHED_SPIN.0 | CU_CTX_SCHED_YIELD.0, 0).invalid();
    });
}

#[test]
fn destruction_frees_what_the_context_owns_and_nothing_else() {
    Scenario::ours().in_context(|| unsafe {
        let (kept, size) = (Digits::new(), 256 << 20);
        let doomed = get(|out| cuCtxCreate_v2(out, 0, 0));
        let (memory, stream, event, module) = (allocate(size), stream(), event(), module());
        let (count, free) = (function(module, c"count"), free_memory());
        launch(count, stream, &[]).ok();
        cuCtxPushCurrent_v2(doomed).ok();
        cuCtxDestroy_v2(doomed).ok();

        // It was on the stack twice.
        assert_eq!(current(), doomed);
        cuCtxSynchronize().is(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        cuCtxPopCurrent_v2(ignored()).ok();
        assert!(free_memory() > free + size / 2);
        cuMemFree_v2(memory).invalid();
        cuStreamQuery(stream).is(CUDA_ERROR_INVALID_HANDLE);
        cuEventQuery(event).is(CUDA_ERROR_INVALID_HANDLE);
        cuModuleUnload(module).is(CUDA_ERROR_INVALID_HANDLE);
        launch(count, LEGACY, &[]).is(CUDA_ERROR_INVALID_HANDLE);
        cuCtxSetCurrent(doomed).is(CUDA_ERROR_INVALID_CONTEXT);
        cuCtxDestroy_v2(doomed).is(CUDA_ERROR_INVALID_CONTEXT);
        kept.append(2, LEGACY);
        assert_eq!(kept.take(), 2);
    });
}

#[test]
fn handles_of_the_wrong_type_are_refused() {
    Scenario::ours().in_context(|| unsafe {
        cuStreamSynchronize(event().cast()).is(CUDA_ERROR_INVALID_HANDLE);
        cuEventSynchronize(stream().cast()).is(CUDA_ERROR_INVALID_HANDLE);
        cuCtxSetCurrent(module().cast()).is(CUDA_ERROR_INVALID_CONTEXT);
        launch(module().cast(), LEGACY, &[]).is(CUDA_ERROR_INVALID_HANDLE);
        cuGraphLaunch(get(|out| cuGraphCreate(out, 0)).cast(), LEGACY).invalid();
        cuStreamQuery(ignored::<u64>().cast()).is(CUDA_ERROR_INVALID_HANDLE);
    });
}

#[test]
fn the_primary_context_is_counted_and_keeps_its_handle() {
    Scenario::default().run(|| unsafe {
        cuInit(0).ok();
        assert_eq!(primary_state().1, 0);
        cuDevicePrimaryCtxRelease_v2(0).is(CUDA_ERROR_INVALID_CONTEXT);
        let blocking = CU_CTX_SCHED_BLOCKING_SYNC.0;
        cuDevicePrimaryCtxSetFlags(0, blocking).ok();
        let primary = get(|out| cuDevicePrimaryCtxRetain(out, 0));
        assert!(current().is_null());
        assert_eq!(primary_state(), (blocking, 1));
        cuDevicePrimaryCtxSetFlags(0, 0).is(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE);
        cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_YIELD.0).ok();

        assert_eq!(get(|out| cuDevicePrimaryCtxRetain(out, 0)), primary);
        cuCtxSetCurrent(primary).ok();
        assert_eq!(get(|out| cuCtxGetFlags(out)) & CU_CTX_SCHED_MASK.0, CU_CTX_SCHED_YIELD.0);
        let memory = upload(&[1]);
        cuDevicePrimaryCtxRelease_v2(0).ok();
        assert_eq!(word(memory), 1);
        cuDevicePrimaryCtxRelease(0).ok();
        assert_eq!(primary_state().1, 0);
        cuMemAlloc_v2(ignored(), 4).is(CUDA_ERROR_CONTEXT_IS_DESTROYED);

        assert_eq!(get(|out| cuDevicePrimaryCtxRetain(out, 0)), primary);
        cuMemFree_v2(memory).invalid();
        let (memory, id) = (upload(&[2]), get(|out| cuCtxGetId(primary, out)));
        cuDevicePrimaryCtxReset(0).ok();
        assert_eq!(primary_state().1, 0);
        get(|out| cuDevicePrimaryCtxRetain(out, 0));
        cuMemFree_v2(memory).invalid();
        assert_ne!(get(|out| cuCtxGetId(primary, out)), id);
    });
}

#[test]
fn settings_read_back() {
    in_context(|| unsafe {
        for (limit, value) in [
            (CU_LIMIT_STACK_SIZE, 4096),
            (CU_LIMIT_PRINTF_FIFO_SIZE, 4 << 20),
            (CU_LIMIT_MALLOC_HEAP_SIZE, 32 << 20),
        ] {
            cuCtxSetLimit(limit, value).ok();
            assert_eq!(get(|out| cuCtxGetLimit(out, limit)), value);
        }
        cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1 << 40).invalid();
        cuCtxGetLimit(ignored(), CUlimit_enum(999)).invalid();
        cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1).ok();
        assert_eq!(get(|out| cuCtxGetCacheConfig(out)), CU_FUNC_CACHE_PREFER_L1);
        cuCtxSetCacheConfig(CUfunc_cache_enum(99)).invalid();
        cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE).ok();
        assert_eq!(
            get(|out| cuCtxGetSharedMemConfig(out)),
            CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE
        );
        cuCtxSetFlags(CU_CTX_SYNC_MEMOPS.0).ok();
        assert_ne!(get(|out| cuCtxGetFlags(out)) & CU_CTX_SYNC_MEMOPS.0, 0);
        for hint in [cuProfilerStart, cuProfilerStop, cuCtxResetPersistingL2Cache] {
            hint().ok();
        }
    });
}

#[test]
fn a_larger_stack_allows_deeper_recursion() {
    const RECURSIVE: &CStr = c".version 8.0
.target sm_75
.address_size 64
// The sum of the numbers up to n, each of which waits in its own frame.
.func (.reg .u32 %sum) sum(.reg .u32 %n)
{
    .local .u32 kept;
    .reg .pred %p;
    .reg .u32 %r;
    mov.u32 %sum, 0;
    setp.eq.u32 %p, %n, 0;
    @%p ret;
    st.volatile.local.u32 [kept], %n;
    sub.u32 %r, %n, 1;
    call (%sum), sum, (%r);
    ld.volatile.local.u32 %r, [kept];
    add.u32 %sum, %sum, %r;
    ret;
}
.entry recurse(.param .u64 value)
{
    .reg .u64 %rd;
    .reg .u32 %r;
    ld.param.u64 %rd, [value];
    ld.u32 %r, [%rd];
    call (%r), sum, (%r);
    st.u32 [%rd], %r;
    ret;
}";
    in_context(|| unsafe {
        let module = get(|out| cuModuleLoadData(out, RECURSIVE.as_ptr().cast()));
        let (recurse, value) = (function(module, c"recurse"), upload(&[4_u32]));
        launch(recurse, LEGACY, &[argument(&value)]).ok();
        assert_eq!(word(value), 10);
        cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 64 << 10).ok();
        write(value, &[500_u32]);
        launch(recurse, LEGACY, &[argument(&value)]).ok();
        assert_eq!(word(value), 500 * 501 / 2);
    });
}

#[test]
fn a_trap_is_sticky_until_the_context_is_reset() {
    Scenario::ours().in_context(|| unsafe {
        let (primary, memory, done) = (current(), allocate(4), event());
        let bystander = get(|out| cuCtxCreate_v2(out, 0, 0));
        let digits = Digits::new();
        cuCtxSetCurrent(primary).ok();

        let gate = Gate::close(LEGACY);
        launch(kernel(c"give_up"), LEGACY, &[]).ok();
        cuEventRecord(done, LEGACY).ok();
        cuLaunchHostFunc(LEGACY, Some(note_call), null_mut()).ok();
        drop(gate);
        cuCtxSynchronize().is(CUDA_ERROR_LAUNCH_FAILED);
        cuEventSynchronize(done).is(CUDA_ERROR_LAUNCH_FAILED);
        cuMemcpyDtoH_v2(ignored::<u32>().cast(), memory, 4).is(CUDA_ERROR_LAUNCH_FAILED);
        cuMemAlloc_v2(ignored(), 4).is(CUDA_ERROR_LAUNCH_FAILED);
        assert!(take_calls().is_empty());

        cuCtxSetCurrent(bystander).ok();
        digits.append(1, LEGACY);
        assert_eq!(digits.take(), 1);

        cuDevicePrimaryCtxReset_v2(0).ok();
        cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, 0))).ok();
        let digits = Digits::new();
        digits.append(2, LEGACY);
        assert_eq!(digits.take(), 2);
    });
}
