//! Special registers.

use ptx::ir::{Axis, Special};

use super::frame::Frame;
use super::warp::{self, WARP_SIZE};
use super::{Result, unsupported};
use crate::llvm::Value;

// Offsets of hidden kernel arguments, in code object version 5.
const BLOCK_COUNTS: i64 = 0;
const GROUP_SIZES: i64 = 12;
const DYNAMIC_SHARED_SIZE: i64 = 120;

/// The real-time counter of every RDNA chip runs at 100 MHz.
const NANOSECONDS_PER_TICK: u32 = 10;

impl<'a> Frame<'a> {
    pub fn special(&self, special: Special) -> Result<Value<'a>> {
        let ir = self.ir;
        let own_lane = || ir.u32(1) << warp::lane(ir);
        let ticks = || ir.intrinsic("llvm.readsteadycounter", &[], &[]);
        Ok(match special {
            Special::Tid(axis) => self.index("workitem", axis),
            Special::Ctaid(axis) => self.index("workgroup", axis),
            Special::Ntid(axis) => self.block_size(axis),
            Special::Nctaid(axis) => self.hidden_argument(BLOCK_COUNTS + 4 * axis as i64, 32),
            Special::LaneId => warp::lane(ir),
            Special::WarpId => self.thread_in_block() / WARP_SIZE,
            Special::LaneMaskEq => own_lane(),
            Special::LaneMaskLt => own_lane() - 1,
            Special::LaneMaskLe => (own_lane() << 1) - 1,
            Special::LaneMaskGe => -own_lane(),
            Special::LaneMaskGt => -(own_lane() << 1),
            // RDNA 3's cycle counter wraps after 20 bits, which would hang a timed loop. So the
            // clock is the real-time counter, scaled to a nominal 1 GHz.
            Special::Clock | Special::Clock64 | Special::GlobalTimer | Special::GlobalTimerLo => {
                ticks() * NANOSECONDS_PER_TICK
            }
            Special::ClockHi | Special::GlobalTimerHi => (ticks() * NANOSECONDS_PER_TICK) >> 32,
            Special::DynamicSmemSize => {
                // LLVM declares the hidden argument only for a kernel that uses the memory.
                ir.keep_alive(self.context.symbols.dynamic_shared());
                self.hidden_argument(DYNAMIC_SHARED_SIZE, 32)
            }
            Special::NWarpId => return unsupported("%nwarpid"),
            Special::SmId => return unsupported("%smid"),
            Special::NSmId => return unsupported("%nsmid"),
            Special::GridId => return unsupported("%gridid"),
            Special::TotalSmemSize => return unsupported("%total_smem_size"),
            Special::EnvReg(number) => return unsupported(format!("%envreg{number}")),
        })
    }

    fn index(&self, of: &str, axis: Axis) -> Value<'a> {
        let axis = ["x", "y", "z"][axis as usize];
        self.ir.intrinsic(&format!("llvm.amdgcn.{of}.id.{axis}"), &[], &[])
    }

    fn block_size(&self, axis: Axis) -> Value<'a> {
        self.hidden_argument(GROUP_SIZES + 2 * axis as i64, 16).to_unsigned(32)
    }

    /// Both vendors fill a warp with consecutive threads in this order.
    fn thread_in_block(&self) -> Value<'a> {
        let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| self.index("workitem", axis));
        (z * self.block_size(Axis::Y) + y) * self.block_size(Axis::X) + x
    }

    fn hidden_argument(&self, offset: i64, bits: u32) -> Value<'a> {
        let arguments = self.ir.intrinsic("llvm.amdgcn.implicitarg.ptr", &[], &[]);
        arguments.offset(offset).load(self.ir.int(bits), bits / 8).invariant().value()
    }
}
