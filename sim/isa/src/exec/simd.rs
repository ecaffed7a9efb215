//! The few lane loops that the compiler does not vectorise well by itself.

use crate::wave::{LANES, Lanes, active};

/// Lets memory be accessed in one piece at any address.
#[repr(C, packed)]
#[derive(Clone, Copy)]
pub struct Unaligned<T>(pub T);

/// The provided methods are portable. `Avx2` is only ever used under its target features.
pub trait Simd {
    /// Whether any lane loop may rely on the host's vector extensions.
    const FAST: bool = false;

    /// Every lane all ones or all zeros, as its bit is.
    #[inline(always)]
    fn expand(mask: u32) -> Lanes {
        Lanes::from_fn(|lane| (mask >> lane & 1).wrapping_neg())
    }

    /// The top bit of every lane.
    #[inline(always)]
    fn compress(lanes: &Lanes) -> u32 {
        lanes.0.iter().rev().fold(0, |mask, lane| mask << 1 | lane >> 31)
    }

    #[inline(always)]
    fn merge(dst: &mut Lanes, src: &Lanes, mask: u32) {
        active(mask).for_each(|lane| dst.0[lane] = src.0[lane]);
    }

    /// The lanes that hold `value`.
    #[inline(always)]
    fn equal(lanes: &Lanes, value: u32) -> u32 {
        Self::compress(&Lanes::from_fn(|lane| u32::from(lanes.0[lane] == value).wrapping_neg()))
    }

    #[inline(always)]
    fn least_and_greatest(lanes: &Lanes) -> (u32, u32) {
        lanes.0.iter().fold((u32::MAX, 0), |(low, high), &lane| (low.min(lane), high.max(lane)))
    }

    /// Pairs low and high dwords, in an order of lanes that only `split` need know.
    #[inline(always)]
    fn join(low: &Lanes, high: &Lanes) -> [u64; LANES] {
        std::array::from_fn(|lane| u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32)
    }

    #[inline(always)]
    fn split(values: &[u64; LANES]) -> (Lanes, Lanes) {
        (
            Lanes::from_fn(|lane| values[lane] as u32),
            Lanes::from_fn(|lane| (values[lane] >> 32) as u32),
        )
    }

    /// Loads a dword into each of `rows` from `base` plus each lane's offset.
    ///
    /// # Safety
    /// Those bytes must be readable.
    #[inline(always)]
    unsafe fn gather(rows: &mut [Lanes], base: *const u8, offsets: &Lanes) {
        for (lane, &offset) in offsets.0.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { load_lane(rows, lane, base.wrapping_add(offset as usize)) };
        }
    }
}

/// Reads pairs of dwords at once, as 64-bit atomic loads are ordinary loads.
///
/// # Safety
/// `rows.len()` dwords at `from` must be readable.
#[inline(always)]
pub unsafe fn load_lane(rows: &mut [Lanes], lane: usize, mut from: *const u8) {
    let (pairs, rest) = rows.as_chunks_mut::<2>();
    for [low, high] in pairs {
        // SAFETY: the caller's promise.
        let Unaligned(value) = unsafe { from.cast::<Unaligned<u64>>().read_volatile() };
        (low.0[lane], high.0[lane]) = (value as u32, (value >> 32) as u32);
        from = from.wrapping_add(8);
    }
    if let [last] = rest {
        // SAFETY: the caller's promise.
        last.0[lane] = unsafe { from.cast::<u32>().read_unaligned() };
    }
}

/// # Safety
/// `rows.len()` dwords at `to` must be writable.
#[inline(always)]
pub unsafe fn store_lane(rows: &[Lanes], lane: usize, mut to: *mut u8) {
    let (pairs, rest) = rows.as_chunks::<2>();
    for [low, high] in pairs {
        let value = u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32;
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Unaligned<u64>>().write_volatile(Unaligned(value)) };
        to = to.wrapping_add(8);
    }
    if let [last] = rest {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<u32>().write_unaligned(last.0[lane]) };
    }
}

