//! Devices, contexts and what they own.
//!
//! A handle table holds each object that the program can name. Removing it from there makes the
//! handle stale, and HIP's object goes when the last call that uses it has returned.

pub mod attributes;
mod bad_access;
mod comgr;
mod connections;
pub mod context;
pub mod cooperative;
pub mod current;
pub mod device;
mod device_runtime;
pub mod driver;
pub mod environment;
pub mod event;
mod exit;
pub mod fault;
pub mod function;
mod function_attributes;
mod function_pointers;
pub mod graph;
pub mod heap;
mod hollow;
mod host_words;
mod hsa;
pub mod image;
pub mod ipc;
pub mod launch;
mod legacy_order;
pub mod lent_queue;
pub mod library;
pub mod library_call;
pub mod link;
pub mod local_storage;
pub mod logs;
pub mod memory;
pub mod module;
pub mod no_ptx;
pub mod occupancy;
pub mod operation;
pub mod print;
pub mod program;
pub mod quirks;
pub mod reaper;
mod seating;
mod stack;
mod stranded;
pub mod stream;
mod stream_lock;
pub mod stream_value;
mod striding;
mod turns;
pub mod variables;
mod visibility;
mod worker;

use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::Error;

/// A pointer that we only store and hand back, or that HIP lets any thread use.
#[repr(transparent)]
pub struct Raw<T>(pub *mut T);

impl<T> Clone for Raw<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

// SAFETY: see above.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: see above.
unsafe impl<T> Sync for Raw<T> {}

/// A number that no other object of this process has had.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The result of a HIP call that fills in one value.
pub fn output<T>(
    mut value: T,
    call: impl FnOnce(&mut T) -> Result<(), hip_sys::Error>,
) -> Result<T, Error> {
    call(&mut value)?;
    Ok(value)
}

/// For the result of a clean-up, whose failure nobody could act on.
pub fn tolerate(result: Result<(), impl Into<Error>>) {
    if let Err(error) = result.map_err(Into::into) {
        log::debug!("a clean-up failed with {error:?}");
    }
}
