//! Matrix products: which types combine, and the way to a kernel for each combination.

use cuda_math_sys::cublas::*;

use zluda_math::Element::{self, *};
use zluda_math::{Context, Error, Matrix, Operation, Result, Scalar, ensure, valid};

use crate::hipblaslt::HIPBLASLT;
use crate::rocblas::ROCBLAS;
use crate::session::Session;
use zluda_math::Members::{Listed, Strided};

/// What has to go through temporaries is taken in parts of this size, where it can be divided.
pub(crate) const STAGING_BYTES: i64 = 128 << 20;

/// Unless [`Session::multiply`] can be called, logs why.
#[inline(always)]
pub fn require_products(context: &Context) -> Result {
    if ROCBLAS.can_run(context) || HIPBLASLT.can_run(context) {
        return Ok(());
    }
    // A rocBLAS that is not installed is an error, as installing it is the remedy.
    if let Err(obstacle) = ROCBLAS.verdict(context)? {
        log::warn!("matrix products run on a slow kernel, because this rocBLAS {obstacle}");
    }
    Ok(())
}

/// The type of alpha and beta, if cuBLAS multiplies these types of A, B and C in this way.
#[inline(always)]
pub fn scalar_type([a, b, c]: [Element; 3], compute: cublasComputeType_t) -> Result<Element> {
    let is_single = matches!((a, c), (F32, F32) | (ComplexF32, ComplexF32));
    let (is_known, scalar) = match compute {
        CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => ((a, c) == (F16, F16), F16),
        CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => ((a, c) == (I8, I32), I32),
        CUBLAS_COMPUTE_32F | CUBLAS_COMPUTE_32F_PEDANTIC => {
            let is_mixed = matches!(
                (a, c),
                (F16, F16 | F32) | (Bf16, Bf16 | F32) | (I8, F32) | (ComplexI8, ComplexF32)
            );
            (is_single || is_mixed, c.accumulator())
        }
        // Programs pass these with 16-bit matrices too, where they allow nothing more.
        CUBLAS_COMPUTE_32F_FAST_16F
        | CUBLAS_COMPUTE_32F_FAST_16BF
        | CUBLAS_COMPUTE_32F_FAST_TF32
        | CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => {
            let is_mixed = matches!((a, c), (F16, F16 | F32) | (Bf16, Bf16 | F32));
            (is_single || is_mixed, c.accumulator())
        }
        CUBLAS_COMPUTE_64F
        | CUBLAS_COMPUTE_64F_PEDANTIC
        | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => (a == c && c.real() == F64, c),
        _ => (false, c),
    };
    ensure(is_known && a == b, Error::NotSupported).map(|()| scalar)
}

/// `C = alpha op(A) op(B) + beta C`, for each of `count` members. The matrices are stored by
/// columns, and their types are ones that [`scalar_type`] accepts.
#[derive(Clone, Copy, Debug)]
pub struct Gemm<S = Scalar> {
    pub operations: [Operation; 2],
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub alpha: S,
    pub beta: S,
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub count: i64,
}

/// One whose scalars are known.
pub(crate) type Product = Gemm<[f64; 2]>;

impl<S> Gemm<S> {
    /// The rows and columns in which A, B and C are stored.
    #[inline(always)]
    fn shapes(&self) -> [[i64; 2]; 3] {
        let Self { operations: [left, right], m, n, k, .. } = *self;
        [left.stored([m, k]), right.stored([k, n]), [m, n]]
    }

    /// The type in which ROCm gets A and B. Half precision holds every 8-bit integer.
    #[inline(always)]
    fn input_element(&self) -> Element {
        match (self.a.element, self.c.element) {
            (I8, F32) => F16,
            (ComplexI8, _) => ComplexF32,
            (same, _) => same,
        }
    }

    /// Whether rocBLAS can take the matrices as they are.
    #[inline(always)]
    fn suits_rocblas(&self) -> bool {
        let needs_no_copy = match (self.a.members, self.b.members, self.c.members) {
            (Listed, Listed, Listed) => true,
            (Strided(0..), Strided(0..), Strided(0..)) => self.count == 1,
            _ => false,
        };
        needs_no_copy && self.k != 0 && self.input_element() == self.a.element
    }
}

impl Gemm {
    /// Checks the sizes and the memory. Gives the product with the GPU's addresses, or nothing if it
    /// would change nothing.
    #[inline(always)]
    pub fn checked(mut self, context: &Context) -> Result<Option<Self>> {
        let (shapes, Self { m, n, k, count, .. }) = (self.shapes(), self);
        valid(m >= 0 && n >= 0 && k >= 0 && count >= 0)?;
        for (matrix, shape) in [self.a, self.b, self.c].iter().zip(shapes) {
            valid(matrix.leading() >= shape[0].max(1))?;
            Matrix::check_size(shape, matrix.leading(), count)?;
        }
        let only_scales = k == 0 || self.alpha.is(0.0);
        if m == 0 || n == 0 || count == 0 || only_scales && self.beta.is(1.0) {
            return Ok(None);
        }
        if only_scales {
            self.c = self.c.located(context, shapes[2], count)?;
            return Ok(Some(self));
        }
        let Self { a, b, c, .. } = self;
        let from =
            [a.range(shapes[0], count)?, b.range(shapes[1], count)?, c.range(shapes[2], count)?];
        let to = context.locate_all(from)?;
        (self.a, self.b, self.c) =
            (a.moved(from[0], to[0]), b.moved(from[1], to[1]), c.moved(from[2], to[2]));
        Ok(Some(self))
    }
}

