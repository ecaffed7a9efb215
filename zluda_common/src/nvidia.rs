//! NVIDIA's libraries, by file name.

/// Libraries that carry their own machine code or talk to NVIDIA's kernel driver, and so work only
/// where we replace them. The runtime, NVRTC and nvJitLink are not among them.
const NEED_NVIDIA_HARDWARE: [&str; 19] = [
    "libcublas",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcufile",
    "libcupti",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvblas",
    "libnvcuvid",
    "libnvidia-",
    "libnvinfer",
    "libnvjpeg",
    "libnvoptix",
    "libnvshmem",
];

/// Libraries that run as they are, and hold no kernels of the program's.
const TOOLKIT: [&str; 5] = ["libcudart.", "libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"];

pub fn needs_replacing(name: &str) -> bool {
    name.starts_with("libcuda.so") || NEED_NVIDIA_HARDWARE.iter().any(|stem| name.starts_with(stem))
}

pub fn is_nvidia_library(name: &str) -> bool {
    needs_replacing(name) || TOOLKIT.iter().any(|stem| name.starts_with(stem))
}

/// What a user can do about one that zluda does not replace.
pub const WAY_AROUND: &str = "turn off the program's use of it, or use a build that does without";
