use super::prelude::*;

seeded! {
    Scenario::default;
    sorts: 4, 48;
    offsets: 1, 16;
}

unsafe fn sorts(case: &Case) {
    let (name, format) = case.cycle(
        1,
        &[
            ("Xcsrsort", CUSPARSE_FORMAT_CSR),
            ("Xcscsort", CUSPARSE_FORMAT_CSC),
            ("XcoosortByRow", CUSPARSE_FORMAT_COO),
            ("XcoosortByColumn", CUSPARSE_FORMAT_COO),
        ],
    );
    let (a, is_coo) = (thin(CUDA_R_32F, [any_size(), any_size()]), format == CUSPARSE_FORMAT_COO);
    // rocSPARSE waits for the stream to sort COO.
    if !is_coo {
        case.no_more_waits();
    }
    let mut sorted = case.narrow_layout(format, 1).pattern(&a);
    if name.ends_with("Column") {
        sorted.blocks.sort_by_key(|&[row, column]| [column, row]);
    }
    let mut mixed = sorted.clone().shuffled();
    if is_coo {
        fastrand::shuffle(&mut mixed.blocks);
    }
    let ([m, n, count], [outer, inner, _], h) =
        (mixed.sizes(), mixed.upload(CUDA_R_32F, &a), case.handle);
    let order = Buffer::new(CUDA_R_32I, &vec![ONE; mixed.blocks.len()]);
    unsafe {
        done(cusparseCreateIdentityPermutation(h, count, order.pointer()));
        let (first, second) = (outer.address, inner.address);
        let buffer = workspace(|out| {
            by_name!(format!("{}_bufferSizeExt", &name[..8]), h, m, n, count, first, second, out)
        });
        done(match is_coo {
            true => by_name!(name, h, m, n, count, first, second, order.address, buffer),
            false => by_name!(
                name,
                h,
                m,
                n,
                count,
                case.mat_descr(),
                first,
                second,
                order.address,
                buffer
            ),
        });
    }
    outer.expect(&sorted.arrays(&a)[0], 0.0);
    inner.expect(&sorted.arrays(&a)[1], 0.0);
    order.expect(
        &whole(
            sorted
                .blocks
                .iter()
                .map(|it| mixed.blocks.iter().position(|other| other == it).unwrap()),
        ),
        0.0,
    );
}

unsafe fn offsets(case: &Case) {
    case.no_more_waits();
    let a = thin(CUDA_R_32F, [any_size(), any_size()]);
    let [csr, coo] = [CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_COO]
        .map(|format| case.narrow_layout(format, 1).pattern(&a));
    let ([offsets, rows], [m, _, count]) =
        ([&csr, &coo].map(|it| it.blank(CUDA_R_32F)[0]), csr.sizes());
    unsafe {
        done(cusparseXcoo2csr(
            case.handle,
            coo.upload(CUDA_R_32F, &a)[0].pointer(),
            count,
            m,
            offsets.pointer(),
            case.index_base(),
        ));
        offsets.expect(&csr.arrays(&a)[0], 0.0);
        done(cusparseXcsr2coo(
            case.handle,
            offsets.pointer(),
            count,
            m,
            rows.pointer(),
            case.index_base(),
        ));
        rows.expect(&coo.arrays(&a)[0], 0.0);
    }
}
