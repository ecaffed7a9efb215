//! Many threads making and destroying things at once.

use std::cell::OnceCell;
use std::panic::catch_unwind;
use std::process::abort;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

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
#[ignore = "run by `cargo xtask accept driver`"]
fn ten_minutes_of_a_crowd_leave_nothing_behind() {
    const DURATION: Duration = Duration::from_secs(600);
    // Freed blocks in a thread's cache would count as used.
    let scenario = Scenario::ours().with("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    scenario.within(3 * DURATION).in_context(|| {
        let (kernel, start) = (library_kernel(library(), c"scale_add"), Instant::now());
        let (context, kernel) = (current() as usize, kernel as usize);
        let (pause, goes_on, mut measures) = (Barrier::new(33), AtomicBool::new(true), Vec::new());
        std::thread::scope(|scope| {
            for thread in 0..32 {
                let (pause, goes_on) = (&pause, &goes_on);
                scope.spawn(move || {
                    while goes_on.load(Ordering::Relaxed) {
                        let round = |round| unsafe { work(thread, round, context, kernel) };
                        // The others would wait for ever for a thread that has failed.
                        catch_unwind(|| (0..30).for_each(round)).unwrap_or_else(|_| abort());
                        pause.wait();
                        pause.wait();
                    }
                });
            }
            while goes_on.load(Ordering::Relaxed) {
                pause.wait();
                unsafe { cuCtxSynchronize() }.ok();
                measures.push((unsafe { libc::mallinfo2() }.uordblks, free_memory()));
                goes_on.store(start.elapsed() < DURATION || measures.len() < 6, Ordering::Relaxed);
                pause.wait();
            }
        });
        // The first rounds fill the reserves of streams and of compiler processes.
        let ((heap_before, free_before), (heap_after, free_after)) =
            (measures[2], measures[measures.len() - 1]);
        assert!(heap_after < heap_before + (1 << 20), "from {heap_before} to {heap_after}");
        assert!(free_after + (2 << 20) > free_before, "from {free_before} to {free_after}");
    });
}

#[test]
fn a_thread_s_destructors_can_use_the_driver() {
    struct Last(usize);
    impl Drop for Last {
        fn drop(&mut self) {
            unsafe { cuCtxSetCurrent(self.0 as _) }.ok();
            let digits = Digits::new();
            unsafe { digits.append(7, CU_STREAM_PER_THREAD) };
            note_call(digits.take() as _);
        }
    }
    thread_local!(static LAST: OnceCell<Last> = const { OnceCell::new() });
    in_context(|| {
        let context = current() as usize;
        let thread = std::thread::spawn(move || unsafe {
            // This comes before the driver's own variables, and so is destroyed after them.
            LAST.with(|last| _ = last.set(Last(context)));
            cuCtxSetCurrent(context as _).ok();
            Digits::new().append(1, CU_STREAM_PER_THREAD);
        });
        thread.join().unwrap();
        assert_eq!(take_calls(), [7]);
    });
}

#[test]
fn another_threads_work_cannot_land_within_a_graph() {
    race_with_a_graph(|| [stream(); 2]);
}

#[test]
fn nor_can_it_between_the_legacy_stream_and_a_blocking_one() {
    race_with_a_graph(|| [LEGACY, blocking_stream()]);
}

#[test]
fn nor_between_a_blocking_stream_and_the_legacy_one() {
    race_with_a_graph(|| [blocking_stream(), LEGACY]);
}

/// One thread launches graphs in the first stream, and another kernels in the second.
fn race_with_a_graph(streams: fn() -> [CUstream; 2]) {
    in_context(|| unsafe {
        let ([for_graphs, for_kernels], stream, digits) = (streams(), stream(), Digits::new());
        let scale_add = move |stream, function, factor: u32, term: i32| {
            launch(
                function,
                stream,
                &[argument(&digits.address), argument(&factor), argument(&term)],
            )
            .ok();
        };
        // This leaves the word at zero, unless it is tripled on the way.
        let graph = super::capturing::capture(stream, || {
            [1, 1, 1, 1, -4]
                .into_iter()
                .for_each(|term| scale_add(stream, digits.function, 1, term));
        });
        let executable = super::graphs::instantiate(graph);
        let (start, shared) =
            (Barrier::new(2), [current().addr(), for_kernels.addr(), digits.function.addr()]);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| {
                cuCtxSetCurrent(shared[0] as _).ok();
                // The stream favours the first thread to use it, and must take that back.
                scale_add(shared[1] as _, shared[2] as _, 3, 0);
                start.wait();
                for _ in 0..50 {
                    // Waking up interrupts the other thread, even where they share a core.
                    std::thread::sleep(Duration::from_micros(100));
                    (0..5).for_each(|_| scale_add(shared[1] as _, shared[2] as _, 3, 0));
                }
            });
            start.wait();
            let rounds = (0..2000).take_while(|_| !other.is_finished());
            rounds.for_each(|_| cuGraphLaunch(executable, for_graphs).ok());
        });
        assert_eq!(digits.take(), 0);
    });
}
