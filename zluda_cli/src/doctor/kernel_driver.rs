//! The GPUs as Linux sees them, and whether this user may open them.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zluda_common::rocm;
use zluda_jit::protocol::Target;

use super::report::Report;

const AMD_VENDOR: &str = "0x1002";
/// PCI classes: display controllers and accelerators.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];

struct Gpu {
    processor: String,
    render_minor: u64,
}

/// `root` is `/`, except in tests.
pub fn examine(root: &Path, report: &mut Report) {
    if rocm::is_wsl(root) {
        report.on("GPU").ok("this is WSL 2, so Windows drives the GPU");
        return examine_access(&root.join("dev/dxg"), report);
    }
    let gpus = compute_gpus(root);
    if gpus.is_empty() {
        let (detail, remedy) = match has_amd_card(root) {
            true => (
                "there is an AMD GPU, but Linux offers no compute access to it",
                "load the amdgpu module, built with CONFIG_HSA_AMD, and install its firmware; \
                 `sudo dmesg | grep -i -e amdgpu -e kfd` shows why it did not start",
            ),
            false => (
                "there is no AMD GPU",
                "zluda needs a Radeon RX 5000 or later; to try it without one, set ZLUDA_SIM=gfx1100",
            ),
        };
        return report.on("GPU").problem(detail, remedy);
    }
    let mut nodes = vec![root.join("dev/kfd")];
    for Gpu { processor, render_minor } in gpus {
        match processor.parse::<Target>() {
            Ok(_) => report.on("GPU").ok(format_args!("{processor}, on the amdgpu driver")),
            Err(_) => {
                report.on("GPU").note(format_args!("{processor} is not RDNA, and is not used"))
            }
        }
        nodes.push(root.join(format!("dev/dri/renderD{render_minor}")));
    }
    nodes.iter().for_each(|node| examine_access(node, report));
}

fn examine_access(node: &Path, report: &mut Report) {
    let (name, mut topic) = (node.display(), report.on("Permissions"));
    match File::options().read(true).write(true).open(node) {
        Ok(_) => topic.ok(format_args!("{name} can be opened")),
        Err(error) => {
            topic.problem(format_args!("cannot open {name}: {error}"), access_remedy(node, &error));
        }
    }
}

fn subfolders(folder: PathBuf) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|e| e.path()).collect();
    all.sort();
    all
}

fn compute_gpus(root: &Path) -> Vec<Gpu> {
    let gpu = |node: PathBuf| {
        let properties = fs::read_to_string(node.join("properties")).ok()?;
        let property = |name: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|(key, _)| *key == name)?.1.parse::<u64>().ok()
        };
        // Two decimal digits each for major, minor and stepping. A CPU has 0.
        let version = property("gfx_target_version").filter(|version| *version != 0)?;
        let processor =
            format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
        Some(Gpu { processor, render_minor: property("drm_render_minor")? })
    };
    subfolders(root.join("sys/class/kfd/kfd/topology/nodes")).into_iter().filter_map(gpu).collect()
}

fn has_amd_card(root: &Path) -> bool {
    subfolders(root.join("sys/bus/pci/devices")).iter().any(|device| {
        let read = |name| fs::read_to_string(device.join(name)).unwrap_or_default();
        read("vendor").trim() == AMD_VENDOR
            && GPU_CLASSES.iter().any(|c| read("class").starts_with(c))
    })
}

fn access_remedy(node: &Path, error: &io::Error) -> String {
    let group = node.metadata().map(|metadata| metadata.gid());
    match (error.raw_os_error(), group) {
        (Some(libc::EACCES), Ok(0)) => "give it to the render group with a udev rule \
            (KERNEL==\"kfd\", GROUP=\"render\", MODE=\"0660\"), and join that group"
            .to_owned(),
        (Some(libc::EACCES), Ok(group)) => {
            format!("run `sudo usermod -aG {} $USER`, then log out and in again", group_name(group))
        }
        _ => "in a container, pass the devices in: --device /dev/kfd --device /dev/dri".to_owned(),
    }
}

fn group_name(group: libc::gid_t) -> String {
    // SAFETY: no other thread is running to overwrite the record, whose name is a C string.
    let name =
        unsafe { libc::getgrgid(group).as_ref().map(|record| CStr::from_ptr(record.gr_name)) };
    name.map_or_else(|| group.to_string(), |name| name.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::report::Status;

    const NODE: &str = "sys/class/kfd/kfd/topology/nodes/1/properties";

    fn examined(files: &[(&str, &str)]) -> Report {
        let root = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        let mut report = Report::default();
        examine(root.path(), &mut report);
        report
    }

    #[test]
    fn a_working_machine_has_no_problem() {
        let report = examined(&[
            (
                "sys/class/kfd/kfd/topology/nodes/0/properties",
                "gfx_target_version 0\ndrm_render_minor 0\n",
            ),
            (NODE, "gfx_target_version 110501\ndrm_render_minor 128\n"),
            ("dev/kfd", ""),
            ("dev/dri/renderD128", ""),
        ]);
        assert_eq!((report.problems, report.findings.len()), (0, 3));
        assert!(report.findings[0].detail.starts_with("gfx1151"));
    }

    #[test]
    fn wsl_needs_no_amdgpu() {
        let report = examined(&[("dev/dxg", "")]);
        assert_eq!(report.problems, 0);
        assert!(report.findings[0].detail.contains("WSL 2"));
    }

    #[test]
    fn an_older_gpu_and_missing_devices_are_named() {
        let report = examined(&[(NODE, "gfx_target_version 90012\ndrm_render_minor 129\n")]);
        assert_eq!(report.findings[0].status, Status::Note);
        assert!(report.findings[0].detail.starts_with("gfx90c is not RDNA"));
        assert_eq!(report.problems, 2);
        assert!(report.findings[1].remedy.as_ref().unwrap().contains("--device /dev/kfd"));
    }

    #[test]
    fn a_card_without_its_driver_differs_from_no_card() {
        let card = [
            ("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n"),
            ("sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n"),
        ];
        assert!(examined(&card).to_string().contains("load the amdgpu module"));
        assert!(examined(&[]).to_string().contains("there is no AMD GPU"));
    }

    #[test]
    fn denied_access_names_the_group() {
        let remedy = access_remedy(Path::new("/"), &io::Error::from_raw_os_error(libc::EACCES));
        assert!(remedy.contains("render group"));
        assert_eq!(group_name(0), "root");
    }
}
