use super::prelude::*;

#[test]
fn a_graph_outlives_its_handle_and_descriptors() {
    with_handle(Scenario::ours().with("ZLUDA_SIM_CHECK", "0"), |_| unsafe {
        let (h, stream, kind) = (made(|out| cusparseCreate(out)), stream(), CUDA_R_32F);
        let case = Case { handle: h, seed: 0, on_device: false, base: 0, held: None };
        let a = Matrix::new([5; 2], |[row, column]| if column <= row { ONE * 2.0 } else { ZERO });
        let (pattern, x) =
            (case.layout(CUSPARSE_FORMAT_CSR, 1).pattern(&a), Matrix::random(kind, [5, 1]));
        let (matrix, (_, from), (result, to)) =
            (pattern.describe(pattern.upload(kind, &a)), vector(kind, &x), vector(kind, &x));
        let ((solution, solved), plan) =
            (vector(kind, &x), made(|out| cusparseSpSV_createDescr(out)));
        let (mut one, sv) = (1_f32, CUSPARSE_SPSV_ALG_DEFAULT);
        let factor = (&raw mut one).cast();
        done(cusparseSetStream(h, stream));
        assert_eq!(made(|out| cusparseGetStream(h, out)), stream);

        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        done(cusparseSpMV(
            h,
            NONE,
            factor,
            matrix,
            from,
            factor,
            to,
            kind,
            CUSPARSE_SPMV_ALG_DEFAULT,
            null_mut(),
        ));
        done(cusparseSpSV_analysis(
            h,
            NONE,
            factor,
            matrix,
            to,
            solved,
            kind,
            sv,
            plan,
            null_mut(),
        ));
        done(cusparseSpSV_solve(h, NONE, factor, matrix, to, solved, kind, sv, plan));
        let graph = get(|out| cuStreamEndCapture(stream, out));
        result.expect(&x.values, 0.0);

        factor.cast::<f32>().write(f32::NAN);
        [
            cusparseSpSV_destroyDescr(plan),
            cusparseDestroySpMat(matrix),
            cusparseDestroyDnVec(to),
            cusparseDestroy(h),
        ]
        .into_iter()
        .for_each(done);
        let (executable, mut expected) =
            (get(|out| cuGraphInstantiateWithFlags(out, graph, 0)), x.clone());
        for stream in [LEGACY, stream] {
            cuGraphLaunch(executable, stream).ok();
            cuStreamSynchronize(stream).ok();
            expected = a.times(&x).combined([ONE; 2], &expected);
            result.expect(&expected.values, 0.0);
            assert_eq!(
                a.times(&Matrix { values: solution.read(), ..x.clone() }).values,
                expected.values
            );
        }
        cuGraphExecDestroy(executable).ok();
        cuGraphDestroy(graph).ok();
    });
}

#[test]
fn one_handle_serves_many_streams_and_a_count_cannot_be_captured() {
    with_handle(Scenario::default(), |h| unsafe {
        let streams = [(); 10].map(|()| stream());
        for (length, stream) in streams.into_iter().enumerate() {
            let order = Buffer::new(CUDA_R_32I, &vec![ONE * 99.0; length]);
            done(cusparseSetStream(h, stream));
            done(cusparseCreateIdentityPermutation(h, length as i32, order.pointer()));
            cuStreamSynchronize(stream).ok();
            order.expect(&whole(0..length), 0.0);
        }
        let (d, array) = (made(|out| cusparseCreateMatDescr(out)), allocate(4));
        cuStreamBeginCapture_v2(streams[9], CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        let status =
            cusparseSnnz(h, CUSPARSE_DIRECTION_ROW, 1, 1, d, array as _, 1, array as _, ignored());
        assert_eq!(status, CUSPARSE_STATUS_EXECUTION_FAILED);
        assert_eq!(
            cuStreamEndCapture(streams[9], ignored()),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        );
    });
}
