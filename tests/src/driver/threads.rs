//! Many threads making and destroying things at once.

use super::prelude::*;

/// Uses one of nearly everything, in a context of its own or in the shared one.
unsafe fn work(thread: u32, round: u32, shared_context: usize, shared_kernel: usize) {
    unsafe {
        let own = (thread + round).is_multiple_of(2);
        let context = if own { get(|out| cuCtxCreate_v2(out, 0, 0)) } else { shared_context as _ };
        cuCtxSetCurrent(context).ok();
        let (module, side, done) = (module(), stream(), event());
        let digits =
            Digits { function: function(module, c"scale_add"), address: upload(&[thread]) };
        digits.append(round % 10, CU_STREAM_LEGACY);
        Digits { function: shared_kernel as _, ..digits }.append(9, CU_STREAM_PER_THREAD);
        cuEventRecord(done, CU_STREAM_PER_THREAD).ok();

        cuStreamWaitEvent(side, done, 0).ok();
        let scratch = get(|out| cuMemAllocAsync(out, 4, side));
        cuStreamBeginCapture_v2(side, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).ok();
        cuMemcpyDtoDAsync_v2(scratch, digits.address, 4, side).ok();
        digits.at(scratch).append(8, side);
        cuMemcpyDtoDAsync_v2(digits.address, scratch, 4, side).ok();
        let graph = get(|out| cuStreamEndCapture(side, out));
        let executable = super::graphs::instantiate(graph);
        cuGraphLaunch(executable, side).ok();
        cuMemFreeAsync(scratch, side).ok();
        cuStreamSynchronize(side).ok();
        assert_eq!(word(digits.address), thread * 1000 + round % 10 * 100 + 98);

        cuGraphExecDestroy(executable).ok();
        cuGraphDestroy(graph).ok();
        if own {
            return cuCtxDestroy_v2(context).ok();
        }
        cuEventDestroy_v2(done).ok();
        cuStreamDestroy_v2(side).ok();
        cuModuleUnload(module).ok();
        cuMemFree_v2(digits.address).ok();
    }
}

fn crowd(threads: u32, rounds: u32, kernel: CUkernel) {
    let (context, kernel) = (current() as usize, kernel as usize);
    std::thread::scope(|scope| {
        for thread in 0..threads {
            scope.spawn(move || {
                (0..rounds).for_each(|round| unsafe { work(thread, round, context, kernel) })
            });
        }
    });
}

#[test]
fn threads_share_the_driver() {
    in_context(|| crowd(6, 4, library_kernel(library(), c"scale_add")));
}

#[test]
#[ignore = "takes a minute; run by `cargo xtask accept driver`"]
fn a_crowd_of_threads_leaves_nothing_behind() {
    Scenario::ours().in_context(|| {
        let kernel = library_kernel(library(), c"scale_add");
        let in_use_after_crowd = || {
            crowd(32, 30, kernel);
            unsafe { cuCtxSynchronize() }.ok();
            (unsafe { libc::mallinfo2() }.uordblks, free_memory())
        };
        let measures: Vec<_> = (0..4).map(|_| in_use_after_crowd()).collect();
        let ((heap_before, free_before), (heap_after, free_after)) = (measures[1], measures[3]);
        // That is half a KiB for each round, and every round makes several objects larger than that.
        assert!(heap_after < heap_before + (1 << 20), "{measures:?}");
        assert!(free_after + (2 << 20) > free_before, "{measures:?}");
    });
}
