//! `ext/rocm_math`: the parts of ROCm's math libraries that NVIDIA's map onto.

use crate::bindings::{Headers, newtypes};
use crate::hip::function_list;
use crate::output::Generated;
use anyhow::{Context, Result};
use std::path::Path;

struct Library {
    /// As in `libNAME.so`, and in its header `NAME/NAME.h`.
    name: &'static str,
    /// The type that holds its functions.
    holder: &'static str,
    /// A further header, and the macros in it whose values make up the version.
    version: (&'static str, &'static [&'static str]),
    status: &'static str,
    /// A pattern. Only functions whose binary interface is the same in ROCm 6 and 7 belong here.
    functions: &'static str,
    /// A pattern for further types, such as enums that are passed through pointers to `void`.
    types: &'static str,
}

const LIBRARIES: &[Library] = &[
    Library {
        name: "rocfft",
        holder: "Rocfft",
        version: (
            "rocfft/rocfft-version.h",
            &["rocfft_version_major", "rocfft_version_minor", "rocfft_version_patch"],
        ),
        status: "rocfft_status",
        functions: "rocfft_(setup|cleanup|execute|get_version_string|cache_.*\
            |plan_(create|destroy|get_work_buffer_size|get_print)\
            |plan_description_(create|destroy|set_data_layout|set_scale_factor)\
            |execution_info_(create|destroy|set_work_buffer|set_stream|set_.*_callback))",
        types: "",
    },
    Library {
        name: "miopen",
        holder: "Miopen",
        version: (
            "miopen/version.h",
            &["MIOPEN_VERSION_MAJOR", "MIOPEN_VERSION_MINOR", "MIOPEN_VERSION_PATCH"],
        ),
        status: "miopenStatus_t",
        functions: "miopen(CreateWithStream|Destroy|SetStream|(Create|Set|Destroy)TensorDescriptor\
            |(Create|Destroy)ConvolutionDescriptor|InitConvolutionNdDescriptor\
            |SetConvolution(GroupCount|Attribute)\
            |Convolution(Forward|BackwardData|BackwardWeights)((Get|Compile)Solution|Immediate))",
        types: "",
    },
    Library {
        name: "rocrand",
        holder: "Rocrand",
        version: ("rocrand/rocrand_version.h", &["ROCRAND_VERSION"]),
        status: "rocrand_status",
        functions: "rocrand_(.*_generator(_host_blocking)?|get_.*\
            |generate(_long_long|_poisson|_(uniform|normal|log_normal)(_double)?)?\
            |set_(stream|seed|offset|ordering|quasi_.*))",
        types: "",
    },
    Library {
        name: "rocblas",
        holder: "Rocblas",
        version: (
            "rocblas/internal/rocblas-version.h",
            &["ROCBLAS_VERSION_MAJOR", "ROCBLAS_VERSION_MINOR", "ROCBLAS_VERSION_PATCH"],
        ),
        status: "rocblas_status",
        functions: "rocblas_((create|destroy)_handle|set_(stream|workspace|(pointer|atomics|math)_mode)\
            |(start|stop)_device_memory_size_query\
            |gemm((_strided)?_batched)?_ex(_64)?)",
        types: "rocblas_(gemm_flags|fill|diagonal|side)",
    },
    Library {
        name: "hipblaslt",
        holder: "Hipblaslt",
        version: (
            "hipblaslt/hipblaslt-version.h",
            &["HIPBLASLT_VERSION_MAJOR", "HIPBLASLT_VERSION_MINOR", "HIPBLASLT_VERSION_PATCH"],
        ),
        status: "hipblasStatus_t",
        functions: "hipblasLt(Create|Destroy|Matmul|MatmulAlgoGetHeuristic\
            |(MatrixLayout|MatmulDesc|MatmulPreference)(Create|Destroy|SetAttribute))",
        types: "hipblasLt(Epilogue|PointerMode|Order)_t|hipblasOperation_t",
    },
    Library {
        name: "rocsolver",
        holder: "Rocsolver",
        version: (
            "rocsolver/rocsolver-version.h",
            &["ROCSOLVER_VERSION_MAJOR", "ROCSOLVER_VERSION_MINOR", "ROCSOLVER_VERSION_PATCH"],
        ),
        status: "rocblas_status",
        // A function that starts with `z` stands for those of the other three types too.
        functions: "rocsolver_z(getrf(_npvt)?|getrs|gesv|potr[fs](_batched)?|potri|trtri|sytrf\
            |geqrf|un[gm]qr|gels|gebrd|ungbr|hetrd|un[gm]tr|hegvd|(heevd|gesvd)_strided_batched\
            |laswp|larft|(getrf(_npvt)?|getrs|geqrf)_batched)",
        types: "",
    },
    Library {
        name: "rocsparse",
        holder: "Rocsparse",
        version: (
            "rocsparse/rocsparse-version.h",
            &["ROCSPARSE_VERSION_MAJOR", "ROCSPARSE_VERSION_MINOR", "ROCSPARSE_VERSION_PATCH"],
        ),
        status: "rocsparse_status",
        // A function that starts with `z` stands for those of the other three types too.
        functions: "rocsparse_((create|destroy)_(handle|mat_descr|mat_info|(sp|dn)vec_descr|dnmat_descr)\
            |create_(csr|csc|coo)_descr|destroy_spmat_descr|spmat_get_size|spmat_set_values\
            |(csr|csc|coo)_set_pointers|get_version\
            |set_(stream|pointer_mode|mat_(index_base|fill_mode|diag_type))\
            |sp(mv|mm|vv|gemm)|sddmm(_buffer_size|_preprocess)?|axpby|gather|scatter\
            |sparse_to_dense|dense_to_sparse|create_identity_permutation|coo2csr|csr2coo\
            |(csr|coo)sort_buffer_size|csrsort|coosort_by_row|csr2csc_buffer_size\
            |csr(geam|2bsr)_nnz|([cb]sr(ic|ilu)0|bsrs[vm])_zero_pivot\
            |[sdcz](nnz|csr2csr)_compress|z(gthr|nnz|csrgeam|csr2csc|csr2bsr|bsr2csr|gebsrm[vm])\
            |z[cb]sr(ic|ilu)0(_buffer_size|_analysis|_numeric_boost)?\
            |z(bsrs[vm]|csrsm)_(buffer_size|analysis|solve)\
            |z(gtsv(_no_pivot(_strided_batch)?)?|g[tp]sv_interleaved_batch)(_buffer_size)?)",
        types: "",
    },
];

/// The options under which a header compiles.
pub fn language(header: &str) -> &'static [&'static str] {
    if ["hipblaslt/", "miopen/", "rocsparse/", "hsa/"]
        .iter()
        .any(|folder| header.starts_with(folder))
    {
        return &["-xc++", "-std=c++17"];
    }
    // The others are C, but are only ever compiled as C++.
    &["-include", "stddef.h", "-include", "stdbool.h", "-D__half=_Float16"]
}

/// Each library's headers are in one of `includes`. `hip` is the folder of HIP's.
pub fn generate(includes: &[&Path], hip: &Path) -> Result<Vec<Generated>> {
    let generate = |&Library { name, holder, version, status, functions, types }| {
        let include = includes.iter().find(|include| include.join(name).is_dir());
        let include = include.with_context(|| format!("the headers of {name} are missing"))?;

        // rocSOLVER takes rocBLAS's handle, and many of its types.
        let (borrowed, imports) = match name {
            "rocsolver" => (
                "_?rocblas_(handle|status|operation|fill|diagonal|side|int|stride)_?",
                "pub use crate::rocblas::*;\nuse hip_sys::functions;",
            ),
            _ => ("", "use hip_sys::*;"),
        };
        let files = &[&format!("{name}/{name}.h"), version.0];
        let bindings = Headers { include, files, version: (name, version.1) }.bind(|builder| {
            builder
                .clang_args(language(files[0]))
                .clang_args(["-D__HIP_PLATFORM_AMD__", &format!("-I{}", hip.display())])
                .default_enum_style(newtypes(true))
                .allowlist_function(functions)
                .allowlist_type(types)
                .blocklist_type("i?hipStream_t")
                .blocklist_type(borrowed)
        })?;
        let list = function_list(holder, status, &bindings.functions);
        let code = format!("{imports}\n{}\n{list}", bindings.types);
        Generated::rust(&format!("ext/rocm_math/src/{name}.rs"), &bindings.source, &code)
    };
    LIBRARIES.iter().map(generate).collect()
}
