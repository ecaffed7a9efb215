//! Kernels that one of ROCm's libraries has compiled for itself.

use serde_bytes::{ByteBuf, Bytes};

use super::{Cache, Key, Label};
use crate::Config;

/// One entry, in a form that only that library reads. It serves every build of ours.
pub struct LibraryKernels {
    cache: Cache,
    key: Key,
    label: Label,
}

impl LibraryKernels {
    /// The `kind` in such an entry's label.
    pub const KIND: &str = "library";

    pub fn new(config: &Config, library: &str, version: &str) -> Self {
        Self {
            cache: Cache::new(config.storage.clone(), &config.precompiled),
            key: Key::new(&[Self::KIND, library, version].map(str::as_bytes)),
            label: Label {
                kind: Self::KIND.into(),
                compiler: version.into(),
                module: library.into(),
                ..Label::default()
            },
        }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        self.cache.get(&self.key).map(ByteBuf::into_vec)
    }

    pub fn write(&self, contents: &[u8]) {
        self.cache.put(&self.key, &self.label, &Bytes::new(contents));
    }
}
