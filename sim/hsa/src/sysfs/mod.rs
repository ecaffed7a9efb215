//! The files that the amdgpu and KFD kernel drivers would show under `/sys`, for monitors.

mod folder;
mod usage;

pub use usage::{Charge, Usage};

use crate::agent::{Gpu, host_cores, host_memory_size};
use crate::model::*;
use folder::Folder;
use std::fmt::Display;
use std::path::PathBuf;
use std::{fs, io};
use usage::{Activity, Process};

const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
const PROCESSES: &str = "sys/devices/virtual/kfd/kfd/proc";
const FIRST_RENDER_MINOR: usize = 128;
const HEAP_SYSTEM: u64 = 0;
const HEAP_FRAME_BUFFER_PUBLIC: u64 = 1;
const LINK_PCIE: u64 = 2;

/// Brings the tree up to date, and returns the folder that stands for `/`.
pub fn refresh(gpus: &[Gpu]) -> io::Result<PathBuf> {
    let folder = Folder::open(gpus)?;
    let processes = usage::living_processes(&folder)?;
    folder.link("sys/class/kfd/kfd", "sys/devices/virtual/kfd/kfd")?;
    folder.write("sys/module/amdgpu/initstate", "live\n")?;
    folder.write(&format!("{TOPOLOGY}/generation_id"), "1\n")?;
    write_cpu_node(&folder, gpus)?;
    for &gpu in gpus {
        write_gpu_node(&folder, gpu)?;
        write_pci_device(&folder, gpu)?;
        write_use(&folder, gpu, &processes)?;
    }
    write_processes(&folder, gpus, &processes)?;
    Ok(folder.path.clone())
}

/// One folder of the tree.
struct Node<'a> {
    folder: &'a Folder,
    path: String,
}

impl<'a> Node<'a> {
    fn topology(folder: &'a Folder, node: u32) -> Self {
        Self { folder, path: format!("{TOPOLOGY}/nodes/{node}") }
    }

    fn pci(folder: &'a Folder, gpu: Gpu) -> Self {
        Self { folder, path: format!("sys/devices/pci0000:00/{}", pci_address(gpu)) }
    }

    fn value(&self, name: &str, value: impl Display) -> io::Result<()> {
        self.folder.write(&format!("{}/{name}", self.path), &format!("{value}\n"))
    }

    fn properties(&self, name: &str, properties: &[(&str, u64)]) -> io::Result<()> {
        let lines = properties.iter().map(|(key, value)| format!("{key} {value}"));
        self.value(name, lines.collect::<Vec<_>>().join("\n"))
    }

    fn io_link(&self, index: usize, from: u32, to: u32) -> io::Result<()> {
        let (from, to) = (from.into(), to.into());
        let link = [("type", LINK_PCIE), ("node_from", from), ("node_to", to), ("weight", 20)];
        self.properties(&format!("io_links/{index}/properties"), &link)
    }
}

fn pci_address(gpu: Gpu) -> String {
    format!("0000:{:02x}:00.0", gpu.pci_bus())
}

fn write_cpu_node(folder: &Folder, gpus: &[Gpu]) -> io::Result<()> {
    let node = Node::topology(folder, 0);
    node.value("gpu_id", 0)?;
    node.value("name", "")?;
    let counts = [
        ("cpu_cores_count", host_cores() as u64),
        ("mem_banks_count", 1),
        ("io_links_count", gpus.len() as u64),
    ];
    let absent = ["simd_count", "gfx_target_version", "vendor_id", "device_id", "location_id"];
    let absent = absent.into_iter().chain(["domain", "drm_render_minor", "hive_id"]);
    let properties: Vec<_> = counts.into_iter().chain(absent.map(|key| (key, 0))).collect();
    node.properties("properties", &properties)?;
    let bank = [("heap_type", HEAP_SYSTEM), ("size_in_bytes", host_memory_size())];
    node.properties("mem_banks/0/properties", &bank)?;
    gpus.iter().try_for_each(|gpu| node.io_link(gpu.index, 0, gpu.node()))
}

