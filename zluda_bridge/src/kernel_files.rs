//! rocBLAS and hipBLASLt load their matrix products from files, and abort if a GPU has none.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use zluda_common::install::{mapped_file, name_known_to_loader};
use zluda_common::rocm::KernelFolder;

/// Debian has the files two folders down, and AMD one, or two with a folder for each GPU.
const DEEPEST: usize = 3;
const PREFIX: &str = "TensileLibrary";

/// The names of a library's files of kernels.
pub struct KernelFiles {
    /// Where they should be.
    pub root: PathBuf,
    names: Vec<String>,
}

impl KernelFiles {
    /// Those in which the library that holds `address` would look for the kernels of `processor`.
    pub fn find(address: *const c_void, folder: KernelFolder, processor: &str) -> Self {
        let chosen = std::env::var_os(folder.variable).filter(|path| !path.is_empty());
        if let Some(root) = chosen.map(PathBuf::from) {
            let names = [names_in(&root, 0), names_in(&root.join(processor), 0)].concat();
            return Self { root, names };
        }
        // They differ where an install is made of links.
        let roots = [mapped_file(address), name_known_to_loader(address.addr())];
        let mut roots =
            Vec::from_iter(roots.iter().flatten().map(|it| it.with_file_name(folder.name)));
        roots.dedup();
        let names = roots.iter().flat_map(|root| names_in(root, DEEPEST)).collect();
        Self { root: roots.into_iter().next().unwrap_or_default(), names }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Whether there is an index of kernels for the GPU: its own, or one for all that have files.
    pub fn cover(&self, processor: &str) -> bool {
        let has_joint_index = self.indexes().any(str::is_empty);
        compatible_names(processor).iter().any(|name| {
            let is_own =
                |index: &str| index.trim_start_matches("_lazy").starts_with(&format!("_{name}"));
            self.indexes().any(is_own)
                || has_joint_index && self.names.iter().any(|file| file.contains(name))
        })
    }

    /// What lies between the prefix and the ending of each file that may be an index.
    fn indexes(&self) -> impl Iterator<Item = &str> {
        self.names.iter().filter_map(|name| {
            let (stem, ending) = name.strip_prefix(PREFIX)?.split_once('.')?;
            (ending.starts_with("dat") || ending.starts_with("yaml")).then_some(stem)
        })
    }
}

/// The processor's name, and those of the families whose code it runs.
pub fn compatible_names(processor: &str) -> [String; 3] {
    let (major, rest) = processor.split_at(processor.len().saturating_sub(2));
    let minor = rest.get(..1).unwrap_or_default();
    [processor.into(), format!("{major}-generic"), format!("{major}-{minor}-generic")]
}

fn names_in(folder: &Path, depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(PREFIX) {
            names.push(name);
        } else if depth > 0 {
            names.extend(names_in(&entry.path(), depth - 1));
        }
    }
    names
}

#[test]
fn only_an_index_covers_a_gpu() {
    let named = |names: &[&str]| KernelFiles {
        root: PathBuf::new(),
        names: names.iter().map(|name| format!("{PREFIX}{name}")).collect(),
    };
    let files = named(&["_lazy_gfx1100.dat", "_lazy_gfx10-3-generic.dat", "_gfx1200.yaml"]);
    assert!(files.cover("gfx1100") && files.cover("gfx1031") && files.cover("gfx1200"));
    assert!(!files.cover("gfx1101") && !files.cover("gfx1010"));
    assert!(!named(&[]).cover("gfx1100"));
    assert!(!named(&["_Type_SS_gfx1100.dat", "_gfx1100.co"]).cover("gfx1100"));
    let joint = named(&[".dat", "_gfx1100.co"]);
    assert!(joint.cover("gfx1100") && !joint.cover("gfx1030"));
}
