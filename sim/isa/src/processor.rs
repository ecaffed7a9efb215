//! The chips that can be simulated.

/// A family of chips that share their instruction encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Rdna2,
    Rdna3,
    Rdna35,
    Rdna4,
}

/// One LLVM processor, such as gfx1100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    name: &'static str,
    generation: Generation,
}

impl Processor {
    pub const ALL: &[Processor] = &[
        Self::new("gfx1030", Generation::Rdna2),
        Self::new("gfx1031", Generation::Rdna2),
        Self::new("gfx1032", Generation::Rdna2),
        Self::new("gfx1100", Generation::Rdna3),
        Self::new("gfx1101", Generation::Rdna3),
        Self::new("gfx1102", Generation::Rdna3),
        Self::new("gfx1103", Generation::Rdna3),
        Self::new("gfx1150", Generation::Rdna35),
        Self::new("gfx1151", Generation::Rdna35),
        Self::new("gfx1200", Generation::Rdna4),
        Self::new("gfx1201", Generation::Rdna4),
    ];

    const fn new(name: &'static str, generation: Generation) -> Self {
        Self { name, generation }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|processor| processor.name == name)
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// How many waves of this many VGPRs a SIMD can hold.
    pub(crate) fn waves_per_simd(self, vgprs: u16, wave64: bool) -> u32 {
        let is_large =
            matches!(self.name, "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201");
        let granule = if is_large { 24 } else { 16 };
        let granules = (u32::from(vgprs) << u8::from(wave64)).div_ceil(granule);
        (64 / granules).min(16)
    }

    pub fn generation(self) -> Generation {
        self.generation
    }
}
