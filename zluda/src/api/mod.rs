//! The entry points. Each checks its arguments and calls into `core`.

pub mod arguments;
mod context;
mod copy;
mod device;
mod driver;
mod event;
mod fill;
mod function;
mod graph;
mod image;
mod ipc;
mod jit_options;
mod launch;
mod legacy_launch;
mod library;
mod link;
mod logs;
mod managed;
mod mapping;
mod memory;
pub mod module;
mod occupancy;
mod pointer;
mod pool;
mod stream;
mod stream_value;
