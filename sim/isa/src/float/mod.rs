//! Floating-point arithmetic as RDNA defines it, written once for all three precisions.
//!
//! Denormals are flushed by separate operations around these functions.

pub mod approximate;
pub mod divide;
mod exact;
mod mode;
mod narrow;

pub use exact::{Exact, Format};
pub use mode::{Mode, Rounding};
pub use narrow::{F16, bf8_to_f32, bf16_from_f32, bf16_to_f32, byte_float, fp8_to_f32};

pub trait Float: Copy + PartialOrd {
    const FORMAT: Format;
    const SINGLE: bool = Self::FORMAT.fraction_bits == 23;

    fn bits(self) -> u64;
    fn of_bits(bits: u64) -> Self;
    fn widen(self) -> f64;
    /// Rounds to nearest even; a half may be rounded twice.
    fn narrow(value: f64) -> Self;
    fn add_nearest(self, other: Self) -> Self;
    fn mul_nearest(self, other: Self) -> Self;
    fn fma_nearest(self, factor: Self, addend: Self) -> Self;
    fn to_integral(self, rounding: Rounding) -> Self;

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.bits() & (Self::FORMAT.sign() - 1)
    }

    #[inline(always)]
    fn negative(self) -> bool {
        self.bits() & Self::FORMAT.sign() != 0
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::of_bits(self.bits() ^ Self::FORMAT.sign())
    }

    #[inline(always)]
    fn exponent_field(self) -> i32 {
        (self.magnitude() >> Self::FORMAT.fraction_bits) as i32
    }

    #[inline(always)]
    fn nan(self) -> bool {
        self.magnitude() > Self::FORMAT.infinity()
    }

    #[inline(always)]
    fn finite(self) -> bool {
        self.magnitude() < Self::FORMAT.infinity()
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::of_bits(self.bits() | 1 << (Self::FORMAT.fraction_bits - 1))
    }

    #[inline(always)]
    fn signaling(self) -> bool {
        self.nan() & (self.quieted().bits() != self.bits())
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        let tiny = self.bits() & Self::FORMAT.infinity() == 0;
        if tiny { Self::of_bits(self.bits() & Self::FORMAT.sign()) } else { self }
    }
}

macro_rules! native_float {
    ($float:ty, $bits:ty, $format:expr) => {
        impl Float for $float {
            const FORMAT: Format = $format;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn add_nearest(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn mul_nearest(self, other: Self) -> Self {
                self * other
            }
            #[inline(always)]
            fn fma_nearest(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
            #[inline(always)]
            fn to_integral(self, rounding: Rounding) -> Self {
                match rounding {
                    Rounding::NearestEven => self.round_ties_even(),
                    Rounding::Up => self.ceil(),
                    Rounding::Down => self.floor(),
                    Rounding::TowardZero => self.trunc(),
                }
            }
            #[inline(always)]
            fn nan(self) -> bool {
                self.is_nan()
            }
        }
    };
}

native_float!(f32, u32, Format::SINGLE);
native_float!(f64, u64, Format::DOUBLE);

impl PartialEq for F16 {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

impl PartialOrd for F16 {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }
}

/// A single has over twice a half's bits, so sums and products may be rounded through it.
impl Float for F16 {
    const FORMAT: Format = Format::HALF;

    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.into()
    }
    #[inline(always)]
    fn of_bits(bits: u64) -> Self {
        Self(bits as u16)
    }
    #[inline(always)]
    fn widen(self) -> f64 {
        self.to_f32().into()
    }
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        Self::from_f32(value as f32)
    }
    #[inline(always)]
    fn add_nearest(self, other: Self) -> Self {
        Self::from_f32(self.to_f32() + other.to_f32())
    }
    #[inline(always)]
    fn mul_nearest(self, other: Self) -> Self {
        Self::from_f32(self.to_f32() * other.to_f32())
    }
    /// The product is exact. The sum is rounded to odd, which makes the second rounding harmless.
    #[inline(always)]
    fn fma_nearest(self, factor: Self, addend: Self) -> Self {
        let (product, addend) = (self.to_f32() * factor.to_f32(), addend.to_f32());
        let sum = product + addend;
        let addend_part = sum - product;
        let error = (product - (sum - addend_part)) + (addend - addend_part);
        let truncated = sum.to_bits().wrapping_sub((error.to_bits() ^ sum.to_bits()) >> 31);
        Self::from_f32(if error.abs() > 0.0 { f32::from_bits(truncated | 1) } else { sum })
    }
    #[inline(always)]
    fn to_integral(self, rounding: Rounding) -> Self {
        Self::from_f32(self.to_f32().to_integral(rounding))
    }
}

/// Whether the host's own arithmetic rounds as `mode` asks.
#[inline(always)]
fn native<T: Float>(mode: Mode) -> bool {
    mode.rounding(T::SINGLE) == Rounding::NearestEven && !mode.has(Mode::SATURATE_HALF)
}

pub fn round<T: Float>(value: Exact, mode: Mode) -> T {
    let result = T::of_bits(T::FORMAT.round(value, mode.rounding(T::SINGLE)));
    let saturates = T::FORMAT == Format::HALF && mode.has(Mode::SATURATE_HALF);
    if saturates && !result.finite() { T::of_bits(result.bits() - 1) } else { result }
}

