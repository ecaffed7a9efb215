//! Bindings for HIP, opened at run time.
