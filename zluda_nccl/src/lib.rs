//! libnccl: NCCL 2 over RCCL.
//!
//! The two have the same interface, but RCCL knows none of the driver's streams and captures. So an
//! entry point checks its arguments and adds a task to the thread's `group`. Only when that ends
//! does RCCL hear of them, with the streams borrowed from the driver.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]
// The entry points have the parameters of their C functions.
#![allow(clippy::too_many_arguments)]

mod buffers;
mod collectives;
mod communicator;
mod config;
mod creation;
mod ending;
mod error;
mod group;
mod launch;
mod neighbours;
mod rccl;
mod reduction;
mod teams;
mod transfer;

mod exports {
    use std::ffi::*;

    use nccl_sys::*;

    pub(crate) use crate::error::Error;
    use crate::error::*;
    use crate::teams::*;

    type Status = ncclResult_t;

    pub(crate) fn status(result: Result) -> Status {
        result.map_or_else(|Error(status)| status, |()| ncclSuccess)
    }

    /// Each function has a second name that starts with `p`, for profilers that take the first.
    macro_rules! with_twins {
        ([$($by_hand:ident)*] $($name:ident $parameters:tt;)*) => {
            zluda_common::exports! { $($name $parameters;)* }
            pub(crate) const NAMES: &[&str] = &[$(stringify!($by_hand),)* $(stringify!($name),)*];
            with_twins!($($by_hand)* $($name)*);
        };
        ($($name:ident)*) => {$(
            const _: () = {
                #[unsafe(naked)]
                #[unsafe(export_name = concat!("p", stringify!($name)))]
                extern "C" fn twin() {
                    std::arch::naked_asm!("jmp {}", sym $name)
                }
            };
        )*};
    }
    nccl_functions!(with_twins);
}

/// What nearly every entry point uses.
mod prelude {
    pub use std::ffi::c_void;
    pub use std::ptr::null_mut;
    pub use std::sync::Arc;

    pub use nccl_sys::*;
    pub use zluda_common::{Out, entry};

    pub use crate::communicator::{Communicator, Place};
    pub use crate::error::{Error, Result, usable, valid};
    pub use crate::group::Task;
    pub(crate) use crate::{group, rccl};
}
