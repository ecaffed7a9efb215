//! What the testers that generate CUDA C++ share.

pub mod driver;
pub mod random;
pub mod source;
pub mod worker;