impl Session {
    /// [`require_products`] must have succeeded. This never waits for the device.
    ///
    /// # Safety
    /// The product must have been [checked](Gemm::checked), and its memory must still be there.
    #[inline(always)]
    pub unsafe fn multiply(&self, gemm: &Gemm) -> Result {
        // SAFETY: the caller vouches for the memory, and rocBLAS gets only what it can take.
        unsafe {
            if let (Some(alpha), Some(beta)) = (gemm.alpha.value(), gemm.beta.value())
                && ROCBLAS.can_run(&self.context)
                && alpha != [0.0; 2]
                && gemm.suits_rocblas()
            {
                return self.multiply_with_rocblas(gemm, [alpha, beta]);
            }
            self.multiply_otherwise(gemm)
        }
    }

    #[cold]
    unsafe fn multiply_otherwise(&self, gemm: &Gemm) -> Result {
        let Gemm { operations, m, n, k, a, b, c, count, .. } = *gemm;
        // SAFETY: the caller vouches for the memory, and each way gets what it can take.
        self.scoped(|| unsafe {
            if k == 0 || gemm.alpha.is(0.0) {
                return self.scale(c, gemm.beta, [m, n], count);
            }
            if !ROCBLAS.can_run(&self.context) {
                if !HIPBLASLT.can_run(&self.context) {
                    return self.multiply_slowly(gemm);
                }
                if c.element.is_complex() {
                    return self.multiply_for_hipblaslt(gemm);
                }
            }
            let (Some(alpha), Some(beta)) = (gemm.alpha.value(), gemm.beta.value()) else {
                return self.multiply_then_scale(gemm);
            };
            let product = Product { operations, m, n, k, alpha, beta, a, b, c, count };
            self.multiply_as_strided(&product, gemm.input_element())
        })
    }

    /// A product that hipBLASLt has no kernel for, although it has others.
    unsafe fn multiply_for_hipblaslt(&self, gemm: &Gemm) -> Result {
        log::warn!(
            "ROCm has no kernel for a product of {:?} matrices on {}, so a slow one is used: \
             see `zluda doctor`",
            gemm.a.element,
            self.context.processor
        );
        // SAFETY: the caller vouches for the memory.
        unsafe { self.multiply_slowly(gemm) }
    }

    /// Goes through dense copies of the matrices that are not of the type or layout that ROCm takes.
    unsafe fn multiply_as_strided(&self, product: &Product, input: Element) -> Result {
        let (shapes, originals) = (product.shapes(), [product.a, product.b, product.c]);
        let elements = [input, input, product.c.element];
        let member_bytes: [i64; 3] = std::array::from_fn(|index| {
            let (Matrix { element, members, .. }, [rows, columns]) =
                (originals[index], shapes[index]);
            let fits = element == elements[index] && matches!(members, Strided(0..));
            let bytes = rows.saturating_mul(columns).saturating_mul(elements[index].bytes() as i64);
            if fits { 0 } else { bytes.min(1 << 56) }
        });
        let part = STAGING_BYTES.checked_div(member_bytes.iter().sum()).unwrap_or(i32::MAX.into());
        let part = part.clamp(1, product.count);
        let copy = |index: usize| {
            let copy = || self.temporary_matrix(elements[index], shapes[index], part);
            (member_bytes[index] != 0).then(copy).transpose()
        };
        let copies = [copy(0)?, copy(1)?, copy(2)?];
        let is_read = [true, true, product.beta != [0.0; 2]];
        for first in (0..product.count).step_by(part as usize) {
            let count = part.min(product.count - first);
            let originals = originals.map(|matrix| matrix.skip(first));
            let [a, b, c] = std::array::from_fn(|index| copies[index].unwrap_or(originals[index]));
            let product = Product { a, b, c, count, ..*product };
            // SAFETY: the caller vouches for the originals, and the copies have room for a part.
            unsafe {
                for index in (0..3).filter(|&index| is_read[index]) {
                    if let Some(copy) = copies[index] {
                        self.copy(originals[index], copy, shapes[index], count)?;
                    }
                }
                if ROCBLAS.can_run(&self.context) {
                    self.multiply_with_rocblas(&product, [product.alpha, product.beta])?;
                } else if !self.scoped(|| self.multiply_with_hipblaslt(&product))? {
                    let Product { operations, m, n, k, alpha, beta, .. } = product;
                    let [alpha, beta] = [alpha, beta].map(|it| Scalar::complex(it, c.element));
                    let gemm = Gemm { operations, m, n, k, alpha, beta, a, b, c, count };
                    self.multiply_for_hipblaslt(&gemm)?;
                }
                if let Some(copy) = copies[2] {
                    self.copy(copy, originals[2], shapes[2], count)?;
                }
            }
        }
        Ok(())
    }
}
