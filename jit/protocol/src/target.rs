//! The GPUs that the compiler writes code for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// An RDNA processor, such as `gfx1100`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target(u16);

const PROCESSORS: [u16; 21] = [
    1010, 1011, 1012, 1013, 1030, 1031, 1032, 1033, 1034, 1035, 1036, 1100, 1101, 1102, 1103, 1150,
    1151, 1152, 1153, 1200, 1201,
];

impl Target {
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.into_iter().map(Self)
    }

    /// The digits of the name: 1100 for `gfx1100`.
    pub fn number(self) -> u16 {
        self.0
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}", self.0)
    }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    /// Accepts HIP's feature suffixes (`gfx1010:xnack-`): our code runs with either setting.
    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let processor = name.split_once(':').map_or(name, |(processor, _)| processor);
        Self::all()
            .find(|target| target.to_string() == processor)
            .ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}

#[derive(Debug)]
pub struct UnknownTarget(String);

impl fmt::Display for UnknownTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known: Vec<_> = Target::all().map(|target| target.to_string()).collect();
        write!(f, "{} is not a supported GPU; these are: {}", self.0, known.join(", "))
    }
}

impl std::error::Error for UnknownTarget {}
