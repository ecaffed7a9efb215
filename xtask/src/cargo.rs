//! Running cargo on the workspace.

use std::env;
use std::process::Command;

use zluda_devkit::{host, workspace};

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    pub fn option(self) -> &'static str {
        match self {
            Self::Debug => "--profile=dev",
            Self::Release => "--profile=release",
        }
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
        }
    }
}

pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = host::command(env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` set these for us. Build scripts that watch them would run again whenever the
    // user went from `cargo xtask` to plain `cargo`.
    for (name, _) in env::vars_os() {
        let is_ours =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_ours) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace()).arg(subcommand);
    cargo
}
