//! Reading sysfs. A file that is absent, unreadable or malformed has no value: the driver also
//! refuses reads while a GPU sleeps or resets.

use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn join(&self, path: &str) -> Self {
        Self(self.0.join(path))
    }

    pub fn exists(&self) -> bool {
        self.0.is_dir()
    }

    pub fn name(&self) -> Option<&str> {
        self.0.file_name()?.to_str()
    }

    /// The folder that really holds this one, which a link may hide.
    pub fn parent(&self) -> Option<Self> {
        Some(Self(self.0.canonicalize().ok()?.parent()?.to_owned()))
    }

    pub fn children(&self) -> impl Iterator<Item = Self> + use<> {
        self.0.read_dir().into_iter().flatten().flatten().map(|entry| Self(entry.path()))
    }

    pub fn link_target(&self) -> Option<PathBuf> {
        self.0.read_link().ok()
    }

    pub fn text(&self, file: &str) -> Option<String> {
        let bytes = std::fs::read(self.0.join(file)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A decimal number, or a hexadecimal one after `0x`.
    pub fn number<T: TryFrom<i128>>(&self, file: &str) -> Option<T> {
        let text = self.text(file)?;
        let number = match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => text.parse(),
        };
        number.ok()?.try_into().ok()
    }

    pub fn properties(&self, file: &str) -> Option<Properties> {
        let text = self.text(file)?;
        let pairs = text.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((words.next()?.trim_end_matches(':').to_owned(), words.next()?.parse().ok()?))
        });
        Some(Properties(pairs.collect()))
    }
}

/// The numbers in a file whose lines are `name value` or `name: value`.
#[derive(Default)]
pub struct Properties(HashMap<String, u64>);

impl Properties {
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}
