//! `ext/cuda_math`: the types of NVIDIA's math libraries, and the tables of their exports.

use crate::bindings::{Bindings, Headers, declaration, newtypes};
use crate::cuda::compact_enums;
use crate::exports::{self, Lookups};
use crate::output::Generated;
use anyhow::{Context, Result};
use goblin::elf::Elf;
use std::collections::BTreeSet;
use std::path::Path;

pub struct Library {
    /// As in `libNAME.so`.
    pub name: &'static str,
    pub headers: &'static [&'static str],
    /// The macros whose values make up its version.
    pub version: &'static [&'static str],
    pub status: &'static str,
    /// A pattern for the names of its functions, types and constants.
    pub items: &'static str,
    /// What releases export whose link stubs are not at hand. Braces expand as in a shell.
    pub more_symbols: &'static str,
}

const LIBRARIES: &[Library] = &[
    Library {
        name: "cublas",
        headers: &["cublas_v2.h", "cublasXt.h"],
        version: CUBLAS_VERSION,
        status: "cublasStatus_t",
        items: "cublas.*|CUBLAS_VER.*",
        more_symbols: "",
    },
    Library {
        name: "cublasLt",
        headers: &["cublasLt.h"],
        version: CUBLAS_VERSION,
        status: "cublasStatus_t",
        items: "cublasLt.*|CUBLASLT_NUMERICAL.*",
        // Those of version 11.11.
        more_symbols: "cublasLt{E4m3E4m3,E4m3E5m2,E5m2E4m3}Fp32{Bf16Bf16,Bf16E4m3,Fp16E4m3,\
            Fp16Fp16,Fp32Fp32}MatmulAlgo{CapGetAttribute,Check,Init}
            cublasLt{E4m3E5m2,E5m2E4m3}Fp32{Bf16,Fp16}E5m2MatmulAlgo{CapGetAttribute,Check,Init}",
    },
    Library {
        name: "cufft",
        headers: &["cufft.h", "cufftXt.h"],
        version: CUFFT_VERSION,
        status: "cufftResult",
        items: "cufft[^J].*|CUFFT_.*",
        // Those of version 10.9, then those of 12.5.
        more_symbols: "cufftEnterCS cufftLeaveCS cufftMakePlanGuru64 cufftXtSetDistribution
            cufftDescriptionCreate cufftDescriptionDestroy cufftDescriptionGetTraitInt64
            cufftDescriptionSetTraitInt64 cufftDeviceCreate cufftDeviceDestroy
            cufftDeviceGetDatabaseStr cufftDeviceGetDatabaseStrSize
            cufftDeviceGetDeviceFunctionTraitInt64 cufftDeviceGetDeviceFunctions
            cufftDeviceGetLTOIRSizes cufftDeviceGetLTOIRs cufftDeviceGetNumDeviceFunctions
            cufftDeviceGetNumLTOIRs cufftDeviceGetSemanticVersion cufftDeviceGetVersion
            cufftDeviceIsSupported",
    },
    Library {
        name: "cufftw",
        headers: &["cufftw.h"],
        version: CUFFT_VERSION,
        // None of its functions returns one, so all are exported by hand, and need no types.
        status: "cufftResult",
        items: "fftw.*",
        more_symbols: "",
    },
    Library {
        name: "curand",
        headers: &["curand.h"],
        version: &["CURAND_VER_MAJOR", "CURAND_VER_MINOR", "CURAND_VER_PATCH"],
        status: "curandStatus_t",
        items: "curand([^DH].*|Destroy.*|Di(rection|screte).*)|CURAND_VER.*",
        more_symbols: "",
    },
    Library {
        name: "cusolver",
        headers: &["cusolverDn.h", "cusolverSp.h", "cusolverRf.h"],
        version: &["CUSOLVER_VER_MAJOR", "CUSOLVER_VER_MINOR", "CUSOLVER_VER_PATCH"],
        status: "cusolverStatus_t",
        items: "cusolver.*|CUSOLVER_VER.*",
        // Those of version 11.4.
        more_symbols: "cusolverDn{S,D,C,Z}{gehd2,gehd2_bufferSize,lahr2,larfb}
            cusolverDn{Slansy,Dlansy,Clanhe,Zlanhe}{,_bufferSize} cusolverDn{Sor,Dor,Cun,Zun}gqrHost
            cusolverSp{S,D,C,Z}{lange,ndsydm}Host cusolverSpX{csrbnd,csrnd,ndsydmNnz}Host",
    },
    Library {
        name: "cusparse",
        headers: &["cusparse.h"],
        version: &["CUSPARSE_VER_MAJOR", "CUSPARSE_VER_MINOR", "CUSPARSE_VER_PATCH"],
        status: "cusparseStatus_t",
        items: "cusparse.*|CUSPARSE_VER.*",
        // Those of version 11.7, then those that CuPy looks up in releases after 12.7.
        more_symbols: "cusparse{S,D,C,Z}{axpyi,gemmi,gthr,gthrz,sctr,cs{r,c}2dense,dense2cs{r,c}}
            cusparse{S,D,C,Z}csr{gemm2,gemm2_bufferSizeExt,sm2_bufferSizeExt,sv2_bufferSize}
            cusparse{S,D,C,Z}csr{sm2,sv2}_{analysis,solve} cusparse{S,D}roti
            cusparse{Create,Destroy}Csr{gemm2,sm2,sv2}Info cusparse{CooAoSGet,CreateCooAoS}
            cusparse{ConstrainedGeMM,CsrmvEx}{,_bufferSize} cusparseSpMatSetStridedBatch
            cusparseXcsr{gemm2Nnz,sm2_zeroPivot,sv2_zeroPivot}
            cusparseSpGEAM{,_bufferSize,_createDescr,_destroyDescr,_nnz}",
    },
];

