//! A file descriptor that we keep inside somebody else's process.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

/// A program may close all descriptors, and then open its own files under the same numbers. This
/// notices, so that we neither write to nor close what is no longer ours.
#[derive(Debug)]
pub(super) struct Descriptor {
    /// Present until dropped.
    file: Option<File>,
    identity: (u64, u64),
}

impl Descriptor {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        // A duplicate is never number 0, 1 or 2, which a program may write to even after closing.
        let file = File::from(descriptor.as_fd().try_clone_to_owned()?);
        Ok(Self { identity: identity(&file)?, file: Some(file) })
    }

    pub fn get(&self) -> io::Result<&File> {
        let ours = |file: &&File| identity(file).is_ok_and(|identity| identity == self.identity);
        self.file
            .as_ref()
            .filter(ours)
            .ok_or_else(|| io::Error::other("the program closed our connection"))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.get().is_err() {
            let _ = self.file.take().map(File::into_raw_fd);
        }
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}
