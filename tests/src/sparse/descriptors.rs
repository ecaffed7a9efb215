use super::prelude::*;

/// What a function writes to each of its parameters after the descriptor, as numbers.
unsafe fn fields(name: &str, it: usize) -> Vec<i64> {
    // A 32-bit result leaves the upper half of its place alone.
    const UNSET: i64 = 0xffff_ffff;
    let mut places = [UNSET; 10];
    let [a, b, c, d, e, f, g, h, i, j] = places.each_mut().map(std::ptr::from_mut);
    done(unsafe { by_name!(name, it, a, b, c, d, e, f, g, h, i, j) });
    places.into_iter().take_while(|it| *it != UNSET).collect()
}

/// Each form of each function, constant or not. Enums are given by their numbers.
pub unsafe fn check_round_trips() {
    for form in ["", "Const"] {
        let expect = |name: &str, it, expected: &[i64]| {
            assert_eq!(unsafe { fields(name, it) }, expected, "{name}")
        };
        let create = |name: &str, [a, b, c, d, e, f, g, h, i, j, k, l, m]: [i64; 13]| -> usize {
            made(|out| unsafe {
                by_name!(format!("Create{form}{name}"), out, a, b, c, d, e, f, g, h, i, j, k, l, m)
            })
        };
        let kinds: [(&str, &str, &[i64], i64); 6] = [
            ("DnVec", "DnVec", &[5, 64, 1], 64),
            ("DnMat", "DnMat", &[3, 4, 6, 64, 4, 2], 64),
            ("SpVec", "SpVec", &[9, 2, 32, 64, 3, 1, 2], 64),
            ("Csr", "SpMat", &[3, 4, 2, 16, 32, 64, 3, 3, 1, 5], 64),
            ("Csc", "SpMat", &[3, 4, 2, 16, 32, 64, 2, 2, 1, 14], 64),
            ("Coo", "SpMat", &[3, 4, 2, 16, 32, 64, 2, 1, 3], 64),
        ];
        for (name, family, arguments, values) in kinds {
            let it =
                create(name, std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0)));
            expect(&format!("{form}{name}Get"), it, arguments);
            expect(&format!("{form}{family}GetValues"), it, &[values]);
            if family.starts_with("Sp") {
                expect(&format!("{family}GetIndexBase"), it, &[1]);
            }
            unsafe {
                if form.is_empty() {
                    done(by_name!(format!("{family}SetValues"), it, 128_usize));
                    expect(&format!("{family}GetValues"), it, &[128]);
                }
                if name == "DnMat" {
                    expect("DnMatGetStridedBatch", it, &[1, 0]);
                }
                done(by_name!(format!("Destroy{family}"), it));
            }
        }
        let blocked = [6, 8, 2, 4, 32, 64, 2, 1, 2];
        let it =
            create("BlockedEll", std::array::from_fn(|at| blocked.get(at).copied().unwrap_or(0)));
        expect(&format!("{form}BlockedEllGet"), it, &blocked);
        // NVIDIA's count for this format is 96, which is no number of values.
        assert_eq!(unsafe { fields("SpMatGetSize", it) }[..2], [6, 8]);
        expect("SpMatGetFormat", it, &[CUSPARSE_FORMAT_BLOCKED_ELL.0.into()]);
        let it = create("SlicedEll", [5, 8, 9, 12, 2, 16, 32, 64, 2, 2, 0, 0, 0]);
        expect("SpMatGetSize", it, &[5, 8, 9]);
        expect("SpMatGetFormat", it, &[CUSPARSE_FORMAT_SLICED_ELLPACK.0.into()]);
        let it = create("Bsr", [3, 4, 2, 5, 5, 16, 32, 64, 2, 2, 0, 0, 1]);
        expect("SpMatGetSize", it, &[15, 20, 50]);
        expect("SpMatGetFormat", it, &[CUSPARSE_FORMAT_BSR.0.into()]);
        expect("SpMatGetStridedBatch", it, &[1]);
        for attribute in [CUSPARSE_SPMAT_FILL_MODE, CUSPARSE_SPMAT_DIAG_TYPE] {
            let value = || {
                made(|out: *mut u32| unsafe {
                    cusparseSpMatGetAttribute(it as _, attribute, out.cast(), 4)
                })
            };
            assert_eq!(value(), 0);
            done(unsafe { cusparseSpMatSetAttribute(it as _, attribute, argument(&1_u32), 4) });
            assert_eq!(value(), 1);
        }
    }
    unsafe {
        let it = made(|out| cusparseCreateMatDescr(out));
        for field in ["Type", "FillMode", "DiagType", "IndexBase"] {
            assert_eq!(by_name!(format!("GetMat{field}"), it).0, 0);
            done(by_name!(format!("SetMat{field}"), it, 1));
            assert_eq!(by_name!(format!("GetMat{field}"), it).0, 1);
        }
        done(cusparseDestroyMatDescr(it));
        type Text = extern "C" fn(cusparseStatus_t) -> *const c_char;
        let [name, meaning] = ["cusparseGetErrorName", "cusparseGetErrorString"].map(|it| {
            std::mem::transmute::<*mut c_void, Text>(symbol_of(c"libcusparse.so.12", it))
        });
        for (status, expected) in cusparseStatus_t::VALUES {
            assert_eq!(text(name(*status)) + "\0", *expected);
        }
        assert_eq!(text(meaning(CUSPARSE_STATUS_ZERO_PIVOT)), "zero pivot");
    }
}

#[test]
fn descriptors_keep_what_they_are_given_and_need_no_gpu() {
    Scenario::default().with("CUDA_VISIBLE_DEVICES", "").run(|| unsafe {
        check_round_trips();
        assert_eq!(made(|out| cusparseGetProperty(MAJOR_VERSION, out)), 12);
        assert_eq!(cusparseCreate(ignored()), CUSPARSE_STATUS_NOT_INITIALIZED);
    });
}
