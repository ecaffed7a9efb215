//! The libraries of ROCm that we use.

use super::Major;

/// One of ROCm's libraries.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    pub name: &'static str,
    /// The soname in ROCm 6 and in ROCm 7.
    pub sonames: [&'static str; 2],
    /// Any function of it, to find its file by.
    pub symbol: &'static str,
    /// For the message when it is missing.
    pub packages: Packages,
    /// Whether what we call launches kernels that are built into it.
    pub has_built_in_kernels: bool,
    pub kernel_folder: Option<KernelFolder>,
}

#[derive(Clone, Copy, Debug)]
pub struct Packages {
    /// In AMD's releases that install straight into `/opt/rocm-X.Y`.
    pub classic: &'static str,
    /// In those that install into `/opt/rocm/core-X.Y`, before the version.
    pub core: &'static str,
    pub debian: &'static str,
}

/// Where a library keeps the files of its matrix products.
#[derive(Clone, Copy, Debug)]
pub struct KernelFolder {
    /// The folder beside the library that they are somewhere under.
    pub name: &'static str,
    /// The variable that names another.
    pub variable: &'static str,
}

impl Component {
    pub fn soname(&self, major: Major) -> &'static str {
        self.sonames[major as usize]
    }
}

pub const HIP: Component = Component {
    name: "HIP",
    sonames: ["libamdhip64.so.6", "libamdhip64.so.7"],
    symbol: "hipInit",
    packages: Packages {
        classic: "hip-runtime-amd",
        core: "amdrocm-runtime",
        debian: "libamdhip64-dev",
    },
    has_built_in_kernels: false,
    kernel_folder: None,
};

pub const ROCBLAS: Component = Component {
    name: "rocBLAS",
    sonames: ["librocblas.so.4", "librocblas.so.5"],
    symbol: "rocblas_create_handle",
    packages: Packages { classic: "rocblas", core: "amdrocm-blas", debian: "librocblas-dev" },
    has_built_in_kernels: true,
    kernel_folder: Some(KernelFolder { name: "rocblas", variable: "ROCBLAS_TENSILE_LIBPATH" }),
};

/// Debian's ROCm 6 has the hipBLASLt of ROCm 7, whose interface this is. AMD's has an older one.
pub const HIPBLASLT: Component = Component {
    name: "hipBLASLt",
    sonames: ["libhipblaslt.so.1"; 2],
    symbol: "hipblasLtCreate",
    packages: Packages { classic: "hipblaslt", core: "amdrocm-blas", debian: "libhipblaslt-dev" },
    has_built_in_kernels: false,
    kernel_folder: Some(KernelFolder { name: "hipblaslt", variable: "HIPBLASLT_TENSILE_LIBPATH" }),
};

/// It compiles its kernels as it runs, and keeps them in a cache of its own.
pub const MIOPEN: Component = Component {
    name: "MIOpen",
    sonames: ["libMIOpen.so.1"; 2],
    symbol: "miopenCreate",
    packages: Packages { classic: "miopen-hip", core: "amdrocm-dnn", debian: "libmiopen-dev" },
    has_built_in_kernels: false,
    kernel_folder: None,
};

/// It compiles its kernels as it runs.
pub const ROCFFT: Component = Component {
    name: "rocFFT",
    sonames: ["librocfft.so.0"; 2],
    symbol: "rocfft_setup",
    packages: Packages { classic: "rocfft", core: "amdrocm-fft", debian: "librocfft-dev" },
    has_built_in_kernels: false,
    kernel_folder: None,
};

pub const ROCSPARSE: Component = Component {
    name: "rocSPARSE",
    sonames: ["librocsparse.so.1"; 2],
    symbol: "rocsparse_create_handle",
    packages: Packages { classic: "rocsparse", core: "amdrocm-sparse", debian: "librocsparse-dev" },
    has_built_in_kernels: true,
    kernel_folder: None,
};

pub const ROCSOLVER: Component = Component {
    name: "rocSOLVER",
    sonames: ["librocsolver.so.0"; 2],
    symbol: "rocsolver_dgetrf",
    packages: Packages { classic: "rocsolver", core: "amdrocm-solver", debian: "librocsolver-dev" },
    has_built_in_kernels: true,
    kernel_folder: None,
};

pub const RCCL: Component = Component {
    name: "RCCL",
    sonames: ["librccl.so.1"; 2],
    symbol: "ncclAllToAllv",
    packages: Packages { classic: "rccl", core: "amdrocm-rccl", debian: "librccl-dev" },
    has_built_in_kernels: true,
    kernel_folder: None,
};

pub const ROCRAND: Component = Component {
    name: "rocRAND",
    sonames: ["librocrand.so.1"; 2],
    symbol: "rocrand_create_generator",
    packages: Packages { classic: "rocrand", core: "amdrocm-rand", debian: "librocrand-dev" },
    has_built_in_kernels: true,
    kernel_folder: None,
};
