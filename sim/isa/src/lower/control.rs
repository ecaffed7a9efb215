//! Branches, barriers, waits, messages and hardware registers.

use super::operands::Value;
use super::{Builder, Lowered};
use crate::block::Exit;
use crate::check::{Counter, Registers};
use crate::decode::{EXEC, NULL, Operand, SCC, Scalar, VCC};
use crate::exec::{Op, Source, system};
use crate::float::Mode;
use crate::semantics::{self, Type};
use crate::wave::slot;
use crate::{FaultKind, Generation, PRIVATE_APERTURE, SHARED_APERTURE};

const WORKGROUP_BARRIER: i32 = -1;

/// The field of a hardware register that `s_getreg` or `s_setreg` names.
struct HardwareField {
    register: u16,
    shift: u32,
    mask: u32,
}

impl HardwareField {
    const MODE: u16 = 1;
    const MEMORY_BASES: u16 = 15;
    const FLAT_SCRATCH_LOW: u16 = 20;
    const FLAT_SCRATCH_HIGH: u16 = 21;
    const SCHEDULING_MODE: u16 = 26;
    const ID1: u16 = 23;
    const ID2: u16 = 24;

    const CYCLES: u16 = 29;
    const CYCLES_HIGH: u16 = 30;

    fn new(bits: u16) -> Self {
        Self {
            register: bits & 63,
            shift: u32::from(bits >> 6 & 31),
            mask: u32::MAX >> (31 - (bits >> 11)),
        }
    }
}

impl Builder {
    /// Lowers the instruction if it is one of control.
    pub(super) fn scalar_control(&mut self, name: &str, fields: &Scalar) -> Option<Lowered> {
        let (lowered, counter) = match name {
            "getpc_b64" => (self.save_pc(fields.dst), &mut self.counters.salu),
            "setpc_b64" => (self.jump(fields.src[0], NULL), &mut self.counters.branch),
            "swappc_b64" => (self.jump(fields.src[0], fields.dst), &mut self.counters.branch),
            "sendmsg_rtn_b32" => (self.request(fields, 1), &mut self.counters.wait),
            "sendmsg_rtn_b64" => (self.request(fields, 2), &mut self.counters.wait),
            "sleep_var" => (self.leave(Exit::Sleep), &mut self.counters.wait),
            "barrier_signal" | "barrier_signal_isfirst" => {
                let exit = Exit::Barrier {
                    signals: true,
                    waits: false,
                    reports_first: name.ends_with("first"),
                };
                let known = fields.src[0] == Operand::Integer(WORKGROUP_BARRIER);
                (self.leave(exit).filter(|()| known), &mut self.counters.barrier)
            }
            _ => return None,
        };
        *counter += 1;
        Some(lowered)
    }

    pub(super) fn immediate_control(&mut self, name: &str, fields: &Scalar) -> Option<Lowered> {
        let bits = fields.immediate;
        let barrier = |signals| Exit::Barrier { signals, waits: true, reports_first: false };
        let (lowered, counter) = match name {
            "endpgm" => (self.leave(Exit::End), &mut self.counters.branch),
            "trap" => {
                (self.leave(Exit::Fault(FaultKind::Trap(bits as u8))), &mut self.counters.branch)
            }
            "call_b64" => (
                self.save_pc(fields.dst).and(self.branch("branch", bits)),
                &mut self.counters.branch,
            ),
            _ if name.contains("branch") => (self.branch(name, bits), &mut self.counters.branch),
            "barrier" => (self.leave(barrier(true)), &mut self.counters.barrier),
            "barrier_wait" if i32::from(bits as i16) == WORKGROUP_BARRIER => {
                (self.leave(barrier(false)), &mut self.counters.wait)
            }
            "sleep" => (self.leave(Exit::Sleep), &mut self.counters.wait),
            "sendmsg" => (self.message(bits), &mut self.counters.wait),
            "round_mode" => (self.set_mode(0xf, bits.into()), &mut self.counters.salu),
            "denorm_mode" => (self.set_mode(0xf0, u32::from(bits) << 4), &mut self.counters.salu),
            "getreg_b32" => (self.get_register(fields), &mut self.counters.salu),
            "setreg_b32" => {
                (self.set_register(bits, Operand::Sgpr(fields.dst)), &mut self.counters.salu)
            }
            "setreg_imm32_b32" => (self.set_register(bits, fields.src[0]), &mut self.counters.salu),
            _ if name.starts_with("wait") => (self.wait(name, fields), &mut self.counters.wait),
            "nop"
            | "delay_alu"
            | "clause"
            | "setprio"
            | "set_inst_prefetch_distance"
            | "version"
            | "wakeup"
            | "icache_inv"
            | "incperflevel"
            | "decperflevel"
            | "ttracedata"
            | "ttracedata_imm" => (Some(()), &mut self.counters.wait),
            _ => return None,
        };
        *counter += 1;
        Some(lowered)
    }

