//! The PCIe link.

use super::Gpu;
use super::sysfs::Folder;

/// The vendor of Radeon GPUs and of the switch on each card. AMD's chipsets have another.
const ATI: u32 = 0x1002;

/// Millions of transfers a second, from generation 1 up.
const RATES: [u32; 6] = [2500, 5000, 8000, 16000, 32000, 64000];

#[derive(Clone, Copy)]
pub struct Link {
    pub generation: u32,
    pub lanes: u32,
}

impl Link {
    /// `which` is `current` or `max`. The kernel writes a speed as `16.0 GT/s PCIe`.
    fn read(port: &Folder, which: &str) -> Option<Self> {
        let speed = port.text(&format!("{which}_link_speed"))?;
        let rate = (speed.split(' ').next()?.parse::<f32>().ok()? * 1000.0) as u32;
        Some(Self {
            generation: RATES.iter().position(|&known| known == rate)? as u32 + 1,
            lanes: port.number(&format!("{which}_link_width"))?,
        })
    }

    pub fn megatransfers(self) -> u32 {
        RATES[self.generation as usize - 1]
    }
}

impl Gpu {
    /// The device at the card's edge connector. An RDNA GPU sits behind a switch of its own, and
    /// its link to that switch always runs at full speed.
    fn port(&self) -> Option<Folder> {
        let on_card = |folder: &Folder| folder.number("vendor") == Some(ATI);
        let ports = std::iter::successors(Some(self.device.clone()), Folder::parent);
        ports.take_while(on_card).last().filter(|_| !self.integrated)
    }

    pub fn current_link(&self) -> Option<Link> {
        Link::read(&self.port()?, "current")
    }

    /// The best that the card could do in any slot.
    pub fn card_link(&self) -> Option<Link> {
        Link::read(&self.port()?, "max")
    }

    /// The best that it can do in this one.
    pub fn best_link(&self) -> Option<Link> {
        let card = self.card_link()?;
        let slot = self.port()?.parent().and_then(|slot| Link::read(&slot, "max")).unwrap_or(card);
        Some(Link {
            generation: card.generation.min(slot.generation),
            lanes: card.lanes.min(slot.lanes),
        })
    }

    pub fn link_replays(&self) -> Option<u32> {
        self.device.number("pcie_replay_count")
    }
}
