//! A folder laid out as the kernel lays out sysfs.

use crate::amdgpu::Root;
use crate::error::Result;
use crate::session;
use parking_lot::{Mutex, MutexGuard};
use std::fs;
use std::path::PathBuf;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Card {
    pub bus: u8,
    pub pci_id: &'static str,
    pub gfx_version: u32,
    pub wave_size: u32,
    pub vram: u64,
    pub bank: u64,
}

pub const DISCRETE: Card = Card {
    bus: 0xc3,
    pci_id: "0x744c",
    gfx_version: 110000,
    wave_size: 32,
    vram: 24 * GIB,
    bank: 24 * GIB,
};

pub const INTEGRATED: Card = Card {
    bus: 0x05,
    pci_id: "0x150e",
    gfx_version: 110500,
    wave_size: 32,
    vram: 512 * MIB,
    bank: 15 * GIB,
};

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";

/// NVML's state belongs to the process, so only one of these exists at a time.
pub struct Machine {
    root: tempfile::TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Machine {
    pub fn without_driver() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self { root: tempfile::tempdir().unwrap(), _turn: TURN.lock() }
    }

    /// Card `n` gets KFD node `n + 1` and GPU id `1000 + n`.
    pub fn with(cards: &[Card]) -> Self {
        let machine = Self::without_driver();
        let cpu = "cpu_cores_count 16\nsimd_count 0\nwave_front_size 0\ndrm_render_minor 0";
        machine.write(&format!("{NODES}/0"), &[("gpu_id", "0"), ("properties", cpu)]);
        let names = "# device_id,\trevision_id,\tproduct_name\n\n1.0.0\n\
            744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT";
        machine.write("usr/share/libdrm", &[("amdgpu.ids", names)]);
        cards.iter().enumerate().for_each(|(index, card)| machine.add(index, card));
        machine
    }

    fn add(&self, index: usize, card: &Card) {
        let Card { bus, pci_id, gfx_version, wave_size, vram, bank } = *card;
        let (minor, location) = (128 + index, u32::from(bus) << 8);
        let node = format!(
            "cpu_cores_count 0\nsimd_count 192\nwave_front_size {wave_size}\n\
             gfx_target_version {gfx_version}\nlocation_id {location}\ndomain 0\n\
             drm_render_minor {minor}\nmax_engine_clk_fcompute 2526"
        );
        let bank = format!("heap_type 1\nsize_in_bytes {bank}\nwidth 384\nmem_clk_max 1249");
        let id = (1000 + index).to_string();
        let files = [("gpu_id", &*id), ("properties", &node), ("mem_banks/0/properties", &bank)];
        self.write(&format!("{NODES}/{}", index + 1), &files);

        // A Gen 3 x8 slot, the two ports of the card's own switch, and the GPU.
        let slot = format!("sys/devices/pci0000:00/slot{index}");
        let gpu = format!("{slot}/upstream/downstream/0000:{bus:02x}:00.0");
        self.write_port(&slot, "0x1022", ["2.5", "8.0"], ["8", "8"]);
        self.write_port(&format!("{slot}/upstream"), "0x1002", ["2.5", "16.0"], ["8", "16"]);
        for inner in [&format!("{slot}/upstream/downstream"), &gpu] {
            self.write_port(inner, "0x1002", ["16.0", "16.0"], ["16", "16"]);
        }
        let link = self.path(&format!("sys/class/drm/renderD{minor}"));
        fs::create_dir_all(&link).unwrap();
        std::os::unix::fs::symlink(self.path(&gpu), link.join("device")).unwrap();
        self.write_device(
            index,
            &[
                ("device", pci_id),
                ("revision", "0xcc"),
                ("class", "0x030000"),
                ("subsystem_vendor", "0x1da2"),
                ("subsystem_device", "0x471e"),
                ("numa_node", "-1"),
                ("mem_info_vram_total", &vram.to_string()),
                ("mem_info_vram_used", &(100 * MIB).to_string()),
                ("mem_info_gtt_total", &(15 * GIB).to_string()),
                ("mem_info_gtt_used", &(3 * GIB).to_string()),
            ],
        );
    }

    /// Speeds and widths are current, then highest.
    fn write_port(&self, folder: &str, vendor: &str, speeds: [&str; 2], widths: [&str; 2]) {
        let speeds = speeds.map(|speed| format!("{speed} GT/s PCIe"));
        let files = [
            ("vendor", vendor),
            ("current_link_speed", &speeds[0]),
            ("max_link_speed", &speeds[1]),
            ("current_link_width", widths[0]),
            ("max_link_width", widths[1]),
        ];
        self.write(folder, &files);
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, folder: &str, files: &[(&str, &str)]) {
        for (file, text) in files {
            let path = self.path(folder).join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
    }

    pub fn write_device(&self, card: usize, files: &[(&str, &str)]) {
        self.write(&format!("sys/class/drm/renderD{}/device", 128 + card), files);
    }

    pub fn init(&self, needs_gpu: bool) -> Result {
        session::start(|| Ok(Root::at(self.root.path())), needs_gpu)
    }

    pub fn started(self) -> Self {
        self.init(true).unwrap();
        self
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        while session::stop().is_ok() {}
    }
}
