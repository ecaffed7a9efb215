//! The cards that `ZLUDA_SIM` can name.

use zluda_sim_isa::Processor;

pub const LDS_SIZE: u64 = 64 << 10;
pub const SIMDS_PER_CU: u32 = 2;
pub const WAVES_PER_SIMD: u32 = 16;
pub const WAVEFRONT_SIZE: u32 = 32;
pub const CACHE_LINE_SIZE: u32 = 128;
pub const COPY_ENGINES: usize = 2;
pub const AMD_VENDOR_ID: u32 = 0x1002;

/// A card with the shape of a real one. Its memory is smaller, because the host has to hold it.
#[derive(Debug)]
pub struct Model {
    pub name: &'static str,
    /// The `EF_AMDGPU_MACH` of this chip, and of the generic target that covers it.
    pub machine: u8,
    pub generic_machine: u8,
    /// Major, minor and stepping, in two decimal digits each.
    pub target_version: u32,
    pub pci_device_id: u32,
    pub compute_units: u32,
    pub shader_engines: u32,
    pub engine_mhz: u32,
    pub memory_mhz: u32,
    pub memory_bus_bits: u32,
    pub l2_size: u32,
    /// What a program can allocate.
    pub memory_size: u64,
    /// The VRAM that firmware sets aside for an integrated GPU, whose allocations go to system
    /// memory instead.
    pub carve_out: Option<u64>,
}

pub const MODELS: &[Model] = &[
    Model {
        name: "gfx1030",
        machine: 0x36,
        generic_machine: 0x53,
        target_version: 100300,
        pci_device_id: 0x73bf,
        compute_units: 80,
        shader_engines: 4,
        engine_mhz: 2250,
        memory_mhz: 1000,
        memory_bus_bits: 256,
        l2_size: 4 << 20,
        memory_size: 6 << 30,
        carve_out: None,
    },
    Model {
        name: "gfx1100",
        machine: 0x41,
        generic_machine: 0x54,
        target_version: 110000,
        pci_device_id: 0x744c,
        compute_units: 96,
        shader_engines: 6,
        engine_mhz: 2300,
        memory_mhz: 1249,
        memory_bus_bits: 384,
        l2_size: 6 << 20,
        memory_size: 8 << 30,
        carve_out: None,
    },
    Model {
        name: "gfx1150",
        machine: 0x43,
        generic_machine: 0x54,
        target_version: 110500,
        pci_device_id: 0x150e,
        compute_units: 16,
        shader_engines: 1,
        engine_mhz: 2900,
        memory_mhz: 937,
        memory_bus_bits: 128,
        l2_size: 2 << 20,
        memory_size: 7 << 30,
        carve_out: Some(512 << 20),
    },
    Model {
        name: "gfx1201",
        machine: 0x4e,
        generic_machine: 0x59,
        target_version: 120001,
        pci_device_id: 0x7550,
        compute_units: 64,
        shader_engines: 4,
        engine_mhz: 2400,
        memory_mhz: 1258,
        memory_bus_bits: 256,
        l2_size: 8 << 20,
        memory_size: 8 << 30,
        carve_out: None,
    },
];

impl Model {
    pub fn processor(&self) -> Processor {
        Processor::from_name(self.name).expect("every model has an interpreter")
    }

    pub fn is_integrated(&self) -> bool {
        self.carve_out.is_some()
    }

    pub fn product_name(&self) -> String {
        format!("Software GPU {}", self.name)
    }
}
