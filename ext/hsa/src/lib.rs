//! Types and constants of the HSA runtime interface, with AMD's extensions.
//!
//! Every C enum is a newtype, and its values are constants beside it: `HSA_STATUS_SUCCESS` is an
//! `hsa_status_t`. AMD's extensions add values in enums of their own, so compare those by `.0`.

#![no_std]

#[allow(nonstandard_style, clippy::undocumented_unsafe_blocks)]
mod types;

pub use types::*;

// The sizes that the hardware, and HIP's casts, rely on.
const _: () = {
    assert!(size_of::<hsa_kernel_dispatch_packet_t>() == 64);
    assert!(size_of::<hsa_barrier_and_packet_t>() == 64);
    assert!(size_of::<hsa_queue_t>() == 40);
    assert!(size_of::<amd_queue_t>() == 256 && align_of::<amd_queue_t>() == 64);
    assert!(size_of::<amd_signal_t>() == 64 && align_of::<amd_signal_t>() == 64);
};
