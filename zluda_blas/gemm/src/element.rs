//! The types of matrices' elements, and scalars of those types.

use std::ffi::c_void;

use cuda_math_sys::*;
use half::{bf16, f16};
use rocm_math_sys::rocblas::*;
use zluda_common::Argument;

use crate::error::{Error, Result};

/// The number is the width in bits of a real value, or of each half of a complex one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    I32,
    ComplexF32,
    ComplexF64,
    ComplexI8,
}

impl Element {
    pub fn new(raw: cudaDataType) -> Result<Self> {
        Ok(match raw {
            CUDA_R_16F => Self::F16,
            CUDA_R_16BF => Self::Bf16,
            CUDA_R_32F => Self::F32,
            CUDA_R_64F => Self::F64,
            CUDA_R_8I => Self::I8,
            CUDA_R_32I => Self::I32,
            CUDA_C_32F => Self::ComplexF32,
            CUDA_C_64F => Self::ComplexF64,
            CUDA_C_8I => Self::ComplexI8,
            _ if raw.0 <= CUDA_R_8F_UE5M3.0 => return Err(Error::NotSupported),
            _ => return Err(Error::InvalidValue),
        })
    }

    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 | Self::ComplexI8 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::ComplexF32 => 8,
            Self::ComplexF64 => 16,
        }
    }

    /// The type of its real part.
    #[inline]
    pub fn real(self) -> Self {
        match self {
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            Self::ComplexI8 => Self::I8,
            real => real,
        }
    }

    #[inline]
    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// The type in which products are summed for a result of this type.
    #[inline]
    pub fn accumulator(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::I8 => Self::I32,
            other => other,
        }
    }

    #[inline]
    pub fn rocblas(self) -> rocblas_datatype {
        match self {
            Self::F16 => rocblas_datatype_f16_r,
            Self::Bf16 => rocblas_datatype_bf16_r,
            Self::F32 => rocblas_datatype_f32_r,
            Self::F64 => rocblas_datatype_f64_r,
            Self::I8 => rocblas_datatype_i8_r,
            Self::I32 => rocblas_datatype_i32_r,
            Self::ComplexF32 => rocblas_datatype_f32_c,
            Self::ComplexF64 => rocblas_datatype_f64_c,
            Self::ComplexI8 => rocblas_datatype_i8_c,
        }
    }

    /// The real and imaginary parts of a value on the host.
    ///
    /// # Safety
    /// `pointer` must lead to a value of this type.
    #[inline(always)]
    pub unsafe fn read(self, pointer: *const c_void) -> [f64; 2] {
        // SAFETY: the caller vouches for the pointer, and only a complex value has a second part.
        unsafe {
            [self.part(pointer, 0), if self.is_complex() { self.part(pointer, 1) } else { 0.0 }]
        }
    }

    #[inline(always)]
    unsafe fn part(self, pointer: *const c_void, index: usize) -> f64 {
        // SAFETY: the caller vouches for this part.
        unsafe {
            match self.real() {
                Self::F16 => pointer.cast::<f16>().add(index).read_unaligned().into(),
                Self::Bf16 => pointer.cast::<bf16>().add(index).read_unaligned().into(),
                Self::F32 => pointer.cast::<f32>().add(index).read_unaligned().into(),
                Self::I8 => pointer.cast::<i8>().add(index).read().into(),
                Self::I32 => pointer.cast::<i32>().add(index).read_unaligned().into(),
                _ => pointer.cast::<f64>().add(index).read_unaligned(),
            }
        }
    }

    /// The bytes of a value in this type's [accumulator](Self::accumulator).
    ///
    /// A zero loses its sign. Some of ROCm's kernels test a beta of -0 as a float in one place and
    /// as bits in another, and then read C from the wrong address.
    #[inline(always)]
    pub(crate) fn encode(self, value: [f64; 2]) -> u128 {
        let [real, imaginary] = value.map(|part| part + 0.0);
        let single = |part: f64| u128::from((part as f32).to_bits());
        match self.accumulator().real() {
            Self::I32 => (real as i32 as u32).into(),
            Self::F32 => single(real) | single(imaginary) << 32,
            _ => u128::from(real.to_bits()) | u128::from(imaginary.to_bits()) << 64,
        }
    }
}

impl Argument<cudaDataType, Error> for Element {
    unsafe fn from_c(raw: cudaDataType) -> Result<Self> {
        Self::new(raw)
    }
}

/// A factor such as alpha.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// Its real and imaginary parts, copied when the call was made.
    Host([f64; 2]),
    /// Read when the stream gets there.
    Device { address: u64, element: Element },
}

impl Scalar {
    pub const ZERO: Self = Self::Host([0.0; 2]);
    pub const ONE: Self = Self::Host([1.0, 0.0]);
}
