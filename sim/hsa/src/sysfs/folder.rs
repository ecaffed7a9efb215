//! The private folder through which one user's processes share a simulated machine.

use crate::agent::Gpu;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

/// Holds the folder's lock, so no other process changes it meanwhile.
pub struct Folder {
    pub path: PathBuf,
    lock: File,
}

impl Folder {
    /// Each list of GPUs is a machine of its own.
    pub fn open(gpus: &[Gpu]) -> io::Result<Self> {
        // SAFETY: `geteuid` has no preconditions.
        let user = unsafe { libc::geteuid() };
        let own = std::path::absolute(std::env::temp_dir())?.join(format!("zluda-sim-{user}"));
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", own.display()));
        match DirBuilder::new().mode(0o700).create(&own) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(named(error)),
            _ => {}
        }
        let found = fs::symlink_metadata(&own).map_err(named)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(named(io::Error::other("not a private folder of this user")));
        }
        let path = own.join(gpus.iter().map(|gpu| gpu.model.name).collect::<Vec<_>>().join(","));
        fs::create_dir_all(path.join("records")).map_err(named)?;
        let lock = File::open(&path).map_err(named)?;
        lock.lock().map_err(named)?;
        Ok(Self { path, lock })
    }

    /// Where each process keeps the record of its use.
    pub fn records(&self) -> PathBuf {
        self.path.join("records")
    }

    /// Readers take no lock, so a file is replaced in one step.
    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let path = self.path.join(name);
        if fs::read(&path).is_ok_and(|current| current == text.as_bytes()) {
            return Ok(());
        }
        let draft = self.path.join("draft");
        fs::write(&draft, text)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::rename(draft, path)
    }

    /// Both names start at the folder. The link is relative, so the tree can be mounted elsewhere.
    pub fn link(&self, name: &str, target: &str) -> io::Result<()> {
        let path = self.path.join(name);
        if path.is_symlink() {
            return Ok(());
        }
        let shared = name.split('/').zip(target.split('/')).take_while(|(a, b)| a == b).count();
        let shared = shared.min(name.matches('/').count()).min(target.matches('/').count());
        let up = std::iter::repeat_n("..", name.matches('/').count() - shared);
        path.parent().map(fs::create_dir_all).transpose()?;
        let relative: PathBuf = up.chain(target.split('/').skip(shared)).collect();
        std::os::unix::fs::symlink(relative, path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread forked meanwhile shares the lock.
        let _ = self.lock.unlock();
    }
}