    fn leave(&mut self, exit: Exit) -> Lowered {
        if matches!(exit, Exit::Barrier { waits: true, .. }) {
            self.may_learn_of_stores();
        }
        self.exit = Some(exit);
        Some(())
    }

    fn save_pc(&mut self, dst: u8) -> Lowered {
        let dst = self.sgprs_out(dst, 2)?;
        self.scalar_to(dst, "mov_b64", [Value::constant(self.next_pc), Value::ZERO]);
        Some(())
    }

    fn jump(&mut self, target: Operand, link: u8) -> Lowered {
        let target = self.uniform(target, Type::B64)?;
        let target = self.scalar_result("mov_b64", [target, Value::ZERO]);
        self.save_pc(link)?;
        self.leave(Exit::Indirect(target.low.index as u8))
    }

    fn branch(&mut self, name: &str, distance: u16) -> Lowered {
        let high = self.halves() - 1;
        let (condition, if_nonzero) = match name {
            "branch" => ([slot::ZERO; 2], false),
            "cbranch_scc0" | "cbranch_scc1" => ([SCC; 2], name.ends_with('1')),
            "cbranch_execz" | "cbranch_execnz" => ([EXEC, EXEC + high], name.ends_with("nz")),
            "cbranch_vccz" | "cbranch_vccnz" => {
                ([self.sgprs(VCC, high + 1)?, VCC + high], name.ends_with("nz"))
            }
            // No debugger is attached.
            _ => ([slot::ZERO; 2], true),
        };
        let target = self.next_pc.wrapping_add_signed(4 * i64::from(distance as i16));
        self.leave(Exit::Branch { condition, if_nonzero, target })
    }

    fn wait(&mut self, name: &str, fields: &Scalar) -> Lowered {
        let bits = fields.immediate;
        // These add a register to the count, which no compiler uses.
        if name.starts_with("waitcnt_") && name != "waitcnt_depctr" && fields.dst != NULL {
            return None;
        }
        if name.contains("vscnt") || name.contains("storecnt") || name == "wait_idle" {
            self.ops.push(Op::new(system::drain_stores));
        }
        let count = |shift: u16| Some((bits >> shift & 63) as u8);
        let rdna2_loads = Some((bits & 15 | bits >> 14 << 4) as u8);
        // In the order of `Counter`. Before RDNA 4, one count covers LDS and scalar loads.
        let [loads, lds, scalars] = match (name, self.generation) {
            ("waitcnt", Generation::Rdna2) => [rdna2_loads, count(8), count(8)],
            ("waitcnt", Generation::Rdna4) | ("wait_idle", _) => [Some(0); 3],
            ("waitcnt", _) => [count(10), count(4), count(4)],
            ("waitcnt_vmcnt" | "wait_loadcnt", _) => [count(0), None, None],
            ("waitcnt_lgkmcnt", _) => [None, count(0), count(0)],
            ("wait_dscnt" | "wait_storecnt_dscnt", _) => [None, count(0), None],
            ("wait_loadcnt_dscnt", _) => [count(8), count(0), None],
            ("wait_kmcnt", _) => [None, None, count(0)],
            _ => [None; 3],
        };
        let samples = match (name, self.generation) {
            ("wait_samplecnt", _) => count(0),
            ("waitcnt" | "wait_idle", Generation::Rdna4) => Some(0),
            _ => None,
        };
        self.effects.waits = [loads, lds, scalars, samples, scalars];
        Some(())
    }

    fn message(&mut self, bits: u16) -> Lowered {
        match bits & 0xff {
            1 => self.ops.push(Op::new(system::interrupt)),
            3 if self.generation != Generation::Rdna2 => {} // Gives up the VGPRs.
            _ => return None,
        }
        Some(())
    }

    fn request(&mut self, fields: &Scalar, dwords: u8) -> Lowered {
        let value = match fields.immediate as u8 {
            0x83 => self.read_clock(system::realtime),
            // The doorbell, which only a trap's report uses.
            0x80 => Value::ZERO,
            _ => return None,
        };
        self.deliver_scalars(fields.dst, dwords, value)?;
        self.effects.counters = 1 << Counter::Message as u8;
        Some(())
    }

