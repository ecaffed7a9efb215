//! Matrix products on hipBLASLt, which has code for newer GPUs than some builds of rocBLAS do.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};
use std::sync::OnceLock;

use rocm_math_sys::hipblaslt::*;
use zluda_bridge::{Context, open_rocm, verdict};
use zluda_common::rocm::HIPBLASLT;

use crate::element::Element;
use crate::engine::{Scratch, Session};
use crate::error::{Error, Result};
use crate::gemm::Product;
use crate::matrix::{Matrix, Members, Operation};

/// Kernels that would need more are not offered.
const MOST_WORKSPACE: u64 = 32 << 20;
const MOST_PLANS: usize = 1024;

fn library() -> Result<&'static Hipblaslt> {
    static LIBRARY: OnceLock<Result<Hipblaslt>> = OnceLock::new();
    // SAFETY: this is hipBLASLt 1.
    let open = || Ok(unsafe { Hipblaslt::new(open_rocm(&HIPBLASLT)?) });
    LIBRARY.get_or_init(open).as_ref().map_err(|error| *error)
}

pub fn has_code(context: &Context) -> bool {
    matches!(verdict(&HIPBLASLT, context), Ok(Ok(())))
}

/// What the choice of a kernel depends on.
#[derive(PartialEq, Eq, Hash)]
struct Problem {
    operations: [Operation; 2],
    sizes: [i64; 4],
    matrices: [Matrix; 3],
    ignores_c: bool,
}

pub struct Handle {
    raw: hipblasLtHandle_t,
    /// None where hipBLASLt has no kernel.
    plans: HashMap<Problem, Option<hipblasLtMatmulHeuristicResult_t>>,
}

impl Handle {
    fn new() -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the pointer is valid.
        unsafe { library()?.hipblasLtCreate(&mut raw) }?;
        Ok(Self { raw, plans: HashMap::new() })
    }

    /// The handle's device must be bound.
    pub fn destroy(self) {
        // SAFETY: nothing uses the handle after this, and freeing waits for its kernels.
        let _ = library().map(|library| unsafe { library.hipblasLtDestroy(self.raw) });
    }

    fn plan(
        &mut self,
        product: &Product,
        described: &Description,
    ) -> Option<hipblasLtMatmulHeuristicResult_t> {
        let Product { operations, m, n, k, a, b, c, count, beta, .. } = *product;
        let problem = Problem {
            operations,
            sizes: [m, n, k, count],
            matrices: [a, b, c].map(|matrix| Matrix { address: 0, ..matrix }),
            ignores_c: beta == [0.0; 2],
        };
        if self.plans.len() >= MOST_PLANS {
            self.plans.clear();
        }
        *self.plans.entry(problem).or_insert_with(|| {
            let Description { library, product, layouts: [a, b, c], preference } = *described;
            let (mut plan, mut found) = (hipblasLtMatmulHeuristicResult_t::default(), 0);
            // SAFETY: the objects are alive, and there is room for one result.
            let outcome = unsafe {
                library.hipblasLtMatmulAlgoGetHeuristic(
                    self.raw, product, a, b, c, c, preference, 1, &mut plan, &mut found,
                )
            };
            (outcome.is_ok() && found > 0).then_some(plan)
        })
    }
}

/// hipBLASLt's objects for one product.
struct Description {
    library: &'static Hipblaslt,
    product: hipblasLtMatmulDesc_t,
    layouts: [hipblasLtMatrixLayout_t; 3],
    preference: hipblasLtMatmulPreference_t,
}

