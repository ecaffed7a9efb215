//! The C entry points.

mod execute;
mod make;
mod settings;

use cuda_math_sys::cufft::*;
use zluda_common::Argument;

use crate::error::{Error, Result};
use crate::plan::{self, SharedPlan};
use crate::transform::{Domain, Kind, Precision};

impl Argument<cufftHandle, Error> for SharedPlan {
    unsafe fn from_c(handle: cufftHandle) -> Result<Self> {
        plan::get(handle)
    }
}

impl Argument<cufftType, Error> for Kind {
    unsafe fn from_c(raw: cufftType) -> Result<Self> {
        kind(raw)
    }
}

fn kind(raw: cufftType) -> Result<Kind> {
    let (domain, precision) = match raw {
        CUFFT_C2C => (Domain::ComplexToComplex, Precision::Single),
        CUFFT_R2C => (Domain::RealToComplex, Precision::Single),
        CUFFT_C2R => (Domain::ComplexToReal, Precision::Single),
        CUFFT_Z2Z => (Domain::ComplexToComplex, Precision::Double),
        CUFFT_D2Z => (Domain::RealToComplex, Precision::Double),
        CUFFT_Z2D => (Domain::ComplexToReal, Precision::Double),
        _ => return Err(Error::InvalidType),
    };
    Ok(Kind { domain, precision })
}
