//! Opening RCCL, and its groups.

use std::ffi::CStr;
use std::sync::OnceLock;

use zluda_common::imports::Import;
use zluda_common::rocm::RCCL;
use zluda_math::Context;
use zluda_math::rocm::{find, verdict};

use crate::exports::NAMES;
use crate::prelude::*;

static LIBRARY: OnceLock<Rccl> = OnceLock::new();

pub fn get() -> Result<&'static Rccl> {
    LIBRARY.get().map_or_else(open, Ok)
}

#[cold]
fn open() -> Result<&'static Rccl> {
    let library = find(&RCCL)?.map_err(cannot_run)?;
    Ok(LIBRARY.get_or_init(|| {
        keep_calls_within(&library);
        // SAFETY: this is the RCCL of ROCm 6 or 7.
        unsafe { Rccl::new(library) }
    }))
}

/// RCCL calls some of its own exports, and the loader has bound those names to ours.
fn keep_calls_within(library: &libloading::Library) {
    for name in NAMES {
        // SAFETY: the library is never unloaded, and gets its own function of that name.
        unsafe {
            if let Ok(own) = library.get::<*const ()>(*name)
                && let Some([import]) = Import::find(own.addr(), [name])
            {
                import.redirect(*own);
            }
        }
    }
}

/// Fails unless RCCL can run on the context's device.
pub fn require(context: &Context) -> Result {
    get()?;
    let judged = verdict(&RCCL, context)?;
    judged.map_err(|obstacle| cannot_run(format_args!("this {} {obstacle}", RCCL.name)))
}

fn cannot_run(cause: impl std::fmt::Display) -> Error {
    let text = format!("NCCL cannot run, because {cause}");
    log::error!("{text}");
    Error::explained(ncclSystemError, text)
}

pub fn last_error() -> String {
    // SAFETY: it ignores its argument, and gives a static C string.
    let text =
        |rccl: &Rccl| unsafe { Some(CStr::from_ptr(rccl.ncclGetLastError(null_mut()).ok()?)) };
    LIBRARY.get().and_then(text).unwrap_or_default().to_string_lossy().trim().to_owned()
}

/// Makes the calls in one of RCCL's groups. For non-blocking communicators it ends in progress.
pub fn grouped(calls: impl FnOnce(&Rccl) -> Result) -> Result {
    // SAFETY: there are no arguments.
    grouped_until(calls, |rccl| Ok(unsafe { rccl.ncclGroupEnd() }?))
}

pub fn grouped_until(
    calls: impl FnOnce(&Rccl) -> Result,
    end: impl FnOnce(&Rccl) -> Result,
) -> Result {
    let rccl = get()?;
    // SAFETY: there are no arguments.
    unsafe { rccl.ncclGroupStart() }?;
    let made = calls(rccl);
    made.and(end(rccl))
}

/// Treats a call that is in progress as one that was accepted.
pub fn accepted(outcome: std::result::Result<(), impl Into<Error>>) -> Result {
    match outcome.map_err(Into::into) {
        Err(Error::IN_PROGRESS) => Ok(()),
        outcome => outcome,
    }
}
