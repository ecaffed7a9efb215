//! The kinds of generator, and what cuRAND allows of each.

use cuda_math_sys::curand::*;
use rocm_math_sys::rocrand::*;

use zluda_math::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GeneratorType {
    Xorwow,
    Mrg32k3a,
    Philox,
    Twister(Algorithm),
    Sobol(Variant),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Mtgp32,
    Mt19937,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variant {
    /// Whether its raw values have 64 bits.
    pub wide: bool,
    pub scrambled: bool,
}

use Algorithm::*;

impl Algorithm {
    pub fn rocrand(self) -> rocrand_rng_type {
        match self {
            Mtgp32 => ROCRAND_RNG_PSEUDO_MTGP32,
            Mt19937 => ROCRAND_RNG_PSEUDO_MT19937,
        }
    }
}

impl GeneratorType {
    pub fn from_c(kind: curandRngType_t) -> Result<Self> {
        let sobol = |wide, scrambled| Self::Sobol(Variant { wide, scrambled });
        Ok(match kind {
            CURAND_RNG_PSEUDO_DEFAULT | CURAND_RNG_PSEUDO_XORWOW => Self::Xorwow,
            CURAND_RNG_PSEUDO_MRG32K3A => Self::Mrg32k3a,
            CURAND_RNG_PSEUDO_MTGP32 => Self::Twister(Mtgp32),
            CURAND_RNG_PSEUDO_MT19937 => Self::Twister(Mt19937),
            CURAND_RNG_PSEUDO_PHILOX4_32_10 => Self::Philox,
            CURAND_RNG_QUASI_DEFAULT | CURAND_RNG_QUASI_SOBOL32 => sobol(false, false),
            CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 => sobol(false, true),
            CURAND_RNG_QUASI_SOBOL64 => sobol(true, false),
            CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 => sobol(true, true),
            _ => return Err(Error::InvalidType),
        })
    }

    pub fn is_quasi(self) -> bool {
        matches!(self, Self::Sobol(_))
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Sobol(Variant { wide: true, .. }))
    }

    /// Sobol's generators take their tables from it.
    pub fn needs_rocrand(self) -> bool {
        matches!(self, Self::Twister(_) | Self::Sobol(_))
    }

    pub fn has_offset(self) -> bool {
        !matches!(self, Self::Twister(_))
    }

    /// The manual demands an even count of all pseudorandom generators, but cuRAND only of these.
    pub fn makes_normals_in_pairs(self) -> bool {
        matches!(self, Self::Xorwow | Self::Mrg32k3a)
    }

    pub fn default_ordering(self) -> rocrand_ordering {
        if self.is_quasi() {
            ROCRAND_ORDERING_QUASI_DEFAULT
        } else {
            ROCRAND_ORDERING_PSEUDO_DEFAULT
        }
    }

    pub fn ordering(self, ordering: curandOrdering_t, on_host: bool) -> Result<rocrand_ordering> {
        let is_mt19937 = self == Self::Twister(Mt19937);
        Ok(match ordering {
            CURAND_ORDERING_QUASI_DEFAULT if self.is_quasi() => ROCRAND_ORDERING_QUASI_DEFAULT,
            _ if self.is_quasi() => return Err(Error::InvalidValue),
            CURAND_ORDERING_PSEUDO_DEFAULT => ROCRAND_ORDERING_PSEUDO_DEFAULT,
            CURAND_ORDERING_PSEUDO_LEGACY => ROCRAND_ORDERING_PSEUDO_LEGACY,
            CURAND_ORDERING_PSEUDO_SEEDED if self == Self::Xorwow => ROCRAND_ORDERING_PSEUDO_SEEDED,
            CURAND_ORDERING_PSEUDO_BEST if !(is_mt19937 && on_host) => ROCRAND_ORDERING_PSEUDO_BEST,
            CURAND_ORDERING_PSEUDO_DYNAMIC if !(is_mt19937 || on_host) => {
                ROCRAND_ORDERING_PSEUDO_DYNAMIC
            }
            _ => return Err(Error::InvalidValue),
        })
    }
}