fn write_gpu_node(folder: &Folder, gpu: Gpu) -> io::Result<()> {
    let (node, model) = (Node::topology(folder, gpu.node()), gpu.model);
    node.value("gpu_id", gpu.driver_id())?;
    // The kernel's name for every recent chip.
    node.value("name", "ip discovery")?;
    let arrays = model.shader_engines * 2;
    let properties = [
        ("cpu_cores_count", 0),
        ("simd_count", (model.compute_units * SIMDS_PER_CU).into()),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", 1),
        ("max_waves_per_simd", WAVES_PER_SIMD.into()),
        ("lds_size_in_kb", LDS_SIZE >> 10),
        ("wave_front_size", WAVEFRONT_SIZE.into()),
        ("array_count", arrays.into()),
        ("simd_arrays_per_engine", 2),
        ("cu_per_simd_array", (model.compute_units / arrays).into()),
        ("simd_per_cu", SIMDS_PER_CU.into()),
        ("gfx_target_version", model.target_version.into()),
        ("vendor_id", AMD_VENDOR_ID.into()),
        ("device_id", model.pci_device_id.into()),
        ("location_id", gpu.pci_location().into()),
        ("domain", 0),
        ("drm_render_minor", (FIRST_RENDER_MINOR + gpu.index) as u64),
        ("hive_id", 0),
        ("num_sdma_engines", COPY_ENGINES as u64),
        ("max_engine_clk_fcompute", model.engine_mhz.into()),
        ("unique_id", gpu.serial_number().unwrap_or(0)),
        ("num_xcc", 1),
    ];
    node.properties("properties", &properties)?;
    let bank = [
        ("heap_type", HEAP_FRAME_BUFFER_PUBLIC),
        ("size_in_bytes", model.memory_size),
        ("flags", 0),
        ("width", model.memory_bus_bits.into()),
        ("mem_clk_max", model.memory_mhz.into()),
    ];
    node.properties("mem_banks/0/properties", &bank)?;
    node.io_link(0, gpu.node(), 0)
}

fn write_pci_device(folder: &Folder, gpu: Gpu) -> io::Result<()> {
    let (device, model) = (Node::pci(folder, gpu), gpu.model);
    for (name, id) in [("vendor", AMD_VENDOR_ID), ("device", model.pci_device_id)] {
        device.value(name, format!("{id:#06x}"))?;
        device.value(&format!("subsystem_{name}"), format!("{id:#06x}"))?;
    }
    device.value("revision", "0x00")?;
    device.value("class", "0x030000")?;
    device.value("product_name", model.product_name())?;
    device.value("uevent", format!("DRIVER=amdgpu\nPCI_SLOT_NAME={}", pci_address(gpu)))?;
    device.value("hwmon/hwmon0/name", "amdgpu")?;
    if let Some(serial) = gpu.serial_number() {
        device.value("unique_id", format!("{serial:016x}"))?;
    }
    folder.link(&format!("sys/bus/pci/devices/{}", pci_address(gpu)), &device.path)?;
    for (prefix, minor) in [("card", gpu.index), ("renderD", FIRST_RENDER_MINOR + gpu.index)] {
        let name = format!("drm/{prefix}{minor}");
        device.value(&format!("{name}/dev"), format!("226:{minor}"))?;
        folder.link(&format!("{}/{name}/device", device.path), &device.path)?;
        folder.link(&format!("sys/class/{name}"), &format!("{}/{name}", device.path))?;
    }
    Ok(())
}

fn write_use(folder: &Folder, gpu: Gpu, processes: &[Process]) -> io::Result<()> {
    let (device, total) = (Node::pci(folder, gpu), gpu.model.memory_size);
    let used = processes.iter().map(|process| process.bytes(gpu)).sum::<u64>().min(total);
    // Since Linux 6.10, an integrated GPU's allocations go to GTT.
    let (vram, visible, gtt) = match gpu.model.carve_out {
        Some(size) => ((size, 0), (size, 0), (total, used)),
        None => ((total, used), (256 << 20, 0), (host_memory_size() / 2, 0)),
    };
    for (name, (total, used)) in [("vram", vram), ("vis_vram", visible), ("gtt", gtt)] {
        device.value(&format!("mem_info_{name}_total"), total)?;
        device.value(&format!("mem_info_{name}_used"), used)?;
    }
    let activity = processes.iter().map(|process| process.activity(gpu));
    device.value("gpu_busy_percent", activity.fold(Activity::idle(), Activity::merge).percent())
}

fn write_processes(folder: &Folder, gpus: &[Gpu], processes: &[Process]) -> io::Result<()> {
    let all = folder.path.join(PROCESSES);
    fs::create_dir_all(&all)?;
    for entry in fs::read_dir(&all)? {
        let entry = entry?;
        if !processes.iter().any(|process| entry.file_name() == *process.id.to_string()) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    for process in processes {
        let node = Node { folder, path: format!("{PROCESSES}/{}", process.id) };
        for &gpu in gpus {
            node.value(&format!("vram_{}", gpu.driver_id()), process.bytes(gpu))?;
        }
    }
    Ok(())
}
