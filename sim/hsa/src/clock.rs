//! The clocks that the runtime and its GPUs share.

/// Timestamps and timeouts count nanoseconds.
pub const SYSTEM_FREQUENCY: u64 = 1_000_000_000;
/// The rate of the clock that kernels read.
pub const GPU_FREQUENCY: u64 = 100_000_000;

/// The system timestamp, which is the same in every process.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * SYSTEM_FREQUENCY + time.tv_nsec as u64
}

pub fn gpu_now() -> u64 {
    now() / (SYSTEM_FREQUENCY / GPU_FREQUENCY)
}
