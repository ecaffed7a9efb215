//! The routines that take the same arguments in cuBLAS as in rocBLAS, and those of cuBLASXt.

use std::sync::LazyLock;

use cuda_math_sys::cublas::*;
use zluda_common::Export;
use zluda_gemm::structured::Form::{Hermitian, Plain, Symmetric};
use zluda_math::Element::{self, *};
use zluda_math::Result;

use crate::call::Own::*;
use crate::call::Role::{self, *};
use crate::call::Routine;
use crate::own::{givens, level1, level2, level3, reduction, triangular};
use crate::rocblas_name::rocblas_name;
use crate::word::IntoWord;
use crate::xt::{Tiled, routines as xt};

/// A row names its parameters after the handle, each with its [`Role`] unless that is `Free`. A role
/// may use any argument's value. The exports that have these parameters follow, in groups, each
/// after its [own code](crate::call::Own).
macro_rules! routines {
    ($($row:ident $parameters:tt $(=> $when:ident $code:tt { $($export:ident)* })+)*) => {$(
        routines!(@roles $row $parameters);
        $($(routines!(@export $row $parameters ($when $code) $export);)*)+
    )*};
    (@roles $row:ident ($($name:ident $(: $role:expr)?),*)) => {
        #[allow(unused_variables)]
        pub fn $row(values: &[i64]) -> Vec<Role> {
            let &[$($name),*] = values else { unreachable!("a call has its row's parameters") };
            vec![$([$($role,)? Free][0]),*]
        }
    };
    (@export $row:ident ($($name:ident $(: $role:expr)?),*) ($own:expr) $export:ident) => {
        impl crate::exports::$export {
            pub(crate) const IMPLEMENTED: bool = true;

            pub(crate) unsafe fn call((handle, $($name),*): <Self as Export>::Arguments) -> Result {
                static NAME: LazyLock<String> = LazyLock::new(|| rocblas_name(stringify!($export)));
                let routine = Routine { name: &NAME, roles: $row };
                // SAFETY: the program vouches for the arguments.
                unsafe { $own.call(handle, &routine, &mut [$($name.word()),*]) }
            }
        }
    };
}

/// The rows and columns of the matrix that has these after the operation.
fn stored(op: i64, rows: i64, columns: i64) -> [i64; 2] {
    if op == CUBLAS_OP_N.0.into() { [rows, columns] } else { [columns, rows] }
}

/// That of the square matrix that multiplies one of this shape from this side.
fn order(side: i64, rows: i64, columns: i64) -> i64 {
    if side == CUBLAS_SIDE_LEFT.0.into() { rows } else { columns }
}

/// A vector that is empty unless its increment is positive.
fn forwards(length: i64, increment: i64) -> Role {
    Vector(if increment > 0 { length } else { 0 }, increment)
}

/// A scalar that may be null if the array that it multiplies is.
fn factor(scalar: i64, array: i64) -> Role {
    if scalar == 0 && array == 0 { Zero } else { Scalar }
}

/// The leading dimension of an input, which may be the output only if each element keeps its place.
fn beside(op: i64, [input, leading]: [i64; 2], [output, wanted]: [i64; 2]) -> Role {
    let keeps_places = op == CUBLAS_OP_N.0.into() && leading == wanted;
    if input != output || output == 0 || keeps_places { Free } else { Forbidden }
}

type Combinations = &'static [&'static [Element]];

const AXPY_TYPES: Combinations = &[
    &[F32, F16, F16, F32],
    &[F32, Bf16, Bf16, F32],
    &[F32; 4],
    &[F64; 4],
    &[ComplexF32; 4],
    &[ComplexF64; 4],
];

const DOT_TYPES: Combinations = &[
    &[F16, F16, F16, F32],
    &[Bf16, Bf16, Bf16, F32],
    &[F32; 4],
    &[F64; 4],
    &[ComplexF32; 4],
    &[ComplexF64; 4],
];

const NRM2_TYPES: Combinations = &[
    &[F16, F16, F32],
    &[Bf16, Bf16, F32],
    &[F32; 3],
    &[F64; 3],
    &[ComplexF16, F16, F32],
    &[ComplexF16, F16, ComplexF32],
    &[ComplexBf16, Bf16, F32],
    &[ComplexBf16, Bf16, ComplexF32],
    &[ComplexF32, F32, F32],
    &[ComplexF32, F32, ComplexF32],
    &[ComplexF64, F64, F64],
    &[ComplexF64, F64, ComplexF64],
];

