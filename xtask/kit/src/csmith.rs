//! Debian's Csmith, which generates C programs.

use std::path::PathBuf;

use anyhow::Result;

use crate::cache;
use crate::registry::debian::{Archive, Suite};

/// The folder with `bin/csmith` and `include/csmith`.
pub fn prefix() -> Result<PathBuf> {
    let root = cache::folder("csmith", |root| {
        Archive::open(Suite::Host)?.unpack(&["csmith", "libcsmith-dev"], root)
    })?;
    Ok(root.join("usr"))
}
