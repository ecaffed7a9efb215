//! Writing installed files, with modes that do not depend on the umask.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

pub const PROGRAM: u32 = 0o755;
pub const DATA: u32 = 0o644;

/// Makes `folder` and its missing parents. Those that exist keep their modes.
pub fn make_folder(folder: &Path) -> Result<()> {
    if folder.is_dir() || folder.as_os_str().is_empty() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), make_folder)?;
    fs::create_dir(folder)
        .and_then(|()| fs::set_permissions(folder, Permissions::from_mode(PROGRAM)))
        .with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// Replaces `path` in one step. A program that has the old file mapped keeps it, and runs on.
pub fn write(path: &Path, mode: u32, mut contents: impl Read) -> Result<()> {
    let folder = path.parent().context("a file needs a folder")?;
    make_folder(folder)?;
    let mut replace = || {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut contents, draft.as_file_mut())?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn copy(from: &Path, to: &Path, mode: u32) -> Result<()> {
    write(to, mode, File::open(from).with_context(|| format!("cannot read {}", from.display()))?)
}
