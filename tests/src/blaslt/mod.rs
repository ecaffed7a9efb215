//! cuBLASLt, against arithmetic on the CPU.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

mod algorithms;
mod descriptors;
mod handles;
mod matmul;
mod small_floats;
mod streams;
mod transform;

mod prelude {
    use std::ffi::*;
    use std::ops::Range;
    use std::time::Duration;

    pub use cuda_math_sys::cublaslt::*;
    use zluda_devkit::nvidia;
    use zluda_devkit::rocm_algebra::Algebra;

    pub use crate::algebra::*;
    pub use crate::driver::prelude::*;

    macro_rules! declare {
        ($($table:tt)*) => {
            crate::driver::math_library!(c"libcublasLt.so.11" cublasStatus_t $($table)*);
        };
    }
    cuda_math_sys::cublaslt_functions!(declare);

    #[track_caller]
    pub fn done(status: cublasStatus_t) {
        assert_eq!(status, CUBLAS_STATUS_SUCCESS);
    }

    /// What `call` writes through its pointer.
    #[track_caller]
    pub fn made<T>(call: impl FnOnce(*mut T) -> cublasStatus_t) -> T {
        get(|out| {
            done(call(out));
            CUDA_SUCCESS
        })
    }

    pub type Setter<D, N> = unsafe fn(D, N, *const c_void, usize) -> cublasStatus_t;

    #[track_caller]
    pub fn set<D, N, T>(setter: Setter<D, N>, descriptor: D, name: N, value: T) {
        done(unsafe { setter(descriptor, name, argument(&value), size_of::<T>()) });
    }

    pub fn with_handle(scenario: Scenario, body: impl FnOnce(cublasLtHandle_t)) {
        Algebra::Blas.require().unwrap();
        scenario.within(Duration::from_secs(3600)).in_context(|| unsafe {
            let handle = made(|out| cublasLtCreate(out));
            body(handle);
            done(cublasLtDestroy(handle));
        });
    }

    /// What compares the results of a queued call with the CPU's.
    pub type Check = Box<dyn FnOnce()>;

    /// `start` queues a random call, unless the library [lacks](is_lacking) it.
    pub fn check_seeds(seeds: Range<usize>, start: impl Fn(usize) -> Option<Check>) {
        let checks = seeds.clone().filter_map(|seed| {
            println!("seed {seed}");
            fastrand::seed(seed as u64);
            start(seed)
        });
        let checked = checks.map(|check| check()).count();
        println!("{checked} of {} calls were checked", seeds.len());
        assert!(checked > 0);
    }

    /// NVIDIA's library has kernels for only some of the combinations of types, layouts, epilogues
    /// and pointer modes. Ours must take them all.
    #[track_caller]
    pub fn is_lacking(status: cublasStatus_t) -> bool {
        let is_lacking = status == CUBLAS_STATUS_NOT_SUPPORTED && nvidia::is_under_test();
        if is_lacking {
            println!("not supported");
        } else {
            done(status);
        }
        is_lacking
    }

    /// The leading dimension of an auxiliary matrix, which is more than any shape's rows.
    pub const AUXILIARY_ROWS: usize = 48;