/// `(a * b + c) * 2^power`, rounded once.
#[inline(never)]
pub fn scaled_fma<T: Float>(a: T, b: T, c: T, power: i32, mode: Mode) -> T {
    if !(a.finite() && b.finite() && c.finite()) {
        return a.fma_nearest(b, c);
    }
    let [a, b, c] = [a, b, c].map(|value| Exact::new(value.widen()));
    round(a.times(b).plus(c, mode.rounding(T::SINGLE)).scaled(power), mode)
}

#[inline(always)]
pub fn fma<T: Float>(a: T, b: T, c: T, mode: Mode) -> T {
    if native::<T>(mode) { a.fma_nearest(b, c) } else { scaled_fma(a, b, c, 0, mode) }
}

#[inline(always)]
pub fn add<T: Float>(a: T, b: T, mode: Mode) -> T {
    if native::<T>(mode) { a.add_nearest(b) } else { scaled_fma(a, T::narrow(1.0), b, 0, mode) }
}

#[inline(always)]
pub fn mul<T: Float>(a: T, b: T, mode: Mode) -> T {
    if native::<T>(mode) || !(a.finite() && b.finite()) {
        return a.mul_nearest(b);
    }
    round(Exact::new(a.widen()).times(Exact::new(b.widen())), mode)
}

/// `value` must be a single if `T` is a half.
#[inline(always)]
pub fn convert<T: Float>(value: f64, mode: Mode) -> T {
    if native::<T>(mode) || !value.is_finite() {
        T::narrow(value)
    } else {
        round(Exact::new(value), mode)
    }
}

#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
pub fn ldexp<T: Float>(value: T, power: i32, mode: Mode) -> T {
    if T::FORMAT != Format::DOUBLE {
        convert(value.widen() * power_of_two(power.clamp(-400, 400)), mode)
    } else if (-1022..=1023).contains(&power) || !value.finite() {
        mul(value, T::narrow(power_of_two(power.clamp(-1022, 1023))), mode)
    } else {
        round(Exact::new(value.widen()).scaled(power), mode)
    }
}

/// The fraction in [0.5, 1) and the exponent.
#[inline(always)]
pub fn frexp<T: Float>(value: T) -> (T, i32) {
    let wide = value.widen();
    let tiny = wide.exponent_field() == 0;
    let normal = if tiny { wide * power_of_two(64) } else { wide };
    let fraction = f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52);
    let exponent = normal.exponent_field() - if tiny { 1022 + 64 } else { 1022 };
    if wide == 0.0 || !value.finite() { (value, 0) } else { (T::narrow(fraction), exponent) }
}

#[inline(always)]
pub fn fract<T: Float>(value: T, mode: Mode) -> T {
    let one = T::narrow(1.0);
    let fraction = add(value, value.to_integral(Rounding::Down).negated(), mode);
    if fraction >= one { T::of_bits(one.bits() - 1) } else { fraction }
}

/// What a minimum or maximum makes of a NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nans {
    /// Returns the number, unless the other operand signals and the wave is in IEEE mode.
    Signal,
    Ignore,
    Propagate,
}

#[inline(always)]
pub fn extreme<T: Float>(a: T, b: T, maximum: bool, nans: Nans, mode: Mode) -> T {
    let a_wins = if maximum { a > b } else { a < b } | (a == b) & (a.negative() != maximum);
    let number = if a_wins | b.nan() { a } else { b };
    let signalled = if a.signaling() { a } else { b }.quieted();
    let signals = a.signaling() | b.signaling();
    match nans {
        Nans::Signal | Nans::Propagate if signals & mode.has(Mode::IEEE) => signalled,
        Nans::Propagate if a.nan() | b.nan() => {
            if a.nan() {
                a
            } else {
                b
            }
        }
        Nans::Ignore if a.nan() & b.nan() => a.quieted(),
        _ => number,
    }
}

#[inline(always)]
pub fn median<T: Float>(a: T, b: T, c: T, nans: Nans, mode: Mode) -> T {
    let largest = extreme(extreme(a, b, true, nans, mode), c, true, nans, mode);
    if a.nan() | b.nan() | c.nan() {
        return extreme(extreme(a, b, false, nans, mode), c, false, nans, mode);
    }
    let (x, y) = if largest == a {
        (b, c)
    } else if largest == b {
        (a, c)
    } else {
        (a, b)
    };
    extreme(x, y, true, nans, mode)
}

#[inline(always)]
pub fn clamp<T: Float>(value: T, mode: Mode) -> T {
    let (zero, one) = (T::of_bits(0), T::narrow(1.0));
    if value.nan() && !mode.has(Mode::CLAMP_NAN_TO_ZERO) {
        value
    } else if value > one {
        one
    } else if value > zero {
        value
    } else {
        zero
    }
}

/// The bit that `v_cmp_class` tests for this value.
#[inline(always)]
pub fn class<T: Float>(value: T) -> u32 {
    let size = u32::from(value.magnitude() != 0)
        + u32::from(value.exponent_field() != 0)
        + u32::from(!value.finite());
    let number = if value.negative() { 5 - size } else { 6 + size };
    if value.nan() { u32::from(!value.signaling()) } else { number }
}
