//! Memory and events that two processes share.

use std::process::Command;
use std::{env, fs};

use super::prelude::*;

const HANDLES_VARIABLE: &str = "ZLUDA_TEST_HANDLES";
const SIZE: usize = 2 << 20;

#[derive(Clone, Copy)]
struct Handles {
    memory: CUipcMemHandle,
    ready: CUipcEventHandle,
    done: CUipcEventHandle,
    descriptor: i32,
}

unsafe fn map(physical: CUmemGenericAllocationHandle) -> CUdeviceptr {
    let access =
        CUmemAccessDesc { location: device_location(0), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    unsafe {
        let start = get(|out| cuMemAddressReserve(out, SIZE, 0, 0, 0));
        cuMemMap(start, SIZE, 0, physical, 0).ok();
        cuMemSetAccess(start, SIZE, &access, 1).ok();
        start
    }
}

unsafe fn owner() {
    unsafe {
        let (digits, stream) = (Digits::new(), stream());
        let flags = CU_EVENT_INTERPROCESS.0 | CU_EVENT_DISABLE_TIMING.0;
        let [ready, done] = [(); 2].map(|()| get(|out| cuEventCreate(out, flags)));
        let properties = CUmemAllocationProp {
            type_: CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            location: device_location(0),
            ..Default::default()
        };
        let physical = get(|out| cuMemCreate(out, SIZE, &properties, 0));
        let (mapped, kind) = (map(physical), properties.requestedHandleTypes);
        digits.append(1, stream);
        let descriptor =
            get(|out: *mut i32| cuMemExportToShareableHandle(out.cast(), physical, kind, 0));
        let handles = Handles {
            memory: get(|out| cuIpcGetMemHandle(out, digits.address)),
            ready: get(|out| cuIpcGetEventHandle(out, ready)),
            done: get(|out| cuIpcGetEventHandle(out, done)),
            // Unlike the original, this one is inherited.
            descriptor: libc::dup(descriptor),
        };
        cuIpcOpenMemHandle_v2(ignored(), handles.memory, 1).is(CUDA_ERROR_INVALID_CONTEXT);
        cuIpcGetMemHandle(ignored(), pinned_word().1).invalid();
        cuIpcGetEventHandle(ignored(), event()).is(CUDA_ERROR_INVALID_HANDLE);
        cuIpcCloseMemHandle(digits.address).invalid();

        let gate = Gate::close(stream);
        digits.append(2, stream);
        cuEventRecord(ready, stream).ok();
        let file = env::temp_dir().join(format!("zluda-handles-{}", std::process::id()));
        fs::write(&file, std::mem::transmute::<Handles, [u8; size_of::<Handles>()]>(handles))
            .unwrap();
        let mut guest = Command::new(env::current_exe().unwrap());
        let mut guest =
            guest.args(env::args().skip(1)).env(HANDLES_VARIABLE, &file).spawn().unwrap();
        // The guest removes the file once its work is queued.
        while file.exists() && guest.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        cuEventQuery(done).is(CUDA_ERROR_NOT_READY);
        drop(gate);
        cuEventSynchronize(done).ok();
        assert_eq!((word(digits.address), word(mapped)), (123, 77));
        assert!(guest.wait().unwrap().success());
    }
}

unsafe fn guest(file: &str) {
    unsafe {
        let bytes = fs::read(file).unwrap();
        let handles = bytes.as_ptr().cast::<Handles>().read_unaligned();
        let address = get(|out| cuIpcOpenMemHandle_v2(out, handles.memory, 1));
        assert_eq!(get(|out| cuIpcOpenMemHandle(out, handles.memory, 1)), address);
        cuIpcCloseMemHandle(address).ok();
        cuMemFree_v2(address).invalid();
        let kind = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        let mapped =
            map(get(|out| cuMemImportFromShareableHandle(out, handles.descriptor as _, kind)));
        write(mapped, &[77_u32]);
        let [ready, done] =
            [handles.ready, handles.done].map(|it| get(|out| cuIpcOpenEventHandle(out, it)));
        let (digits, stream) = (Digits::new().at(address), stream());
        cuEventQuery(ready).is(CUDA_ERROR_NOT_READY);
        cuStreamWaitEvent(stream, ready, 0).ok();
        digits.append(3, stream);
        cuEventRecord(done, stream).ok();
        fs::remove_file(file).unwrap();
        cuStreamSynchronize(stream).ok();
        cuIpcCloseMemHandle(address).ok();
        cuIpcCloseMemHandle(address).invalid();
    }
}

#[test]
fn another_process_uses_memory_in_the_order_that_events_give() {
    in_context(|| unsafe {
        env::var(HANDLES_VARIABLE).map_or_else(|_| owner(), |file| guest(&file))
    });
}