    /// How the arguments of a call are given.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Style {
        Any,
        /// As most programs do: by columns, without gaps, and with factors on the host.
        Usual,
        /// Likewise, but with the factors in this pointer mode.
        Mode(cublasLtPointerMode_t),
        /// Usual, with sizes that are multiples of 16 and only A transposed. NVIDIA's library has the
        /// most kernels for this.
        Aligned,
    }

    impl Style {
        /// Some are multiples of 8, which allow wide accesses.
        pub fn shape(self) -> [usize; 2] {
            [(); 2].map(|()| self.size(&[any_size(), any_size(), 8, 40]))
        }

        pub fn size(self, choices: &[usize]) -> usize {
            pick(if self == Self::Aligned { &[16, 32] } else { choices })
        }
    }

    /// The objects and the pointers of one matmul.
    #[derive(Clone, Copy)]
    pub struct Call {
        pub handle: cublasLtHandle_t,
        pub matmul: cublasLtMatmulDesc_t,
        pub factors: [*const c_void; 2],
        pub matrices: [(*mut c_void, cublasLtMatrixLayout_t); 4],
    }

    impl Call {
        pub fn new(
            handle: cublasLtHandle_t,
            (compute, scale): (cublasComputeType_t, cudaDataType),
            factors: &Factors,
            batches: [&Batch; 4],
        ) -> Self {
            let matmul = made(|out| unsafe { cublasLtMatmulDescCreate(out, compute, scale) });
            let matrices = batches.map(|it| (it.pointer, it.layout));
            let call = Self { handle, matmul, factors: factors.pointers, matrices };
            call.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, factors.mode);
            call
        }

        #[track_caller]
        pub fn set<T>(&self, name: cublasLtMatmulDescAttributes_t, value: T) {
            set(cublasLtMatmulDescSetAttribute, self.matmul, name, value);
        }

        /// What the heuristic offers, if it may have this much workspace.
        pub fn algorithms(
            &self,
            wanted: usize,
            workspace: usize,
        ) -> Vec<cublasLtMatmulHeuristicResult_t> {
            let (Self { handle, matmul, .. }, [a, b, c, d]) = (*self, self.matrices.map(|it| it.1));
            let mut results =
                Vec::from_iter((0..wanted).map(|_| cublasLtMatmulHeuristicResult_t::default()));
            let (first, setter) = (results.as_mut_ptr(), cublasLtMatmulPreferenceSetAttribute);
            unsafe {
                let limits = made(|out| cublasLtMatmulPreferenceCreate(out));
                set(setter, limits, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
                let (wanted, mut found) = (wanted as i32, 0);
                is_lacking(cublasLtMatmulAlgoGetHeuristic(
                    handle, matmul, a, b, c, d, limits, wanted, first, &mut found,
                ));
                results.truncate(found as usize);
                done(cublasLtMatmulPreferenceDestroy(limits));
            }
            assert!(
                results
                    .iter()
                    .all(|it| it.state == CUBLAS_STATUS_SUCCESS && it.workspaceSize <= workspace)
            );
            results
        }

        #[must_use]
        pub fn run(
            &self,
            chosen: Option<&cublasLtMatmulHeuristicResult_t>,
            stream: CUstream,
        ) -> cublasStatus_t {
            let Self { handle, matmul, factors: [alpha, beta], matrices: [a, b, c, d] } = *self;
            let (algorithm, size) =
                chosen.map_or((null(), 0), |it| (&raw const it.algo, it.workspaceSize));
            let workspace = if size == 0 { 0 } else { allocate(size) } as *mut c_void;
            unsafe {
                cublasLtMatmul(
                    handle, matmul, alpha, a.0, a.1, b.0, b.1, beta, c.0, c.1, d.0, d.1, algorithm,
                    workspace, size, stream,
                )
            }
        }

        /// With no algorithm, the best, or any other.
        #[track_caller]
        pub fn run_somehow(&self, stream: CUstream) -> Option<()> {
            let offered = self.algorithms(pick(&[1, 1, 20]), pick(&[0, 1 << 25]));
            let chosen = fastrand::choice(&offered).filter(|_| fastrand::u8(0..3) > 0);
            (!is_lacking(self.run(chosen, stream))).then_some(())
        }
    }

    /// A batch on the GPU, in either order, with padding that has to stay as it is.
    pub struct Batch {
        pub layout: cublasLtMatrixLayout_t,
        pub pointer: *mut c_void,
        buffer: Buffer,
        by_rows: bool,
        padding: usize,
    }

    impl Batch {
        pub fn new(kind: cudaDataType, matrices: &[Matrix], style: Style) -> Self {
            let (is_any, [rows, columns]) = (style == Style::Any, matrices[0].shape());
            let (by_rows, padding) =
                if is_any { (pick(&[false, false, true]), pick(&[0, 3])) } else { (false, 0) };
            let (first, leading) = matrices[0].laid_out(by_rows, padding);
            let buffer = Buffer::new(kind, &Matrix::batch(matrices, by_rows, padding));
            let layout = made(|out| unsafe {
                cublasLtMatrixLayoutCreate(out, kind, rows as u64, columns as u64, leading as i64)
            });
            let setter = cublasLtMatrixLayoutSetAttribute;
            set(setter, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, u32::from(by_rows));
            set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, matrices.len() as i32);
            set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, first.len());
            let mut pointer = buffer.pointer();
            if is_any && fastrand::u8(0..5) == 0 {
                let bytes = encode(kind, &first).len() as u64;
                pointer = upload(&Vec::from_iter(
                    (0..matrices.len() as u64).map(|at| buffer.address + at * bytes),
                )) as _;
                set(
                    setter,
                    layout,
                    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE,
                    CUBLASLT_BATCH_MODE_POINTER_ARRAY,
                );
            }
            let is_listed = pointer != buffer.pointer();
            println!("  {rows}x{columns}, ld {leading}, by rows: {by_rows}, listed: {is_listed}");
            Self { layout, pointer, buffer, by_rows, padding }
        }

        #[track_caller]
        pub fn expect(&self, matrices: &[Matrix], tolerance: f64) {
            self.buffer.expect(&Matrix::batch(matrices, self.by_rows, self.padding), tolerance);
        }
    }

    pub fn gelu(x: f64) -> f64 {
        0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
    }

    /// Alpha and beta in one of the pointer modes, as one value for each row.
    pub struct Factors {
        pub mode: cublasLtPointerMode_t,
        pub pointers: [*const c_void; 2],
        values: [Vec<Number>; 2],
    }

    impl Factors {
        pub fn new(kind: cudaDataType, rows: usize, style: Style) -> Self {
            let mode = match style {
                Style::Any => cublasLtPointerMode_t(pick(&[0, 0, 0, 0, 1, 1, 2, 3, 4])),
                Style::Usual | Style::Aligned => CUBLASLT_POINTER_MODE_HOST,
                Style::Mode(mode) => mode,
            };
            let [alpha, beta] = any_factors(kind);
            let (same, each) =
                (|value| vec![value; rows], || Matrix::random(kind, [rows, 1]).values);
            let values = match mode.0 {
                0 | 1 => [same(alpha), same(beta)],
                2 => [each(), each()],
                3 => [each(), same(ZERO)],
                _ => [each(), same(beta)],
            };
            let pointers = [0, 1].map(|index| match (mode.0, index) {
                (0, _) | (4, 1) => scalar::<c_void>(kind, values[index][0], false).cast_const(),
                (3, 1) => null(),
                _ => Buffer::new(kind, &values[index]).pointer(),
            });
            Self { mode, pointers, values }
        }

        /// Alpha is 1, and beta is 0.
        pub fn plain(kind: cudaDataType, rows: usize) -> Self {
            let pointers = [ONE, ZERO].map(|it| scalar::<c_void>(kind, it, false).cast_const());
            Self {
                mode: CUBLASLT_POINTER_MODE_HOST,
                pointers,
                values: [ONE, ZERO].map(|it| vec![it; rows]),
            }
        }

        pub fn beta(&self) -> Number {
            self.values[1][0]
        }

        pub fn apply(&self, first: &Matrix, second: &Matrix) -> Matrix {
            let term = |factor: Number, value| if factor == ZERO { ZERO } else { factor * value };
            first.map(|at, value| {
                term(self.values[0][at[0]], value) + term(self.values[1][at[0]], second[at])
            })
        }
    }
}