pub struct Portable;

impl Simd for Portable {}

pub fn host_is_fast() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Picks the build of a handler that is generic over `Simd`.
macro_rules! handler {
    ($fast:expr, $function:ident) => {{
        use $crate::exec::{Context, Handler, Op, Step, simd};
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
        fn vectorised(wave: &mut $crate::wave::Wave, op: &Op, context: &mut Context) -> Step {
            $function::<simd::Fast>(wave, op, context)
        }
        if $fast { vectorised as Handler } else { $function::<simd::Portable> as Handler }
    }};
}
pub(crate) use handler;

#[cfg(not(target_arch = "x86_64"))]
pub use Portable as Fast;
#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2 as Fast;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::{LANES, Lanes, Simd};
    use std::arch::x86_64::*;
    use std::mem::transmute;

    pub struct Avx2;

    #[inline(always)]
    fn vectors(lanes: &Lanes) -> [__m256i; 4] {
        // SAFETY: both are 128 plain bytes.
        unsafe { transmute(*lanes) }
    }

    #[inline(always)]
    fn lanes(vectors: [__m256i; 4]) -> Lanes {
        // SAFETY: both are 128 plain bytes.
        unsafe { transmute(vectors) }
    }

    #[inline(always)]
    fn put(row: &mut Lanes, chunk: usize, value: __m256) {
        // SAFETY: both are 32 plain bytes.
        row.0.as_chunks_mut().0[chunk] = unsafe { transmute::<__m256, [u32; 8]>(value) };
    }

    macro_rules! each {
        (|$index:ident| $value:expr) => {
            [
                {
                    let $index = 0;
                    $value
                },
                {
                    let $index = 1;
                    $value
                },
                {
                    let $index = 2;
                    $value
                },
                {
                    let $index = 3;
                    $value
                },
            ]
        };
    }

    impl Simd for Avx2 {
        const FAST: bool = true;

        #[inline(always)]
        fn expand(mask: u32) -> Lanes {
            // SAFETY: AVX2 is present wherever this type is used.
            unsafe {
                let (mask, first) = (
                    _mm256_set1_epi32(mask as i32),
                    _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128),
                );
                let bits = each!(|chunk| _mm256_sllv_epi32(first, _mm256_set1_epi32(8 * chunk)));
                lanes(each!(|i| _mm256_cmpeq_epi32(_mm256_and_si256(mask, bits[i]), bits[i])))
            }
        }

        #[inline(always)]
        fn compress(lanes: &Lanes) -> u32 {
            let vectors = vectors(lanes);
            // SAFETY: AVX2 is present wherever this type is used.
            let [a, b, c, d] =
                unsafe { each!(|i| _mm256_movemask_ps(_mm256_castsi256_ps(vectors[i])) as u32) };
            a | b << 8 | c << 16 | d << 24
        }

        #[inline(always)]
        fn merge(dst: &mut Lanes, src: &Lanes, mask: u32) {
            let (old, new, mask) = (vectors(dst), vectors(src), vectors(&Self::expand(mask)));
            // SAFETY: AVX2 is present wherever this type is used.
            *dst = lanes(unsafe { each!(|i| _mm256_blendv_epi8(old[i], new[i], mask[i])) });
        }

        #[inline(always)]
        fn equal(row: &Lanes, value: u32) -> u32 {
            let row = vectors(row);
            // SAFETY: AVX2 is present wherever this type is used.
            let equal =
                unsafe { each!(|i| _mm256_cmpeq_epi32(row[i], _mm256_set1_epi32(value as i32))) };
            Self::compress(&lanes(equal))
        }

        #[inline(always)]
        fn least_and_greatest(lanes: &Lanes) -> (u32, u32) {
            let [a, b, c, d] = vectors(lanes);
            // SAFETY: AVX2 is present wherever this type is used.
            unsafe {
                let low = _mm256_min_epu32(_mm256_min_epu32(a, b), _mm256_min_epu32(c, d));
                let high = _mm256_max_epu32(_mm256_max_epu32(a, b), _mm256_max_epu32(c, d));
                // The greatest is the least of the complements, so one reduction finds both.
                let high = _mm256_xor_si256(high, _mm256_set1_epi32(-1));
                let both = _mm256_min_epu32(
                    _mm256_unpacklo_epi32(low, high),
                    _mm256_unpackhi_epi32(low, high),
                );
                let both = _mm_min_epu32(
                    _mm256_castsi256_si128(both),
                    _mm256_extracti128_si256::<1>(both),
                );
                let both = _mm_cvtsi128_si64(_mm_min_epu32(both, _mm_unpackhi_epi64(both, both)));
                (both as u32, !(both >> 32) as u32)
            }
        }

        #[inline(always)]
        fn join(low: &Lanes, high: &Lanes) -> [u64; LANES] {
            let (low, high) = (vectors(low), vectors(high));
            // SAFETY: AVX2 is present wherever this type is used, and both are 256 plain bytes.
            unsafe {
                transmute(each!(|i| [
                    _mm256_unpacklo_epi32(low[i], high[i]),
                    _mm256_unpackhi_epi32(low[i], high[i])
                ]))
            }
        }

        #[inline(always)]
        fn split(values: &[u64; LANES]) -> (Lanes, Lanes) {
            // SAFETY: AVX2 is present wherever this type is used, and all are plain bytes.
            unsafe {
                let pairs = transmute::<[u64; LANES], [[__m256; 2]; 4]>(*values);
                let low = each!(|i| _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(
                    pairs[i][0],
                    pairs[i][1]
                )));
                let high = each!(|i| _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(
                    pairs[i][0],
                    pairs[i][1]
                )));
                (lanes(low), lanes(high))
            }
        }

        #[inline(always)]
        unsafe fn gather(rows: &mut [Lanes], base: *const u8, offsets: &Lanes) {
            // Reading each offset from memory is cheaper than taking it out of a vector.
            let offsets = std::hint::black_box(offsets);
            for (chunk, offsets) in offsets.0.as_chunks::<8>().0.iter().enumerate() {
                let at = |lane: usize| base.wrapping_add(offsets[lane] as usize);
                // SAFETY: AVX2 is present, and each arm reads only the dwords promised.
                unsafe {
                    let dword =
                        |lane, skip: usize| at(lane).cast::<f32>().add(skip).read_unaligned();
                    let qword = |lane| at(lane).cast::<f64>().read_unaligned();
                    if let [x, y, z, w] = rows {
                        let [a, b, c, d] =
                            each!(|i| _mm256_loadu2_m128(at(i + 4).cast(), at(i).cast()));
                        let (ab_low, ab_high) =
                            (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                        let (cd_low, cd_high) =
                            (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                        put(x, chunk, _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                        put(y, chunk, _mm256_shuffle_ps::<0xee>(ab_low, cd_low));
                        put(z, chunk, _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                        put(w, chunk, _mm256_shuffle_ps::<0xee>(ab_high, cd_high));
                        continue;
                    }
                    if let [x, y, ..] = rows {
                        let a = _mm256_castpd_ps(_mm256_setr_pd(
                            qword(0),
                            qword(1),
                            qword(4),
                            qword(5),
                        ));
                        let b = _mm256_castpd_ps(_mm256_setr_pd(
                            qword(2),
                            qword(3),
                            qword(6),
                            qword(7),
                        ));
                        put(x, chunk, _mm256_shuffle_ps::<0x88>(a, b));
                        put(y, chunk, _mm256_shuffle_ps::<0xdd>(a, b));
                    }
                    if rows.len() % 2 == 1 {
                        let last = rows.len() - 1;
                        let ([a, b, c, d], [e, f, g, h]) =
                            (each!(|i| dword(i, last)), each!(|i| dword(i + 4, last)));
                        put(&mut rows[last], chunk, _mm256_setr_ps(a, b, c, d, e, f, g, h));
                    }
                }
            }
        }
    }
}
