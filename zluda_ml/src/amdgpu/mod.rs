//! What the amdgpu kernel driver says about its GPUs. A reading is `None` where the card lacks it.

mod link;
mod memory;
mod name;
mod processes;
mod root;
mod sensors;
mod sysfs;

pub use link::Link;
pub use processes::Process;
pub use root::Root;
pub use sensors::{Clock, Power, Probe, Temperature};

use sysfs::{Folder, Properties};
use zluda_common::identity::PciAddress;

const KFD: &str = "sys/class/kfd/kfd";

pub struct Gpu {
    root: Root,
    /// The PCI device.
    device: Folder,
    /// The properties of the GPU's KFD node, and of its memory.
    node: Properties,
    bank: Properties,
    kfd_id: u64,
    pub address: PciAddress,
    pub name: String,
    pub render_minor: u32,
    pub integrated: bool,
}

pub struct PciIds {
    pub vendor: u32,
    pub device: u32,
    pub subsystem_vendor: u32,
    pub subsystem_device: u32,
    /// Base class, subclass and programming interface, a byte each.
    pub class: u32,
}

/// The GPUs that libcuda would list, in its order. `None` if the driver is not loaded.
pub fn discover(root: &Root) -> Option<Vec<Gpu>> {
    let nodes = root.folder(KFD).join("topology/nodes");
    nodes.exists().then(|| {
        let mut gpus: Vec<_> = nodes.children().filter_map(|node| Gpu::new(root, &node)).collect();
        gpus.sort_by_key(|gpu| gpu.address.listing_order(gpu.integrated));
        gpus
    })
}

impl Gpu {
    /// `None` for a CPU, a wave64 GPU, or a node that a container's device rules hide.
    fn new(root: &Root, folder: &Folder) -> Option<Self> {
        let kfd_id = folder.number("gpu_id").filter(|&id| id != 0)?;
        let node = folder.properties("properties")?;
        if node.get("wave_front_size")? != 32 {
            return None;
        }
        let render_minor = node.get("drm_render_minor")?.try_into().ok()?;
        let device = root.folder(&format!("sys/class/drm/renderD{render_minor}/device"));
        let location = node.get("location_id")?;
        Some(Self {
            root: root.clone(),
            bank: memory::local_bank(folder).unwrap_or_default(),
            kfd_id,
            address: PciAddress {
                domain: node.get("domain").unwrap_or(0).try_into().ok()?,
                bus: (location >> 8) as u8,
                device: location as u8 >> 3,
            },
            name: name::product_name(root, &device),
            render_minor,
            integrated: is_integrated(&node),
            device,
            node,
        })
    }

    pub fn is_present(&self) -> bool {
        self.device.exists()
    }

    pub fn pci_ids(&self) -> PciIds {
        let id = |file| self.device.number(file).unwrap_or(0);
        PciIds {
            vendor: id("vendor"),
            device: id("device"),
            subsystem_vendor: id("subsystem_vendor"),
            subsystem_device: id("subsystem_device"),
            class: id("class"),
        }
    }

    pub fn serial_number(&self) -> Option<String> {
        self.device.text("serial_number")
    }

    pub fn part_number(&self) -> Option<String> {
        self.device.text("product_number")
    }

    pub fn vbios_version(&self) -> Option<String> {
        self.device.text("vbios_version")
    }

    /// What AMD calls stream processors.
    pub fn lane_count(&self) -> Option<u32> {
        (self.node.get("simd_count")? * self.node.get("wave_front_size")?).try_into().ok()
    }

    pub fn numa_node(&self) -> Option<u32> {
        self.device.number("numa_node")
    }

    /// The nearest CPUs, as a bit mask with the lowest word first.
    pub fn local_cpus(&self) -> Option<Vec<u64>> {
        let mask = self.device.text("local_cpus")?;
        let halves = mask.rsplit(',').map(|half| u64::from_str_radix(half, 16).ok());
        let halves = halves.collect::<Option<Vec<_>>>()?;
        Some(halves.chunks(2).map(|pair| pair[0] | pair.get(1).unwrap_or(&0) << 32).collect())
    }

    pub fn display_connected(&self) -> bool {
        self.any_connector("status", "connected")
    }

    pub fn display_active(&self) -> bool {
        self.any_connector("enabled", "enabled")
    }

    fn any_connector(&self, file: &str, value: &str) -> bool {
        let mut connectors = self.device.join("drm").children().flat_map(|card| card.children());
        connectors.any(|connector| connector.text(file).is_some_and(|text| text == value))
    }
}

/// The kernel tells only through an ioctl, so go by the processor: 110003 is gfx1103.
fn is_integrated(node: &Properties) -> bool {
    matches!(
        node.get("gfx_target_version"),
        Some(100103 | 100303 | 100305..=100307 | 110003 | 110500..=110799)
    )
}
