//! The processes that use a GPU.

use super::sysfs::Folder;
use super::{Gpu, KFD};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: u32,
    /// In bytes.
    pub memory: u64,
}

impl Gpu {
    pub fn compute_processes(&self) -> Vec<Process> {
        self.root.refresh();
        // A process that has opened KFD is listed under every GPU, whichever it uses.
        each_process(&self.root.folder(KFD).join("proc"), |process| {
            let memory = process.number(&format!("vram_{}", self.kfd_id))?;
            let mut queues = process.join("queues").children();
            (memory > 0 || queues.any(|queue| queue.number("gpuid") == Some(self.kfd_id)))
                .then_some(memory)
        })
    }

    /// Only those whose open files the caller may see.
    pub fn graphics_processes(&self) -> Vec<Process> {
        let address = self.address.to_string().to_lowercase();
        each_process(&self.root.folder("proc"), |process| {
            let is_drm =
                |file: &Folder| file.link_target().is_some_and(|to| to.starts_with("/dev/dri"));
            let clients = process.join("fd").children().filter(is_drm).filter_map(|file| {
                graphics_client(&process.join("fdinfo").text(file.name()?)?, &address)
            });
            // Duplicates of a descriptor share their client.
            let clients: BTreeMap<_, _> = clients.collect();
            (!clients.is_empty()).then(|| clients.values().sum())
        })
    }
}

/// The processes in `folder` for which `memory` has an answer, in order.
fn each_process(folder: &Folder, memory: impl Fn(&Folder) -> Option<u64>) -> Vec<Process> {
    let process =
        |entry: Folder| Some(Process { pid: entry.name()?.parse().ok()?, memory: memory(&entry)? });
    let mut processes: Vec<_> = folder.children().filter_map(process).collect();
    processes.sort_by_key(|process| process.pid);
    processes
}

/// The id and the VRAM of a DRM client, if it has drawn on the GPU at `address`. The format is in
/// the kernel's `drm-usage-stats.rst`.
fn graphics_client(fdinfo: &str, address: &str) -> Option<(u64, u64)> {
    let field = |name: &str| {
        fdinfo.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    };
    if field("drm-pdev")? != address || field("drm-engine-gfx")? == "0 ns" {
        return None;
    }
    let vram = field("drm-resident-vram").or_else(|| field("drm-memory-vram"))?;
    let (amount, unit) = vram.split_once(' ').unwrap_or((vram, ""));
    let shift = match unit {
        "" => 0,
        "KiB" => 10,
        "MiB" => 20,
        _ => return None,
    };
    Some((field("drm-client-id")?.parse().ok()?, amount.parse::<u64>().ok()? << shift))
}
