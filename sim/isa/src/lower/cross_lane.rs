//! Vector instructions in which a lane depends on other lanes, its own number, or M0.

use super::operands::{Flags, Value};
use super::vector::half_register;
use super::{Builder, Lowered};
use crate::check::Registers;
use crate::decode::{Dpp, Operand, Vector};
use crate::exec::cross_lane::{self, Shuffle};
use crate::exec::{Detail, Op, Source, system};
use crate::semantics::{self, Type};
use crate::wave::{row, slot};

/// The lane of its row of 16 that lane `lane` of the row reads, if that is in range.
fn row_source(control: u32, lane: u32) -> Option<u32> {
    let amount = control & 15;
    match control {
        0..=0xff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => Some(lane + amount).filter(|&source| source < 16),
        0x111..=0x11f => lane.checked_sub(amount),
        0x121..=0x12f => Some((lane + 16 - amount) % 16),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x150..=0x15f => Some(amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => None,
    }
}

/// The lane that `ds_swizzle_b32` with this pattern reads.
pub fn swizzle_source(pattern: u32, lane: u32) -> u32 {
    let (mask, amount) = (pattern & 31, pattern >> 5 & 31);
    match pattern {
        0xe000.. => lane.reverse_bits() >> 27 >> mask.count_ones() | lane & mask,
        0xc000.. => {
            let rotated = if pattern >> 10 & 1 == 0 { lane + amount } else { lane + 32 - amount };
            lane & mask | rotated & !mask & 31
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | amount) ^ pattern >> 10 & 31,
    }
}

impl Builder {
    /// Lowers the instruction if it must see both halves of a wave64 at once.
    pub(super) fn whole_wave(&mut self, name: &str, fields: &Vector) -> Option<Lowered> {
        Some(match name {
            "nop" | "pipeflush" | "clrexcp" => Some(()),
            "readfirstlane_b32" | "readlane_b32" => {
                self.read_to_scalar(name == "readlane_b32", fields)
            }
            "writelane_b32" => self.write_lane(fields),
            "permlane64_b32" => self.swap_halves(fields),
            _ => self.matrix(name.strip_prefix("wmma_")?, fields),
        })
    }

    /// Lowers the instruction for 32 lanes if it is one of the others.
    pub(super) fn across_lanes(&mut self, name: &str, fields: &Vector) -> Option<Lowered> {
        Some(match name {
            "mbcnt_lo_u32_b32" => self.count_lower_lanes(0, fields),
            "mbcnt_hi_u32_b32" => self.count_lower_lanes(32, fields),
            "swap_b32" => self.swap(fields),
            "swap_b16" => self.swap_narrow(fields),
            _ if name.starts_with("movrel") || name == "swaprel_b32" => {
                self.move_indexed(name, fields)
            }
            _ if name.starts_with("permlane") => self.permute_rows(name, fields),
            _ => return None,
        })
    }

    /// The rows that hold the two halves of a register. A wave32 has the same row for both.
    fn both_halves(&self, first: Source) -> [Source; 2] {
        let has_second = first.is_vector && self.variant.wave64;
        [first, if has_second { Source::row(first.index + row::HALF) } else { first }]
    }

    pub(super) fn read_lane(&mut self, dst: u8, [first, second]: [Source; 2], lane: Source) {
        let (low, high) = ([first, lane, Source::ZERO], [second, Source::ZERO, Source::ZERO]);
        self.ops.push(Op { dst: dst.into(), low, high, ..Op::new(cross_lane::read_lane) });
    }

    fn read_to_scalar(&mut self, has_lane: bool, fields: &Vector) -> Lowered {
        let value = self.value(fields.src[0], Type::B32)?.low;
        let halves = self.both_halves(value);
        let dst = self.sgprs_out(fields.dst, 1)?;
        if has_lane {
            let lane = self.uniform(fields.src[1], Type::B32)?.low;
            self.read_lane(dst, halves, lane);
        } else {
            let exec = self.whole_exec();
            let (low, high) =
                ([halves[0], exec.0, Source::ZERO], [halves[1], exec.1, Source::ZERO]);
            self.ops.push(Op {
                dst: dst.into(),
                low,
                high,
                ..Op::new(cross_lane::read_first_lane)
            });
        }
        Some(())
    }

    fn write_lane(&mut self, fields: &Vector) -> Lowered {
        let (value, lane) =
            (self.uniform(fields.src[0], Type::B32)?, self.uniform(fields.src[1], Type::B32)?);
        let dst = Source::row(self.vgprs(fields.dst, 1));
        let [first, second] = self.both_halves(dst);
        let (low, high) = ([value.low, lane.low, first], [Source::ZERO, Source::ZERO, second]);
        self.ops.push(Op { low, high, ..Op::new(cross_lane::write_lane) });
        Some(())
    }

    fn swap_halves(&mut self, fields: &Vector) -> Lowered {
        let value = self.value(fields.src[0], Type::B32)?.low;
        let dst = self.vgprs(fields.dst, 1);
        if self.variant.wave64 {
            let [first, second] = self.both_halves(value);
            self.exec = slot::ONES;
            let first = self.apply("mov_b32", &[first.into()]);
            self.select_half(0);
            self.apply_to(dst, "mov_b32", &[second.into()]);
            self.select_half(1);
            self.apply_to(dst + row::HALF, "mov_b32", &[first]);
        }
        Some(())
    }

    /// Each lane's number in its half, plus `first`.
    pub(super) fn lane_numbers(&mut self, first: u32) -> Value {
        let dst = self.temporary_rows(1);
        let low = [Source::constant(first), Source::ZERO, Source::ZERO];
        self.ops.push(Op { dst, low, ..Op::new(cross_lane::lane_numbers) });
        Source::row(dst).into()
    }

    /// Counts the bits of the first source, as lanes from `first`, that precede each lane.
    fn count_lower_lanes(&mut self, first: u32, fields: &Vector) -> Lowered {
        let [mask, sum, _] = self.sources([Type::B32, Type::B32, Type::None], false, fields)?;
        let lanes = self.lane_numbers((32 * u32::from(self.half)).wrapping_sub(first));
        let count = semantics::common(|mask: u32, sum: u32, lane: i32| {
            let lower = if lane >= 32 { u32::MAX } else { (1 << (lane.max(0) & 31)) - 1 };
            sum.wrapping_add((mask & lower).count_ones())
        });
        self.finish(count, [mask, sum, lanes], fields)
    }

    fn swap(&mut self, fields: &Vector) -> Lowered {
        let Operand::Vgpr(other) = fields.src[0] else { return None };
        let (a, b) = (self.vgprs(fields.dst, 1), self.vgprs(other, 1));
        let saved = self.apply("mov_b32", &[Source::row(a).into()]);
        self.apply_to(a, "mov_b32", &[Source::row(b).into()]);
        self.apply_to(b, "mov_b32", &[saved]);
        Some(())
    }

    fn swap_narrow(&mut self, fields: &Vector) -> Lowered {
        let Operand::Vgpr(other) = fields.src[0] else { return None };
        let places = [half_register(fields, other, 0), half_register(fields, fields.dst, 3)];
        let [a, b] = places.map(|(register, high)| {
            self.effects.uses.push(Registers::half(register, high));
            let row = self.row(register);
            (
                row,
                high,
                self.apply(
                    "lshrrev_b32",
                    &[(16 * u32::from(high)).into(), Source::row(row).into()],
                ),
            )
        });
        self.insert_half(a.0, a.1, b.2);
        self.insert_half(b.0, b.1, a.2);
        Some(())
    }

    fn move_indexed(&mut self, name: &str, fields: &Vector) -> Lowered {
        let [from, to] = self.relative_offsets(name, u32::MAX)?;
        let [value, ..] = self.sources([Type::B32, Type::None, Type::None], false, fields)?;
        if from != Source::ZERO && !(value.low.is_vector && value.low.index >= row::V0) {
            return None;
        }
        let (dst, low) = (self.vgprs(fields.dst, 1), [value.low, from, to]);
        let (exec, inverts_flag) = (self.exec, name == "swaprel_b32");
        self.ops.push(Op { dst, low, exec, inverts_flag, ..Op::new(system::move_vector_relative) });
        Some(())
    }

    /// Appends a shuffle that reads inactive lanes only if asked to.
    pub(super) fn shuffle_op(
        &self,
        value: Source,
        dst: u16,
        fetch_inactive: bool,
        pattern: Option<Shuffle>,
    ) -> Op {
        let fast = self.variant.fast;
        let run = if pattern.is_some() {
            cross_lane::shuffle(fast)
        } else {
            cross_lane::backward_permute(fast)
        };
        Op {
            dst,
            exec: self.exec,
            flag_in: if fetch_inactive { slot::ONES } else { self.exec },
            low: [value, Source::ZERO, Source::ZERO],
            detail: pattern.map_or(Detail::None, |pattern| Detail::Shuffle(pattern.into())),
            ..Op::new(run)
        }
    }

    /// Appends `shuffle`. Unless `zero_invalid`, lanes that found no value stop being active.
    fn push_shuffle(&mut self, shuffle: Op, zero_invalid: bool) -> Value {
        let (value, found) = (Source::row(shuffle.dst).into(), self.temporary_slots());
        self.ops.push(Op { flag_out: found, ..shuffle });
        if !zero_invalid {
            self.narrow_exec(Source::slot(found).into());
        }
        value
    }

    fn narrow_exec(&mut self, lanes: Value) {
        self.exec = self.masked(Source::slot(self.exec).into(), lanes).index as u8;
    }

    /// Applies DPP to a first source. The rest of the instruction runs under the mask it leaves.
    pub(super) fn permuted(&mut self, value: Value, dpp: Dpp) -> Lowered<Value> {
        let dst = self.temporary_rows(1);
        match dpp {
            Dpp::Eights { selectors, fetch_inactive } => {
                let pattern =
                    Shuffle::new(|lane| Some(lane & !7 | selectors >> (lane % 8 * 3) & 7));
                Some(self.push_shuffle(
                    self.shuffle_op(value.low, dst, fetch_inactive, Some(pattern)),
                    true,
                ))
            }
            Dpp::Rows { control, row_mask, bank_mask, zero_invalid, fetch_inactive } => {
                let pattern =
                    Shuffle::new(|lane| Some(lane & 16 | row_source(control, lane % 16)?));
                if pattern.in_range == 0 {
                    return None;
                }
                let shuffle = self.shuffle_op(value.low, dst, fetch_inactive, Some(pattern));
                let value = self.push_shuffle(shuffle, zero_invalid);
                let rows = row_mask >> (2 * self.half);
                let enabled =
                    |lane: &u32| rows >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1 != 0;
                match (0..32).filter(enabled).map(|lane| 1 << lane).sum::<u32>() {
                    u32::MAX => {}
                    lanes => self.narrow_exec(lanes.into()),
                }
                Some(value)
            }
        }
    }

    fn permute_rows(&mut self, name: &str, fields: &Vector) -> Lowered {
        let value = self.value(fields.src[0], Type::B32)?.low;
        let lanes = self.lane_numbers(0);
        let within_row = if name.contains("var") {
            self.value(fields.src[1], Type::B32)?
        } else {
            let (low, high) =
                (self.uniform(fields.src[1], Type::B32)?, self.uniform(fields.src[2], Type::B32)?);
            let select = semantics::common(|lane: u32, low: u32, high: u32| {
                (if lane & 8 == 0 { low } else { high }) >> (lane % 8 * 4)
            });
            self.compute(&select, &[lanes, low, high])
        };
        let other_row = if name.starts_with("permlanex") { 16 } else { 0 };
        let address = semantics::common(|lane: u32, within: u32, other: u32| {
            (lane & 16 ^ other | within & 15) * 4
        });
        let address = self.compute(&address, &[lanes, within_row, other_row.into()]);
        let aside = self.temporary_rows(1);
        let mut shuffle = self.shuffle_op(value, aside, fields.opsel & 1 != 0, None);
        shuffle.low[1] = address.low;
        let value = self.push_shuffle(shuffle, fields.opsel & 2 != 0);
        let dst = self.vgprs(fields.dst, 1);
        self.emit(&super::operands::helper("mov_b32"), &[value], dst, Flags::NONE);
        Some(())
    }
}