pub const LEGACY_TABLE: &str = "ext/cuda_math/src/cublas_legacy_table.rs";

const CUFFT_VERSION: &[&str] = &["CUFFT_VER_MAJOR", "CUFFT_VER_MINOR", "CUFFT_VER_PATCH"];
const CUBLAS_VERSION: &[&str] = &["CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH"];

/// The toolkit's types, which all of the libraries share.
pub const COMMON: &str = "cudaDataType(_t)?|libraryPropertyType(_t)?|cu(Float|Double)?Complex\
    |(float|double)2|cudaEmulation.*";
/// The crate defines these by hand.
pub const BY_HAND: &str = "cudaStream_t|CUstream_st|__half.*|__nv_bfloat16.*|FILE|_IO_.*|__off.*";

/// What CUDA 13.3 adds to the header that is at hand.
const NEWER_CUSPARSE: &str = "
    #include <cusparse.h>
    typedef struct cusparseSpGEAMDescr *cusparseSpGEAMDescr_t;
    typedef enum { CUSPARSE_SPGEAM_ALG_DEFAULT, CUSPARSE_SPGEAM_ALG1 } cusparseSpGEAMAlg_t;
    #define SUM cusparseHandle_t handle, cusparseOperation_t opA, cusparseOperation_t opB, \\
        const void *alpha, cusparseConstSpMatDescr_t matA, const void *beta, \\
        cusparseConstSpMatDescr_t matB, cusparseSpMatDescr_t matC, cudaDataType computeType, \\
        cusparseSpGEAMAlg_t alg, cusparseSpGEAMDescr_t spgeamDescr
    cusparseStatus_t cusparseSpGEAM_createDescr(cusparseSpGEAMDescr_t *descr);
    cusparseStatus_t cusparseSpGEAM_destroyDescr(cusparseSpGEAMDescr_t descr);
    cusparseStatus_t cusparseSpGEAM_bufferSize(SUM, size_t *bufferSize);
    cusparseStatus_t cusparseSpGEAM_nnz(SUM, void *externalBuffer);
    cusparseStatus_t cusparseSpGEAM(SUM, void *externalBuffer);";

/// `releases` holds each release's `include` and `lib/stubs`, newest first. `toolkit` is the
/// include folder of the CUDA runtime.
pub fn generate(releases: &[&Path], toolkit: &Path) -> Result<Vec<Generated>> {
    let files = &["cuda_runtime_api.h", "library_types.h", "cuComplex.h"];
    let headers = Headers { include: toolkit, files, version: ("CUDA", &["CUDART_VERSION"]) };
    let common = headers
        .bind(|builder| builder.default_enum_style(newtypes(true)).allowlist_type(COMMON))?;
    let mut files = vec![types("common", &common, "")?];
    for library in LIBRARIES {
        let Library { name, headers, version, items, .. } = library;
        let include = &releases[0].join("include");
        // cuBLAS declares its half-precision functions to C++ only, and cuBLASLt adds to its types.
        let (language, borrowed, imports) = match *name {
            "cublas" => ("-xc++", "", "pub use crate::*;\n"),
            "cublasLt" => ("-xc", "cublas[^L].*", "pub use crate::cublas::*;\n"),
            "cusolver" => (
                "-xc",
                "cublas.*|cusparse.*",
                "pub use crate::cublas::*;\npub use crate::cusparse::cusparseMatDescr_t;\n",
            ),
            _ => ("-xc", "", "pub use crate::*;\n"),
        };
        let bind = |files| {
            Headers { include, files, version: (name, version) }.bind(|builder| {
                let newer = if *name == "cusparse" { NEWER_CUSPARSE } else { "" };
                builder
                    .header_contents("newer.h", newer)
                    .clang_args([language, &format!("-I{}", toolkit.display())])
                    .default_enum_style(newtypes(true))
                    .allowlist_item(items)
                    .blocklist_type(COMMON)
                    .blocklist_type(BY_HAND)
                    .blocklist_type(borrowed)
            })
        };
        let mut bindings = bind(headers)?;
        if *name == "cublas" {
            // This header cannot be included beside the others.
            files.push(add_legacy(&mut bindings, bind(&["cublas.h"])?)?);
        }
        if bindings.functions.iter().any(|function| exports::returns(function, library.status)) {
            files.push(types(&name.to_lowercase(), &bindings, imports)?);
        }
        files.push(library.table(bindings, library.symbols(releases)?)?);
    }
    Ok(files)
}

