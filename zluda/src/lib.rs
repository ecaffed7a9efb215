//! The CUDA driver API over HIP.