impl Description {
    fn new(product: &Product) -> Result<Self> {
        let Product { operations, m, n, k, a, b, c, count, .. } = *product;
        let library = library()?;
        let mut this =
            Self { library, product: null_mut(), layouts: [null_mut(); 3], preference: null_mut() };
        let compute = match c.element {
            Element::F64 => HIPBLAS_COMPUTE_64F,
            Element::I32 => HIPBLAS_COMPUTE_32I,
            _ => HIPBLAS_COMPUTE_32F,
        };
        let shapes = [operations[0].stored([m, k]), operations[1].stored([k, n]), [m, n]];
        let count = i32::try_from(count).map_err(|_| Error::NotSupported)?;
        // SAFETY: each object is made before it is used, and each value has its attribute's type.
        unsafe {
            let scalars = data_type(c.element.accumulator())?;
            library.hipblasLtMatmulDescCreate(&mut this.product, compute, scalars)?;
            let attributes = [HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLASLT_MATMUL_DESC_TRANSB];
            for (attribute, operation) in attributes.into_iter().zip(operations) {
                let value = if operation == Operation::None { HIPBLAS_OP_N } else { HIPBLAS_OP_T };
                library.hipblasLtMatmulDescSetAttribute(
                    this.product,
                    attribute,
                    erased(&value),
                    4,
                )?;
            }
            for ((layout, matrix), shape) in this.layouts.iter_mut().zip([a, b, c]).zip(shapes) {
                let Members::Strided(stride) = matrix.members else { return Err(Error::Internal) };
                let (element, [rows, columns]) =
                    (data_type(matrix.element)?, shape.map(|n| n as u64));
                library.hipblasLtMatrixLayoutCreate(
                    layout,
                    element,
                    rows,
                    columns,
                    matrix.leading(),
                )?;
                let set = |attribute, value, size| {
                    library.hipblasLtMatrixLayoutSetAttribute(*layout, attribute, value, size)
                };
                set(HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, erased(&count), 4)?;
                set(HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, erased(&stride), 8)?;
            }
            library.hipblasLtMatmulPreferenceCreate(&mut this.preference)?;
            let (attribute, most) =
                (HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, erased(&MOST_WORKSPACE));
            library.hipblasLtMatmulPreferenceSetAttribute(this.preference, attribute, most, 8)?;
        }
        Ok(this)
    }
}

impl Drop for Description {
    fn drop(&mut self) {
        // SAFETY: each object is alive or null, which hipBLASLt refuses.
        unsafe {
            let _ = self.library.hipblasLtMatmulDescDestroy(self.product);
            let _ = self.layouts.map(|layout| self.library.hipblasLtMatrixLayoutDestroy(layout));
            let _ = self.library.hipblasLtMatmulPreferenceDestroy(self.preference);
        }
    }
}

fn erased<T>(value: &T) -> *const c_void {
    from_ref(value).cast()
}

fn data_type(element: Element) -> Result<hipDataType> {
    Ok(match element {
        Element::F16 => HIP_R_16F,
        Element::Bf16 => HIP_R_16BF,
        Element::F32 => HIP_R_32F,
        Element::F64 => HIP_R_64F,
        Element::I8 => HIP_R_8I,
        Element::I32 => HIP_R_32I,
        _ => return Err(Error::NotSupported),
    })
}

impl Session {
    /// Returns whether hipBLASLt has a kernel for the product.
    ///
    /// # Safety
    /// The matrices must be on the GPU, real and strided.
    pub(crate) unsafe fn multiply_with_hipblaslt(&mut self, product: &Product) -> Result<bool> {
        let handle = match &mut self.hipblaslt {
            Some(handle) => handle,
            none => none.insert(Handle::new()?),
        };
        let (described, raw) = (Description::new(product)?, handle.raw);
        let Some(plan) = handle.plan(product, &described) else { return Ok(false) };
        let workspace = self.scratch(Scratch::Workspace, plan.workspaceSize)?;
        let [alpha, beta] = [product.alpha, product.beta].map(|x| product.c.element.encode(x));
        let [a, b, c] = [product.a, product.b, product.c].map(|x| x.address as *mut c_void);
        let [of_a, of_b, of_c] = described.layouts;
        // SAFETY: the objects are alive, and the caller vouches for the matrices.
        unsafe {
            described.library.hipblasLtMatmul(
                raw,
                described.product,
                erased(&alpha),
                a,
                of_a,
                b,
                of_b,
                erased(&beta),
                c,
                of_c,
                c,
                of_c,
                &plan.algo,
                workspace as *mut c_void,
                plan.workspaceSize,
                self.stream.cast(),
            )
        }?;
        Ok(true)
    }
}
