//! Letting HIP come to rest before its destructors run.
//!
//! HIP deletes its devices at exit while a thread of the HSA runtime may still be retiring
//! finished commands, which refer to those devices. Now and then that ends a correct program with
//! a segmentation fault.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hsa_sys::*;
use zluda_common::rocm;

use super::context::CONTEXTS;
use super::stream;

/// A kernel or a callback may never end, and the process must.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn settle() {
    let contexts: Vec<_> = CONTEXTS.entries().into_iter().map(|(_, context)| context).collect();
    wait_until(|| !contexts.iter().any(|context| stream::any_is_busy(context)));
    for context in &contexts {
        context.printer.flush();
    }
    if send_handler().is_some() {
        wait_until(|| HANDLER_RAN.load(Ordering::Acquire));
    }
}

fn wait_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(100));
    }
}

static HANDLER_RAN: AtomicBool = AtomicBool::new(false);

/// One thread runs all signal handlers, the older first. So once it has run one of ours, it has
/// finished with HIP's. A stream callback would not do: HIP has work left after calling it.
fn send_handler() -> Option<()> {
    type Create =
        unsafe extern "C" fn(i64, u32, *const hsa_agent_t, *mut hsa_signal_t) -> hsa_status_t;
    type Watch = unsafe extern "C" fn(
        hsa_signal_t,
        hsa_signal_condition_t,
        i64,
        hsa_amd_signal_handler,
        *mut c_void,
    ) -> hsa_status_t;
    extern "C" fn handler(_: i64, _: *mut c_void) -> bool {
        HANDLER_RAN.store(true, Ordering::Release);
        false
    }
    let (hsa, mut signal) = (rocm::loaded_hsa()?, hsa_signal_t::default());
    // SAFETY: the types are those of HSA's headers, and HIP has started the runtime.
    unsafe {
        let create = hsa.get::<Create>("hsa_signal_create").ok()?;
        let watch = hsa.get::<Watch>("hsa_amd_signal_async_handler").ok()?;
        let sent = create(0, 0, null(), &mut signal) == HSA_STATUS_SUCCESS
            && watch(signal, HSA_SIGNAL_CONDITION_EQ, 0, Some(handler), null_mut())
                == HSA_STATUS_SUCCESS;
        sent.then_some(())
    }
}
