//! Memory sizes, use and errors.

use super::Gpu;
use super::sysfs::{Folder, Properties};

/// In bytes.
#[derive(Clone, Copy)]
pub struct Usage {
    pub total: u64,
    pub used: u64,
}

impl Usage {
    fn new(total: u64, used: u64) -> Self {
        Self { total, used: used.min(total) }
    }

    pub fn free(self) -> u64 {
        self.total - self.used
    }
}

/// The bank that ROCm allocates device memory from: a frame buffer, public (1) or private (2).
pub(super) fn local_bank(node: &Folder) -> Option<Properties> {
    let banks = node.join("mem_banks").children().filter_map(|bank| bank.properties("properties"));
    let local = banks.filter(|bank| matches!(bank.get("heap_type"), Some(1 | 2)));
    local.max_by_key(|bank| bank.get("size_in_bytes"))
}

impl Gpu {
    /// The memory that a CUDA program can allocate. Its size is the KFD bank's, as in HIP.
    pub fn memory(&self) -> Option<Usage> {
        self.root.refresh();
        let vram = self.device.number("mem_info_vram_total")?;
        let total = self.bank.get("size_in_bytes").unwrap_or(vram);
        // Since Linux 6.10 an integrated GPU's bank can be system memory (GTT), not the carve-out.
        let counter = if total > vram { "mem_info_gtt_used" } else { "mem_info_vram_used" };
        Some(Usage::new(total, self.device.number(counter)?))
    }

    /// The part of VRAM that the CPU can reach.
    pub fn visible_memory(&self) -> Option<Usage> {
        self.root.refresh();
        let total = self.device.number("mem_info_vis_vram_total")?;
        Some(Usage::new(total, self.device.number("mem_info_vis_vram_used")?))
    }

    /// In bits.
    pub fn memory_bus_width(&self) -> Option<u32> {
        self.bank.get("width").filter(|&width| width != 0)?.try_into().ok()
    }

    /// Memory errors since the driver was loaded, on cards with ECC.
    pub fn ecc_errors(&self, corrected: bool) -> Option<u64> {
        self.device.properties("ras/umc_err_count")?.get(if corrected { "ce" } else { "ue" })
    }
}