const ROT_TYPES: Combinations = &[
    &[F16, F16, F16, F32],
    &[Bf16, Bf16, Bf16, F32],
    &[F32; 4],
    &[F64; 4],
    &[ComplexF32; 4],
    &[ComplexF64; 4],
    &[ComplexF32, ComplexF32, F32, ComplexF32],
    &[ComplexF64, ComplexF64, F64, ComplexF64],
];

const SCAL_TYPES: Combinations = &[
    &[F32, F16, F32],
    &[F32, Bf16, F32],
    &[F32; 3],
    &[F64; 3],
    &[ComplexF32; 3],
    &[ComplexF64; 3],
];

routines! {
    // Level 1. A length below 1 is no error, and nor is any increment.
    extreme(n, x: forwards(n, incx), incx, result: Values(1))
    => Fallback(reduction::iamax, Plain) {
        cublasIsamax_v2 cublasIdamax_v2 cublasIcamax_v2 cublasIzamax_v2 cublasIsamax_v2_64
        cublasIdamax_v2_64 cublasIcamax_v2_64 cublasIzamax_v2_64
    }
    => Fallback(reduction::iamin, Plain) {
        cublasIsamin_v2 cublasIdamin_v2 cublasIcamin_v2 cublasIzamin_v2 cublasIsamin_v2_64
        cublasIdamin_v2_64 cublasIcamin_v2_64 cublasIzamin_v2_64
    }
    => Fallback(reduction::asum, Plain) {
        cublasSasum_v2 cublasDasum_v2 cublasScasum_v2 cublasDzasum_v2 cublasSasum_v2_64
        cublasDasum_v2_64 cublasScasum_v2_64 cublasDzasum_v2_64
    }
    => Always(reduction::nrm2, Plain) {
        cublasSnrm2_v2 cublasDnrm2_v2 cublasScnrm2_v2 cublasDznrm2_v2 cublasSnrm2_v2_64
        cublasDnrm2_v2_64 cublasScnrm2_v2_64 cublasDznrm2_v2_64
    }
    axpy(n, alpha: Scalar, x: Vector(n, incx), incx, y: Vector(n, incy), incy)
    => Fallback(level1::axpy, Plain) {
        cublasSaxpy_v2 cublasDaxpy_v2 cublasCaxpy_v2 cublasZaxpy_v2 cublasSaxpy_v2_64
        cublasDaxpy_v2_64 cublasCaxpy_v2_64 cublasZaxpy_v2_64
    }
    copy(n, x: Vector(n, incx), incx, y: Vector(n, incy), incy)
    => Fallback(level1::copy, Plain) {
        cublasScopy_v2 cublasDcopy_v2 cublasCcopy_v2 cublasZcopy_v2 cublasScopy_v2_64
        cublasDcopy_v2_64 cublasCcopy_v2_64 cublasZcopy_v2_64
    }
    => Fallback(level1::swap, Plain) {
        cublasSswap_v2 cublasDswap_v2 cublasCswap_v2 cublasZswap_v2 cublasSswap_v2_64
        cublasDswap_v2_64 cublasCswap_v2_64 cublasZswap_v2_64
    }
    dot(n, x: Vector(n, incx), incx, y: Vector(n, incy), incy, result: Values(1))
    => Fallback(reduction::dot, Plain) {
        cublasSdot_v2 cublasDdot_v2 cublasSdot_v2_64 cublasDdot_v2_64 cublasCdotu_v2 cublasZdotu_v2
        cublasCdotu_v2_64 cublasZdotu_v2_64
    }
    => Fallback(reduction::dot, Hermitian) {
        cublasCdotc_v2 cublasZdotc_v2 cublasCdotc_v2_64 cublasZdotc_v2_64
    }
    rot(n, x: Vector(n, incx), incx, y: Vector(n, incy), incy, c: Values(1), s: Values(1))
    => Fallback(level1::rot, Plain) {
        cublasSrot_v2 cublasDrot_v2 cublasCrot_v2 cublasZrot_v2 cublasCsrot_v2 cublasZdrot_v2
        cublasSrot_v2_64 cublasDrot_v2_64 cublasCrot_v2_64 cublasZrot_v2_64 cublasCsrot_v2_64
        cublasZdrot_v2_64
    }
    rotg(a: Values(1), b: Values(1), c: Values(1), s: Values(1))
    => Fallback(givens::rotg, Plain) { cublasSrotg_v2 cublasDrotg_v2 cublasCrotg_v2 cublasZrotg_v2 }
    rotm(n, x: Vector(n, incx), incx, y: Vector(n, incy), incy, rotation: Values(5))
    => Fallback(level1::rotm, Plain) {
        cublasSrotm_v2 cublasDrotm_v2 cublasSrotm_v2_64 cublasDrotm_v2_64
    }
    rotmg(d1: Values(1), d2: Values(1), x1: Values(1), y1: Values(1), rotation: Values(5))
    => Fallback(givens::rotmg, Plain) { cublasSrotmg_v2 cublasDrotmg_v2 }
    scal(n, alpha: Scalar, x: forwards(n, incx), incx)
    => Fallback(level1::scal, Plain) {
        cublasSscal_v2 cublasDscal_v2 cublasCscal_v2 cublasZscal_v2 cublasCsscal_v2 cublasZdscal_v2
        cublasSscal_v2_64 cublasDscal_v2_64 cublasCscal_v2_64 cublasZscal_v2_64 cublasCsscal_v2_64
        cublasZdscal_v2_64
    }

    // Level 1, with the types as arguments.
    axpy_ex(n, alpha: Scalar, alpha_type: Type, x: Vector(n, incx), x_type: Type, incx,
            y: Vector(n, incy), y_type: Type, incy, execution: LastType(AXPY_TYPES))
    => Fallback(level1::axpy, Plain) { cublasAxpyEx cublasAxpyEx_64 }
    dot_ex(n, x: Vector(n, incx), x_type: Type, incx, y: Vector(n, incy), y_type: Type, incy,
           result: Values(1), result_type: Type, execution: LastType(DOT_TYPES))
    => Fallback(reduction::dot, Plain) { cublasDotEx cublasDotEx_64 }
    => Fallback(reduction::dot, Hermitian) { cublasDotcEx cublasDotcEx_64 }
    nrm2_ex(n, x: forwards(n, incx), x_type: Type, incx, result: Values(1), result_type: Type,
            execution: LastType(NRM2_TYPES))
    => Always(reduction::nrm2, Plain) { cublasNrm2Ex cublasNrm2Ex_64 }
    rot_ex(n, x: Vector(n, incx), x_type: Type, incx, y: Vector(n, incy), y_type: Type, incy,
           c: Values(1), s: Values(1), cs_type: Type, execution: LastType(ROT_TYPES))
    => Fallback(level1::rot, Plain) { cublasRotEx cublasRotEx_64 }
    scal_ex(n, alpha: Scalar, alpha_type: Type, x: forwards(n, incx), x_type: Type, incx,
            execution: LastType(SCAL_TYPES))
    => Fallback(level1::scal, Plain) { cublasScalEx cublasScalEx_64 }

    // Level 2.
    gemv(op: Op, m: Size, n: Size, alpha: Scalar, a: General([m, n], lda), lda,
         x: Vector(stored(op, m, n)[1], incx), incx: Step, beta: Scalar,
         y: Vector(stored(op, m, n)[0], incy), incy: Step)
    => Fallback(level2::multiply, Plain) {
        cublasSgemv_v2 cublasDgemv_v2 cublasCgemv_v2 cublasZgemv_v2 cublasSgemv_v2_64
        cublasDgemv_v2_64 cublasCgemv_v2_64 cublasZgemv_v2_64
    }
    gemv_batched(op: Op, m: Size, n: Size, alpha: Scalar, a: General([m, n], lda), lda,
                 x: Vector(stored(op, m, n)[1], incx), incx: Step, beta: Scalar,
                 y: Vector(stored(op, m, n)[0], incy), incy: Step, count: Count)
    => Fallback(level2::multiply, Plain) {
        cublasSgemvBatched cublasDgemvBatched cublasCgemvBatched cublasZgemvBatched
        cublasHSHgemvBatched cublasHSSgemvBatched cublasSgemvBatched_64 cublasDgemvBatched_64
        cublasCgemvBatched_64 cublasZgemvBatched_64 cublasHSHgemvBatched_64 cublasHSSgemvBatched_64
    }
    => Fallback(level2::multiply_bfloat16, Plain) {
        cublasTSTgemvBatched cublasTSSgemvBatched cublasTSTgemvBatched_64 cublasTSSgemvBatched_64
    }
    gemv_strided(op: Op, m: Size, n: Size, alpha: Scalar, a: General([m, n], lda), lda,
                 a_stride: Stride, x: Vector(stored(op, m, n)[1], incx), incx: Step,
                 x_stride: Stride, beta: Scalar, y: Vector(stored(op, m, n)[0], incy), incy: Step,
                 y_stride: Stride, count: Count)
    => Fallback(level2::multiply, Plain) {
        cublasSgemvStridedBatched cublasDgemvStridedBatched cublasCgemvStridedBatched
        cublasZgemvStridedBatched cublasHSHgemvStridedBatched cublasHSSgemvStridedBatched
        cublasSgemvStridedBatched_64 cublasDgemvStridedBatched_64 cublasCgemvStridedBatched_64
        cublasZgemvStridedBatched_64 cublasHSHgemvStridedBatched_64 cublasHSSgemvStridedBatched_64
    }
    => Fallback(level2::multiply_bfloat16, Plain) {
        cublasTSTgemvStridedBatched cublasTSSgemvStridedBatched cublasTSTgemvStridedBatched_64
        cublasTSSgemvStridedBatched_64
    }
    gbmv(op: Op, m: Size, n: Size, kl: Size, ku: Size, alpha: Scalar, a: Band([kl, ku], n, lda),
         lda, x: Vector(stored(op, m, n)[1], incx), incx: Step, beta: Scalar,
         y: Vector(stored(op, m, n)[0], incy), incy: Step)
    => Fallback(level2::multiply, Plain) {
        cublasSgbmv_v2 cublasDgbmv_v2 cublasCgbmv_v2 cublasZgbmv_v2 cublasSgbmv_v2_64
        cublasDgbmv_v2_64 cublasCgbmv_v2_64 cublasZgbmv_v2_64
    }
    symv(uplo: Fill, n: Size, alpha: Scalar, a: Half(n, lda), lda, x: Vector(n, incx), incx: Step,
         beta: Scalar, y: Vector(n, incy), incy: Step)
    => Fallback(level2::multiply, Symmetric) {
        cublasSsymv_v2 cublasDsymv_v2 cublasCsymv_v2 cublasZsymv_v2 cublasSsymv_v2_64
        cublasDsymv_v2_64 cublasCsymv_v2_64 cublasZsymv_v2_64
    }
    => Fallback(level2::multiply, Hermitian) {
        cublasChemv_v2 cublasZhemv_v2 cublasChemv_v2_64 cublasZhemv_v2_64
    }
    sbmv(uplo: Fill, n: Size, k: Size, alpha: Scalar, a: Band([k, 0], n, lda), lda,
         x: Vector(n, incx), incx: Step, beta: Scalar, y: Vector(n, incy), incy: Step)
    => Fallback(level2::multiply, Symmetric) {
        cublasSsbmv_v2 cublasDsbmv_v2 cublasSsbmv_v2_64 cublasDsbmv_v2_64
    }
    => Fallback(level2::multiply, Hermitian) {
        cublasChbmv_v2 cublasZhbmv_v2 cublasChbmv_v2_64 cublasZhbmv_v2_64
    }
    spmv(uplo: Fill, n: Size, alpha: Scalar, a: Packed(n), x: Vector(n, incx), incx: Step,
         beta: Scalar, y: Vector(n, incy), incy: Step)
    => Fallback(level2::multiply, Symmetric) {
        cublasSspmv_v2 cublasDspmv_v2 cublasSspmv_v2_64 cublasDspmv_v2_64
    }
    => Fallback(level2::multiply, Hermitian) {
        cublasChpmv_v2 cublasZhpmv_v2 cublasChpmv_v2_64 cublasZhpmv_v2_64
    }
    trmv(uplo: Fill, op: Op, diag: Diagonal, n: Size, a: Half(n, lda), lda, x: Vector(n, incx),
         incx: Step)
    => Fallback(level2::transform, Plain) {
        cublasStrmv_v2 cublasDtrmv_v2 cublasCtrmv_v2 cublasZtrmv_v2 cublasStrmv_v2_64
        cublasDtrmv_v2_64 cublasCtrmv_v2_64 cublasZtrmv_v2_64
    }
    => Fallback(level2::solve, Plain) {
        cublasStrsv_v2 cublasDtrsv_v2 cublasCtrsv_v2 cublasZtrsv_v2 cublasStrsv_v2_64
        cublasDtrsv_v2_64 cublasCtrsv_v2_64 cublasZtrsv_v2_64
    }
    tbmv(uplo: Fill, op: Op, diag: Diagonal, n: Size, k: Size, a: Band([k, 0], n, lda), lda,
         x: Vector(n, incx), incx: Step)
    => Fallback(level2::transform, Plain) {
        cublasStbmv_v2 cublasDtbmv_v2 cublasCtbmv_v2 cublasZtbmv_v2 cublasStbmv_v2_64
        cublasDtbmv_v2_64 cublasCtbmv_v2_64 cublasZtbmv_v2_64
    }
    => Fallback(level2::solve, Plain) {
        cublasStbsv_v2 cublasDtbsv_v2 cublasCtbsv_v2 cublasZtbsv_v2 cublasStbsv_v2_64
        cublasDtbsv_v2_64 cublasCtbsv_v2_64 cublasZtbsv_v2_64
    }
    tpmv(uplo: Fill, op: Op, diag: Diagonal, n: Size, a: Packed(n), x: Vector(n, incx), incx: Step)
    => Fallback(level2::transform, Plain) {
        cublasStpmv_v2 cublasDtpmv_v2 cublasCtpmv_v2 cublasZtpmv_v2 cublasStpmv_v2_64
        cublasDtpmv_v2_64 cublasCtpmv_v2_64 cublasZtpmv_v2_64
    }
    => Fallback(level2::solve, Plain) {
        cublasStpsv_v2 cublasDtpsv_v2 cublasCtpsv_v2 cublasZtpsv_v2 cublasStpsv_v2_64
        cublasDtpsv_v2_64 cublasCtpsv_v2_64 cublasZtpsv_v2_64
    }
    ger(m: Size, n: Size, alpha: Scalar, x: Vector(m, incx), incx: Step, y: Vector(n, incy),
        incy: Step, a: General([m, n], lda), lda)
    => Fallback(level2::update, Plain) {
        cublasSger_v2 cublasDger_v2 cublasSger_v2_64 cublasDger_v2_64 cublasCgeru_v2 cublasZgeru_v2
        cublasCgeru_v2_64 cublasZgeru_v2_64
    }
    => Fallback(level2::update, Hermitian) {
        cublasCgerc_v2 cublasZgerc_v2 cublasCgerc_v2_64 cublasZgerc_v2_64
    }
    syr(uplo: Fill, n: Size, alpha: Scalar, x: Vector(n, incx), incx: Step, a: Half(n, lda), lda)
    => Fallback(level2::update, Symmetric) {
        cublasSsyr_v2 cublasDsyr_v2 cublasCsyr_v2 cublasZsyr_v2 cublasSsyr_v2_64 cublasDsyr_v2_64
        cublasCsyr_v2_64 cublasZsyr_v2_64
    }
    => Fallback(level2::update, Hermitian) {
        cublasCher_v2 cublasZher_v2 cublasCher_v2_64 cublasZher_v2_64
    }
    spr(uplo: Fill, n: Size, alpha: Scalar, x: Vector(n, incx), incx: Step, a: Packed(n))
    => Fallback(level2::update, Symmetric) {
        cublasSspr_v2 cublasDspr_v2 cublasSspr_v2_64 cublasDspr_v2_64
    }
    => Fallback(level2::update, Hermitian) {
        cublasChpr_v2 cublasZhpr_v2 cublasChpr_v2_64 cublasZhpr_v2_64
    }
    syr2(uplo: Fill, n: Size, alpha: Scalar, x: Vector(n, incx), incx: Step, y: Vector(n, incy),
         incy: Step, a: Half(n, lda), lda)
    => Fallback(level2::update, Symmetric) {
        cublasSsyr2_v2 cublasDsyr2_v2 cublasCsyr2_v2 cublasZsyr2_v2 cublasSsyr2_v2_64
        cublasDsyr2_v2_64 cublasCsyr2_v2_64 cublasZsyr2_v2_64
    }
    => Fallback(level2::update, Hermitian) {
        cublasCher2_v2 cublasZher2_v2 cublasCher2_v2_64 cublasZher2_v2_64
    }
    spr2(uplo: Fill, n: Size, alpha: Scalar, x: Vector(n, incx), incx: Step, y: Vector(n, incy),
         incy: Step, a: Packed(n))
    => Fallback(level2::update, Symmetric) {
        cublasSspr2_v2 cublasDspr2_v2 cublasSspr2_v2_64 cublasDspr2_v2_64
    }
    => Fallback(level2::update, Hermitian) {
        cublasChpr2_v2 cublasZhpr2_v2 cublasChpr2_v2_64 cublasZhpr2_v2_64
    }

    // Level 3.
    symm(side: Side, uplo: Fill, m: Size, n: Size, alpha: Scalar, a: Half(order(side, m, n), lda),
         lda, b: General([m, n], ldb), ldb, beta: Scalar, c: General([m, n], ldc), ldc)
    => ForDeviceScalars(level3::multiply, Symmetric) {
        cublasSsymm_v2 cublasDsymm_v2 cublasCsymm_v2 cublasZsymm_v2 cublasSsymm_v2_64
        cublasDsymm_v2_64 cublasCsymm_v2_64 cublasZsymm_v2_64
    }
    => ForDeviceScalars(level3::multiply, Hermitian) {
        cublasChemm_v2 cublasZhemm_v2 cublasChemm_v2_64 cublasZhemm_v2_64
    }
    => Tiled(xt::multiply, Symmetric) { cublasXtSsymm cublasXtDsymm cublasXtCsymm cublasXtZsymm }
    => Tiled(xt::multiply, Hermitian) { cublasXtChemm cublasXtZhemm }
    syrk(uplo: Fill, op: OpExcept(CUBLAS_OP_C), n: Size, k: Size, alpha: Scalar,
         a: General(stored(op, n, k), lda), lda, beta: Scalar, c: Half(n, ldc), ldc)
    => ForDeviceScalars(level3::rank_k, Symmetric) {
        cublasSsyrk_v2 cublasDsyrk_v2 cublasCsyrk_v2 cublasZsyrk_v2 cublasSsyrk_v2_64
        cublasDsyrk_v2_64 cublasCsyrk_v2_64 cublasZsyrk_v2_64
    }
    => Tiled(xt::rank_k, Symmetric) { cublasXtSsyrk cublasXtDsyrk cublasXtCsyrk cublasXtZsyrk }
    herk(uplo: Fill, op: OpExcept(CUBLAS_OP_T), n: Size, k: Size, alpha: Scalar,
         a: General(stored(op, n, k), lda), lda, beta: Scalar, c: Half(n, ldc), ldc)
    => ForDeviceScalars(level3::rank_k, Hermitian) {
        cublasCherk_v2 cublasZherk_v2 cublasCherk_v2_64 cublasZherk_v2_64
    }
    => Tiled(xt::rank_k, Hermitian) { cublasXtCherk cublasXtZherk }
    syr2k(uplo: Fill, op: OpExcept(CUBLAS_OP_C), n: Size, k: Size, alpha: Scalar,
          a: General(stored(op, n, k), lda), lda, b: General(stored(op, n, k), ldb), ldb,
          beta: Scalar, c: Half(n, ldc), ldc)
    => ForDeviceScalars(level3::rank_2k, Symmetric) {
        cublasSsyr2k_v2 cublasDsyr2k_v2 cublasCsyr2k_v2 cublasZsyr2k_v2 cublasSsyr2k_v2_64
        cublasDsyr2k_v2_64 cublasCsyr2k_v2_64 cublasZsyr2k_v2_64
    }
    => ForDeviceScalars(level3::rank_k, Symmetric) {
        cublasSsyrkx cublasDsyrkx cublasCsyrkx cublasZsyrkx cublasSsyrkx_64 cublasDsyrkx_64
        cublasCsyrkx_64 cublasZsyrkx_64
    }
    => Tiled(xt::rank_2k, Symmetric) { cublasXtSsyr2k cublasXtDsyr2k cublasXtCsyr2k cublasXtZsyr2k }
    => Tiled(xt::rank_k, Symmetric) { cublasXtSsyrkx cublasXtDsyrkx cublasXtCsyrkx cublasXtZsyrkx }
    her2k(uplo: Fill, op: OpExcept(CUBLAS_OP_T), n: Size, k: Size, alpha: Scalar,
          a: General(stored(op, n, k), lda), lda, b: General(stored(op, n, k), ldb), ldb,
          beta: Scalar, c: Half(n, ldc), ldc)
    => ForDeviceScalars(level3::rank_2k, Hermitian) {
        cublasCher2k_v2 cublasZher2k_v2 cublasCher2k_v2_64 cublasZher2k_v2_64
    }
    => ForDeviceScalars(level3::rank_k, Hermitian) {
        cublasCherkx cublasZherkx cublasCherkx_64 cublasZherkx_64
    }
    => Tiled(xt::rank_2k, Hermitian) { cublasXtCher2k cublasXtZher2k }
    => Tiled(xt::rank_k, Hermitian) { cublasXtCherkx cublasXtZherkx }
    trmm(side: Side, uplo: Fill, op: Op, diag: Diagonal, m: Size, n: Size, alpha: Scalar,
         a: Half(order(side, m, n), lda), lda, b: General([m, n], ldb), ldb,
         c: General([m, n], ldc), ldc)
    => ForDeviceScalars(level3::multiply, Plain) {
        cublasStrmm_v2 cublasDtrmm_v2 cublasCtrmm_v2 cublasZtrmm_v2 cublasStrmm_v2_64
        cublasDtrmm_v2_64 cublasCtrmm_v2_64 cublasZtrmm_v2_64
    }
    => Tiled(xt::multiply, Plain) { cublasXtStrmm cublasXtDtrmm cublasXtCtrmm cublasXtZtrmm }
    trsm(side: Side, uplo: Fill, op: Op, diag: Diagonal, m: Size, n: Size, alpha: Scalar,
         a: Half(order(side, m, n), lda), lda, b: General([m, n], ldb), ldb)
    => Always(triangular::trsm, Plain) {
        cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2 cublasStrsm_v2_64
        cublasDtrsm_v2_64 cublasCtrsm_v2_64 cublasZtrsm_v2_64
    }
    => Tiled(xt::trsm, Plain) { cublasXtStrsm cublasXtDtrsm cublasXtCtrsm cublasXtZtrsm }
    trsm_batched(side: Side, uplo: Fill, op: Op, diag: Diagonal, m: Size, n: Size, alpha: Scalar,
                 a: Half(order(side, m, n), lda), lda, b: General([m, n], ldb), ldb, count: Count)
    => Always(triangular::trsm, Plain) {
        cublasStrsmBatched cublasDtrsmBatched cublasCtrsmBatched cublasZtrsmBatched
        cublasStrsmBatched_64 cublasDtrsmBatched_64 cublasCtrsmBatched_64 cublasZtrsmBatched_64
    }
    geam(op_a: Op, op_b: Op, m: Size, n: Size, alpha: Scalar, a: General(stored(op_a, m, n), lda),
         lda: beside(op_a, [a, lda], [c, ldc]), beta: factor(beta, b),
         b: General(stored(op_b, m, n), ldb), ldb: beside(op_b, [b, ldb], [c, ldc]),
         c: General([m, n], ldc), ldc)
    => Fallback(level2::geam, Plain) {
        cublasSgeam cublasDgeam cublasCgeam cublasZgeam cublasSgeam_64 cublasDgeam_64 cublasCgeam_64
        cublasZgeam_64
    }
    dgmm(side: Side, m: Size, n: Size, a: General([m, n], lda), lda,
         x: Vector(order(side, m, n), incx), incx, c: General([m, n], ldc), ldc)
    => Fallback(level2::dgmm, Plain) {
        cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm cublasSdgmm_64 cublasDdgmm_64 cublasCdgmm_64
        cublasZdgmm_64
    }

    // Only cuBLASXt has these here.
    gemm(op_a: Op, op_b: Op, m: Size, n: Size, k: Size, alpha: Scalar,
         a: General(stored(op_a, m, k), lda), lda, b: General(stored(op_b, k, n), ldb), ldb,
         beta: Scalar, c: General([m, n], ldc), ldc)
    => Tiled(xt::gemm, Plain) { cublasXtSgemm cublasXtDgemm cublasXtCgemm cublasXtZgemm }
    spmm(side: Side, uplo: Fill, m: Size, n: Size, alpha: Scalar, a: Packed(order(side, m, n)),
         b: General([m, n], ldb), ldb, beta: Scalar, c: General([m, n], ldc), ldc)
    => Tiled(xt::multiply, Symmetric) { cublasXtSspmm cublasXtDspmm cublasXtCspmm cublasXtZspmm }
}
