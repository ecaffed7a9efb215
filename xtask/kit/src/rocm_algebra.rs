//! ROCm's linear algebra. It is too large for everyone to fetch, so whatever needs a part asks.

use std::path::PathBuf;

use anyhow::Result;

use crate::nvidia;
use crate::rocm::{Parts, Release, Rocm};

const SHARED_OBJECTS: &[&str] = &["*.so*"];
const HEADERS: &[&str] = &["./usr/include/*"];

#[derive(Clone, Copy, Debug)]
pub enum Algebra {
    /// rocBLAS and hipBLASLt, with only the kernels for the software GPUs.
    Blas,
    /// MIOpen, without the databases that tune it for some GPUs.
    Convolution,
    Sparse,
    Solver,
}

impl Algebra {
    pub const ALL: [Self; 4] = [Self::Blas, Self::Convolution, Self::Sparse, Self::Solver];

    fn parts(self, release: Release) -> Parts<'static> {
        const HIPBLASLT: &str = "*/libhipblaslt.so*";
        const HELPERS: &str = "*/library/hipblaslt*";
        const INDEX: &str = "*Mapping.dat";
        match (self, release) {
            (Self::Blas, Release::V6) => &[
                ("librocblas4", &["*.so*", "*gfx1030*", "*gfx1100*", "*fallback.dat"]),
                ("libroctx64-4", SHARED_OBJECTS),
                (
                    "libhipblaslt1",
                    &[HIPBLASLT, "*gfx1100*", "*gfx1150*", "*gfx1201*", HELPERS, INDEX],
                ),
            ],
            // This hipBLASLt has no kernels for gfx1150.
            (Self::Blas, Release::V7) => &[
                ("librocblas5", &["*.so*", "*gfx1030*", "*gfx1100*", "*gfx1201*", "*fallback.dat"]),
                ("libhipblaslt1", &[HIPBLASLT, "*gfx1100*", "*gfx1201*", HELPERS, INDEX]),
            ],
            (Self::Convolution, _) => &[
                ("libmiopen1", SHARED_OBJECTS),
                ("libboost-atomic1.90.0", SHARED_OBJECTS),
                ("libboost-filesystem1.90.0", SHARED_OBJECTS),
            ],
            (Self::Solver, _) => &[("librocsolver0", SHARED_OBJECTS), ("libfmt11", SHARED_OBJECTS)],
            (Self::Sparse, _) => &[("librocsparse1", SHARED_OBJECTS)],
        }
    }

    /// Makes it available to programs. A system's ROCm has to bring its own.
    pub fn require(self) -> Result<()> {
        if nvidia::is_under_test() { Ok(()) } else { self.require_for(&Rocm::get()?) }
    }

    pub fn require_for(self, rocm: &Rocm) -> Result<()> {
        if let Self::Convolution | Self::Solver = self {
            Self::Blas.require_for(rocm)?;
        }
        if rocm.is_private {
            rocm.release.parts(self.parts(rocm.release))?;
        }
        Ok(())
    }

    /// Where the private library is, or will be once it is [required](Self::require).
    pub fn folder(self, release: Release) -> Result<PathBuf> {
        Ok(release.parts_folder(self.parts(release))?.join("lib"))
    }

    /// The include folder with the headers of all of them.
    pub fn headers(rocm: &Rocm) -> Result<PathBuf> {
        const PACKAGES: Parts = &[
            ("librocblas-dev", HEADERS),
            ("librocsparse-dev", HEADERS),
            ("librocsolver-dev", HEADERS),
            ("libmiopen-dev", HEADERS),
            ("libhipblaslt-dev", HEADERS),
            ("libhipblas-common-dev", HEADERS),
        ];
        let prefix =
            if rocm.is_private { rocm.release.parts(PACKAGES)? } else { rocm.prefix.clone() };
        Ok(prefix.join("include"))
    }
}
