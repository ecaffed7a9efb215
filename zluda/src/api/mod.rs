//! The entry points. Each checks its arguments and calls into `core`.

pub mod arguments;
mod context;
mod copy;
mod device;
mod driver;
mod event;
mod fill;
mod function;
mod jit_options;
mod launch;
mod library;
mod memory;
pub mod module;
mod occupancy;
mod pointer;
mod stream;
