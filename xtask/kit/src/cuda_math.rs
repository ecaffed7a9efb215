//! What programs need to be built for NVIDIA's math libraries: headers and link stubs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cache;
use crate::cuda::Toolkit;
use crate::registry::conda::{self, Package};
use crate::registry::pypi;

const PACKAGES_13: &[Package] = &[
    Package {
        path: "linux-64/libcublas-dev-13.3.0.5-h676940d_0.conda",
        sha256: "86d53c8f0cb4d2d3df88c2425762429735a4ae13769ba138320f69fbdbace03d",
    },
    Package {
        path: "linux-64/libcusparse-dev-12.7.9.17-hecca717_0.conda",
        sha256: "a225318403861ff1357535216ebcce2fc03eba621c7b0d8f93f231c559253ce7",
    },
    Package {
        path: "linux-64/libcufft-dev-12.2.0.37-hecca717_0.conda",
        sha256: "1338076db80e0212af6bb396fc9d5c5475a15d979a8a028c268c3b37a5640ec6",
    },
    Package {
        path: "linux-64/libcurand-dev-10.4.2.51-h676940d_0.conda",
        sha256: "4e611cddb528d49273e302c146024dc5f3431163c706f31e6e036d535563f7c6",
    },
    Package {
        path: "linux-64/libcusolver-dev-12.1.0.51-h676940d_0.conda",
        sha256: "e9b3a977544f8bd7fb9f1c007ccfbb1235679e62cdd104eeaf55d2cadfeffc1f",
    },
];

const PACKAGES_12: &[Package] = &[
    Package {
        path: "linux-64/libcublas-dev-12.9.2.10-h676940d_0.conda",
        sha256: "3a68ef147c0a7fdd59286e49c4dd1a03be9ea6180b12ee5324ecd555c17419bb",
    },
    Package {
        path: "linux-64/libcusparse-dev-12.5.10.65-hecca717_2.conda",
        sha256: "c6d7ec3ccef6dce988c3acc93198973ec9ff5aa9ffe99e07dd953c2d3b409a3b",
    },
    Package {
        path: "linux-64/libcufft-dev-11.4.1.4-hecca717_1.conda",
        sha256: "1cec99c995b321f4184075194bf0306584092e5ac4bdd39c48a22b56b0ab3cee",
    },
    Package {
        path: "linux-64/libcurand-dev-10.3.10.19-h676940d_1.conda",
        sha256: "b506f93e7bea6d0e060f09f4bac6db3f57586084ac309db0d44b3756f5b0bc80",
    },
    Package {
        path: "linux-64/libcusolver-dev-11.7.5.82-h676940d_2.conda",
        sha256: "f2a974af90ecf6e47c2780741b5351c5f21d20bf6b9fb4448966f07d23ad27b8",
    },
];

const WHEELS_11: &[&str] = &[
    "nvidia-cufft-cu11==10.9.0.58",
    "nvidia-curand-cu11==10.3.0.86",
    "nvidia-cublas-cu11==11.11.3.6",
    "nvidia-cusolver-cu11==11.4.1.48",
    "nvidia-cusparse-cu11==11.7.5.86",
];

impl Toolkit {
    /// The folder with the math libraries' `include` and `lib/stubs`. That is under 1 MB to
    /// download, but no registry has CUDA 11's stubs alone, so its whole libraries stand in.
    pub fn math(self) -> Result<PathBuf> {
        let packages = match self {
            Self::Cuda13 => PACKAGES_13,
            Self::Cuda12_9 => PACKAGES_12,
            Self::Cuda11_8 => return wheel_libraries(WHEELS_11),
        };
        let name = format!("cuda-math-{}", cache::key(packages));
        Ok(cache::folder(&name, |root| conda::unpack(packages, root))?.join("targets/x86_64-linux"))
    }
}

/// The include folder of cuDNN 9, which has no link stubs.
pub fn cudnn_headers() -> Result<PathBuf> {
    const PACKAGES: &[Package] = &[Package {
        path: "linux-64/libcudnn-dev-9.20.0.48-h7bcfba5_0.conda",
        sha256: "75360bf750a3787dc9d6d3e55703182180309cad40197167afb44d70ee10a6b7",
    }];
    let name = format!("cudnn-{}", cache::key(PACKAGES));
    Ok(cache::folder(&name, |root| conda::unpack(PACKAGES, root))?.join("include"))
}

/// NVIDIA's own libraries from these wheels, laid out as [`Toolkit::math`] is.
pub fn wheel_libraries(wheels: &[&str]) -> Result<PathBuf> {
    cache::folder(&format!("cuda-math-{}", cache::key(wheels)), |root| {
        pypi::unpack(wheels, root)?;
        let stubs = root.join("lib/stubs");
        fs::create_dir_all(&stubs)?;
        fs::create_dir(root.join("include"))?;
        for part in fs::read_dir(root.join("nvidia"))? {
            let part = part?.path();
            move_files(&part.join("include"), &root.join("include"))?;
            for name in move_files(&part.join("lib"), &stubs)? {
                if let Some((stem, _)) = name.split_once(".so.") {
                    symlink(&name, stubs.join(format!("{stem}.so")))?;
                }
            }
        }
        Ok(())
    })
}

/// Returns their names.
fn move_files(from: &Path, to: &Path) -> Result<Vec<String>> {
    let move_file = |file: fs::DirEntry| {
        fs::rename(file.path(), to.join(file.file_name()))?;
        file.file_name().into_string().ok().context("a file's name is not UTF-8")
    };
    fs::read_dir(from).into_iter().flatten().flatten().map(move_file).collect()
}
