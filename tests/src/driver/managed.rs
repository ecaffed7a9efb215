//! Where managed memory goes, on a software GPU with shared virtual memory.

use super::prelude::*;

const MIB: usize = 1 << 20;
const LOG: &str = "events.jsonl";

fn with_migration(gpus: &'static str, body: impl FnOnce()) {
    let scenario = Scenario::ours_on(gpus).in_modes("shared,hidden");
    scenario.with("ZLUDA_SIM_MIGRATIONS", LOG).with("ZLUDA_SIM_COUNTERS", LOG).in_context(body);
}

/// What has happened since the last call: `k` for a kernel of ours, and `>` to the device or `<` to
/// the host with a size in KiB.
fn events() -> String {
    let log = std::fs::read_to_string(LOG).unwrap();
    std::fs::write(LOG, "").unwrap();
    let word = |line: &str| {
        let event: serde_json::Value = serde_json::from_str(line).unwrap();
        match (event["migrated"].as_u64(), event["device"].is_null()) {
            (Some(bytes), true) => Some(format!("<{}", bytes >> 10)),
            (Some(bytes), false) => Some(format!(">{}", bytes >> 10)),
            (None, _) => (!line.contains("__amd_rocclr_")).then(|| "k".to_owned()),
        }
    };
    log.lines().filter_map(word).collect::<Vec<_>>().join(" ")
}

/// Managed memory whose first word counts launches.
struct Counted {
    address: CUdeviceptr,
    function: CUfunction,
}

impl Counted {
    fn new(size: usize) -> Self {
        let address = get(|out| unsafe { cuMemAllocManaged(out, size, CU_MEM_ATTACH_GLOBAL.0) });
        Self { address, function: kernel(c"scale_add") }
    }

    fn launch(&self, stream: CUstream) {
        let arguments = [argument(&self.address), argument(&1), argument(&1)];
        unsafe { launch(self.function, stream, &arguments) }.ok();
    }

    fn run(&self) {
        self.launch(LEGACY);
        unsafe { cuCtxSynchronize() }.ok();
    }

    fn touch(&self) -> u32 {
        unsafe { (self.address as *const u32).read_volatile() }
    }
}

#[test]
fn a_hundred_launches_move_an_array_once() {
    with_migration("gfx1100", || unsafe {
        let (array, _unused) = (Counted::new(8 * MIB), Counted::new(MIB));
        (array.address as *mut u32).write(1000);
        (0..50).for_each(|_| array.launch(LEGACY));
        (0..50).for_each(|_| array.run());
        assert_eq!(events(), format!(">8192{}", " k".repeat(100)));
        assert_eq!(array.touch(), 1100);

        // After the host has taken all of it back, it comes again.
        (array.address as *mut u8).write_bytes(0, 8 * MIB);
        events();
        array.run();
        assert_eq!(events(), ">8192 k");
        cuMemFree_v2(array.address).ok();
    });
}

#[test]
fn a_graph_moves_what_its_kernels_use() {
    with_migration("gfx1100", || unsafe {
        let (array, stream) = (Counted::new(MIB), stream());
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        (0..20).for_each(|_| array.launch(stream));
        let graph = get(|out| cuStreamEndCapture(stream, out));
        cuGraphLaunch(get(|out| cuGraphInstantiateWithFlags(out, graph, 0)), stream).ok();
        cuStreamSynchronize(stream).ok();
        assert_eq!(events(), format!(">1024{}", " k".repeat(20)));
        assert_eq!(array.touch(), 20);
    });
}

#[test]
fn a_math_library_moves_what_it_uses() {
    use crate::blas::prelude::{Outcome, cublasSscal_v2, handle};
    zluda_devkit::rocm_algebra::Algebra::Blas.require().unwrap();
    with_migration("gfx1100", || unsafe {
        let (array, _unused, handle) = (Counted::new(MIB), Counted::new(2 * MIB), handle());
        let first = array.address as *mut f32;
        first.write(1.0);
        (0..3).for_each(|_| Outcome::ok(cublasSscal_v2(handle, 1, &2.0, first, 1)));
        cuCtxSynchronize().ok();
        assert_eq!(events(), ">1024 k k k");
        assert_eq!(f32::from_bits(array.touch()), 8.0);
    });
}

#[test]
fn what_the_host_keeps_touching_stays_with_it() {
    with_migration("gfx1100", || {
        let array = Counted::new(4096);
        for count in 1..=100 {
            array.run();
            assert_eq!(array.touch(), count);
        }
        assert_eq!(events().matches('>').count(), 5);
    });
}

#[test]
fn a_pointer_inside_a_structure_counts() {
    with_migration("gfx1100", || unsafe {
        let (array, out, mut big) = (Counted::new(MIB), allocate(32), [0_u64; 514]);
        big[300] = array.address + 1000;
        let arguments = [argument(&1_u8), argument(&out), argument(&big), argument(&2_u16)];
        launch(kernel(c"echo"), LEGACY, &arguments).ok();
        cuCtxSynchronize().ok();
        assert_eq!(events(), ">1024 k");
    });
}

#[test]
fn a_prefetch_takes_its_turn_in_the_stream_and_the_host_does_not_wait() {
    with_migration("gfx1100", || unsafe {
        let (array, stream) = (Counted::new(4 * MIB), stream());
        let gate = Gate::close(stream);
        cuMemPrefetchAsync(array.address, 4 * MIB, 0, stream).ok();
        array.launch(stream);
        cuMemPrefetchAsync(array.address, 3 * MIB, CU_DEVICE_CPU, stream).ok();
        assert_eq!(events(), "");
        drop(gate);
        cuStreamSynchronize(stream).ok();
        assert_eq!((array.touch(), &*events()), (1, "k >4096 k <3072"));

        cuMemPrefetchAsync(array.address, 4 * MIB, 0, stream).ok();
        cuMemFree_v2(array.address).ok();
    });
}

#[test]
fn advice_keeps_pages_on_the_host() {
    with_migration("gfx1100", || unsafe {
        let array = Counted::new(4 * MIB);
        let advise = |from: usize, size: usize, advice, processor| {
            cuMemAdvise(array.address + (from * MIB) as u64, size * MIB, advice, processor).ok();
        };
        advise(0, 1, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU);
        advise(2, 2, CU_MEM_ADVISE_SET_ACCESSED_BY, 0);
        advise(2, 1, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 0);
        array.run();
        assert_eq!(events(), ">2048 k");
        assert_eq!((array.touch(), &*events()), (1, ""));
    });
}

#[test]
fn an_unused_gpu_does_not_hold_pages_back_and_reaches_them_once_it_is_used() {
    with_migration("gfx1100,gfx1150", || unsafe {
        let array = Counted::new(MIB);
        array.run();
        assert_eq!(events(), ">1024 k");
        cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, 1))).ok();
        Counted { function: kernel(c"scale_add"), ..array }.run();
        assert_eq!((array.touch(), &*events()), (2, "<1024 k"));
    });
}