    pub(super) fn read_clock(&mut self, clock: crate::exec::Handler) -> Value {
        let slots = self.temporary_slots();
        self.ops.push(Op { dst: slots.into(), ..Op::new(clock) });
        self.polls = true;
        Value::slots(slots, true)
    }

    /// Writes a value that hardware returns as it does a scalar load.
    pub(super) fn deliver_scalars(&mut self, first: u8, dwords: u8, value: Value) -> Lowered {
        let dst = self.scalar_load_target(first, dwords)?;
        self.scalar_to(dst, if dwords == 2 { "mov_b64" } else { "mov_b32" }, [value, Value::ZERO]);
        Some(())
    }

    pub(super) fn scalar_load_target(&mut self, first: u8, dwords: u8) -> Lowered<u8> {
        self.effects.counters = 1 << Counter::Scalar as u8;
        if first == NULL {
            return Some(slot::SINK);
        }
        self.effects.loads = Registers::scalar(first, dwords);
        let aligned = first.is_multiple_of(dwords.next_power_of_two().min(4));
        (aligned && first + dwords <= VCC + 2).then_some(first)
    }

    /// The bits of MODE that exist. RDNA 4 always treats NaNs as the others do by default.
    fn mode_bits(&self) -> u32 {
        let nans = Mode::CLAMP_NAN_TO_ZERO | Mode::IEEE;
        if self.generation == Generation::Rdna4 { !nans } else { u32::MAX }
    }

    fn set_mode(&mut self, mask: u32, bits: u32) -> Lowered {
        self.variant.mode = self.mode().with(mask & self.mode_bits(), bits);
        Some(())
    }

    fn get_register(&mut self, fields: &Scalar) -> Lowered {
        let field = HardwareField::new(fields.immediate);
        let rdna4 = self.generation == Generation::Rdna4;
        let value: Value = match field.register {
            HardwareField::MODE => (self.mode().0 & self.mode_bits()).into(),
            HardwareField::MEMORY_BASES if !rdna4 => {
                ((SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48) as u32).into()
            }
            HardwareField::FLAT_SCRATCH_LOW => Source::slot(slot::FLAT_SCRATCH).into(),
            HardwareField::FLAT_SCRATCH_HIGH => Source::slot(slot::FLAT_SCRATCH + 1).into(),
            // Every wave claims the first slot of the first SIMD.
            HardwareField::ID1 | HardwareField::ID2 => Value::ZERO,
            HardwareField::CYCLES => {
                let clock = self.read_clock(system::shader_clock).low.into();
                self.masked(clock, if rdna4 { u32::MAX } else { 0xf_ffff }.into()).into()
            }
            HardwareField::CYCLES_HIGH if rdna4 => {
                self.read_clock(system::shader_clock).high.into()
            }
            _ => return None,
        };
        let value = self.scalar_field(value, field.shift, field.mask).into();
        let dst = self.sgprs_out(fields.dst, 1)?;
        self.scalar_to(dst, "mov_b32", [value, Value::ZERO]);
        Some(())
    }

    fn set_register(&mut self, bits: u16, operand: Operand) -> Lowered {
        let field = HardwareField::new(bits);
        let value = self.uniform(operand, Type::B32)?;
        let mask = field.mask << field.shift;
        match (field.register, value.low.as_constant()) {
            (HardwareField::MODE, Some(constant)) => self.set_mode(mask, constant << field.shift),
            (HardwareField::MODE, None) => {
                let mask = mask & self.mode_bits();
                let shifted = self.scalar_result("mul_i32", [value, (1 << field.shift).into()]);
                let new = self.masked(shifted, mask.into());
                let (kept, dst) = ((self.mode().0 & !mask).into(), self.temporary_slots());
                self.emit_scalar(
                    &semantics::scalar(|a: u32, b: u32| a | b),
                    [new.into(), kept],
                    dst,
                );
                self.leave(Exit::SetMode(dst))
            }
            (HardwareField::FLAT_SCRATCH_LOW | HardwareField::FLAT_SCRATCH_HIGH, _)
                if self.generation == Generation::Rdna2 && mask == u32::MAX =>
            {
                let dst =
                    slot::FLAT_SCRATCH + (field.register - HardwareField::FLAT_SCRATCH_LOW) as u8;
                self.scalar_to(dst, "mov_b32", [value, Value::ZERO]);
                Some(())
            }
            // It hands some hazards from hardware to software, and the interpreter has none.
            (HardwareField::SCHEDULING_MODE, _) if self.generation == Generation::Rdna4 => Some(()),
            _ => None,
        }
    }
}
