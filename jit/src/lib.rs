//! Fatbins, the kernel cache and the pool of compiler processes.
