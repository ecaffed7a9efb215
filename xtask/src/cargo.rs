//! Running cargo on the workspace.

use std::env;
use std::process::Command;

use anyhow::Result;
use zluda_devkit::llvm::Llvm;
use zluda_devkit::process::search_path;
use zluda_devkit::{host, workspace};

pub const COMPILER_PACKAGE: &str = "zluda_compiler";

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

/// For a selection of packages that includes the compiler.
pub fn cargo_with(llvm: Llvm, subcommand: &str) -> Result<Command> {
    let mut cargo = cargo(subcommand);
    select(llvm, &mut cargo)?;
    Ok(cargo)
}

/// Has `cargo` build the compiler with `llvm`.
pub fn select(llvm: Llvm, cargo: &mut Command) -> Result<()> {
    if llvm != Llvm::DEFAULT {
        cargo.args(["--no-default-features", "--features"]);
        cargo.arg(format!("{COMPILER_PACKAGE}/llvm-{llvm}"));
    }
    // The default needs no variable, and so is not built again by a plain `cargo`.
    if llvm != Llvm::DEFAULT || llvm != Llvm::of_host() {
        cargo.env(llvm.prefix_variable(), llvm.prefix()?);
    }
    // The compiler's tests link LLVM too.
    if let Some(private) = llvm.private_libraries()? {
        let folders = host::library_folders().chain([private]);
        cargo.env("LD_LIBRARY_PATH", search_path("LD_LIBRARY_PATH", folders));
    }
    Ok(())
}