/// Adds the functions of the API without handles, and makes a table of its routines. A row names the
/// routine with a handle, and has in brackets the arguments that that takes a second time.
fn add_legacy(bindings: &mut Bindings, mut legacy: Bindings) -> Result<Generated> {
    let known: BTreeSet<_> = bindings.functions.iter().map(|it| it.ident.to_string()).collect();
    legacy.functions.retain(|function| !known.contains(&function.ident.to_string()));
    let mut rows = String::new();
    for function in legacy.functions.iter().filter(|it| !exports::returns(it, "cublasStatus_t")) {
        let (name, line) = (function.ident.to_string(), declaration(function));
        let (_, rest) = line.split_once('(').context("a function has parameters")?;
        // The old `trmm` overwrites B.
        let again = if name.ends_with("trmm") { ") [B ldb]" } else { ") []" };
        rows += &format!("    {name} {name}_v2 ({}\n", rest.replace(')', again));
    }
    bindings.functions.extend(legacy.functions);
    let code = exports::table_macro("cublas_legacy_functions", &rows);
    Generated::rust(LEGACY_TABLE, &legacy.source, &code)
}

pub fn types(module: &str, bindings: &Bindings, imports: &str) -> Result<Generated> {
    let code = format!("{imports}{}", compact_enums(&bindings.types));
    Generated::rust(&format!("ext/cuda_math/src/{module}.rs"), &bindings.source, &code)
}

pub fn expand_braces(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('}') else { return vec![pattern.into()] };
    let (start, choices) = start.rsplit_once('{').expect("braces come in pairs");
    choices.split(',').flat_map(|choice| expand_braces(&format!("{start}{choice}{rest}"))).collect()
}

impl Library {
    /// The functions that any release exports. Headers declare some others, and lack some of these.
    fn symbols(&self, releases: &[&Path]) -> Result<BTreeSet<String>> {
        let mut symbols: BTreeSet<_> =
            self.more_symbols.split_whitespace().flat_map(expand_braces).collect();
        for release in releases {
            let path = release.join(format!("lib/stubs/lib{}.so", self.name));
            let bytes = std::fs::read(&path).with_context(|| path.display().to_string())?;
            let stub = Elf::parse(&bytes)?;
            let functions = stub.dynsyms.iter().filter(|s| s.is_function() && !s.is_import());
            let names = functions.filter_map(|symbol| stub.dynstrtab.get_at(symbol.st_name));
            symbols.extend(names.map(Into::into));
        }
        Ok(symbols)
    }

    /// The input of `zluda_common::versioned_exports!`.
    pub fn table(
        &self,
        mut bindings: Bindings,
        mut symbols: BTreeSet<String>,
    ) -> Result<Generated> {
        let (name, status) = (self.name.to_lowercase(), self.status);
        bindings.functions.retain(|function| symbols.remove(&function.ident.to_string()));
        // An undeclared function can refuse without knowing its parameters.
        for symbol in symbols {
            bindings.functions.push(syn::parse_str(&format!("fn {symbol}() -> {status}"))?);
        }
        let by_hand = bindings.functions.iter().filter(|f| !exports::returns(f, status));
        let by_hand: Vec<_> = by_hand.map(|function| function.ident.to_string()).collect();
        let rows = exports::rows(&bindings.functions, status, &Lookups::new());
        let rows = format!("    [{}]\n{rows}", by_hand.join(" "));
        let code = exports::table_macro(&format!("{name}_functions"), &rows);
        Generated::rust(&format!("ext/cuda_math/src/{name}_table.rs"), &bindings.source, &code)
    }
}
