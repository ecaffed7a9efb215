//! The wave's MODE register.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

impl Mode {
    pub const CLAMP_NAN_TO_ZERO: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const SATURATE_HALF: u32 = 1 << 23;
    /// Under this mode, arithmetic is the host's.
    pub const PLAIN: Self = Self(0xf0 | Self::CLAMP_NAN_TO_ZERO | Self::IEEE);

    /// Whether this is `PLAIN` but for denormals, which are flushed outside the arithmetic.
    pub fn is_plain(self) -> bool {
        self.0 & (0x30f | Self::SATURATE_HALF) == Self::PLAIN.0 & !0xf0
    }

    #[inline(always)]
    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    /// Single precision has its own two bits in each field; half and double share the next two.
    #[inline(always)]
    fn field(self, shift: u32, single: bool) -> u32 {
        self.0 >> (if single { shift } else { shift + 2 }) & 3
    }

    #[inline(always)]
    pub fn rounding(self, single: bool) -> Rounding {
        match self.field(0, single) {
            0 => Rounding::NearestEven,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::TowardZero,
        }
    }

    pub fn flushes_inputs(self, single: bool) -> bool {
        self.field(4, single) & 1 == 0
    }

    pub fn flushes_outputs(self, single: bool) -> bool {
        self.field(4, single) & 2 == 0
    }

    pub fn with(self, mask: u32, bits: u32) -> Self {
        Self(self.0 & !mask | bits & mask)
    }
}
