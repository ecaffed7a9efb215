//! Loads, stores, atomics, fences and address conversions.
//!
//! A generic address is AMD's flat address. An address in a named space is AMD's address in the
//! matching one: 32 bits for shared and local memory, and the flat address itself for the rest.

use ptx::ir::{self, Access, Address, AsyncFill, AtomicOp, Base, CacheOp, Dest, Operand};
use ptx::{Space, Type};

use super::frame::{Frame, llvm_type};
use super::{Result, unsupported};
use crate::llvm::AtomicOp::*;
use crate::llvm::{self, AddressSpace, Ordering, Scope, Value};

/// The widest access that LLVM accepts as one atomic.
const WIDEST_ATOMIC: u32 = 64;

fn address_space(space: Space) -> AddressSpace {
    match space {
        Space::Generic => AddressSpace::Flat,
        Space::Global => AddressSpace::Global,
        Space::Shared => AddressSpace::Shared,
        Space::Const | Space::KernelParam => AddressSpace::Constant,
        Space::Local | Space::Param => AddressSpace::Private,
    }
}

fn scope(scope: ir::Scope) -> Scope {
    match scope {
        // A launch without clusters has one block in each.
        ir::Scope::Cta | ir::Scope::Cluster => Scope::WorkGroup,
        ir::Scope::Gpu => Scope::Device,
        ir::Scope::System => Scope::System,
    }
}

/// `None` if the access is not atomic.
fn ordering(ordering: ir::Ordering) -> Option<Ordering> {
    match ordering {
        ir::Ordering::Weak | ir::Ordering::Volatile => None,
        ir::Ordering::Relaxed => Some(Ordering::Relaxed),
        ir::Ordering::Acquire => Some(Ordering::Acquire),
        ir::Ordering::Release => Some(Ordering::Release),
        ir::Ordering::AcquireRelease => Some(Ordering::AcquireRelease),
        ir::Ordering::SequentiallyConsistent => Some(Ordering::Sequential),
    }
}

/// How a load or a store of some width must be marked.
enum Strength {
    Plain,
    Volatile,
    Atomic(Ordering),
    /// Too wide for an atomic: a volatile access with a fence. It is still one instruction.
    Fenced(Ordering),
}

impl Strength {
    fn of(access: Access, bits: u32) -> Self {
        let is_private = !matches!(access.space, Space::Generic | Space::Global | Space::Shared);
        match ordering(access.ordering) {
            _ if is_private => Self::Plain,
            None if access.ordering == ir::Ordering::Volatile => Self::Volatile,
            None => Self::Plain,
            Some(ordering) if bits <= WIDEST_ATOMIC => Self::Atomic(ordering),
            Some(Ordering::Relaxed) => Self::Volatile,
            Some(ordering) => Self::Fenced(ordering),
        }
    }
}

impl<'a> Frame<'a> {
    pub fn pointer(&self, space: Space, address: Address) -> Result<Value<'a>> {
        let space = address_space(space);
        Ok(match address.base {
            Base::Reg(reg) => self.register(reg).to_pointer(space).offset(address.offset),
            Base::Symbol(symbol) => self.symbol(symbol)?.offset(address.offset),
            Base::Absolute => self.ir.int(64).constant(address.offset as u64).to_pointer(space),
        })
    }

    pub fn load(&self, access: Access, dst: &[Dest], address: Address) -> Result {
        let ty = match dst {
            [only] => llvm_type(self.ir, only.ty),
            _ => self.ir.int(dst[0].ty.bits()).vector(dst.len() as u32),
        };
        let (pointer, bits) = (self.pointer(access.space, address)?, ty.total_width());
        let load = |ty| pointer.load(ty, bits / 8);
        // These skip NVIDIA's incoherent cache, as a volatile load skips AMD's.
        let uncached = matches!(access.cache, Some(CacheOp::GlobalLevel | CacheOp::FetchAgain));
        let loaded = match Strength::of(access, bits) {
            Strength::Plain if access.read_only => load(ty).invariant(),
            Strength::Plain if !uncached => load(ty),
            Strength::Plain | Strength::Volatile => load(ty).volatile(),
            Strength::Atomic(order) => load(self.ir.int(bits)).atomic(order, scope(access.scope)),
            Strength::Fenced(order) => {
                let loaded = load(ty).volatile();
                self.ir.fence(order, scope(access.scope));
                loaded
            }
        };
        let value = loaded.value().bitcast(ty);
        self.write_all(dst, if dst.len() == 1 { vec![value] } else { value.elements() });
        Ok(())
    }

    pub fn store(&self, access: Access, address: Address, values: &[Operand]) -> Result {
        let (pointer, value) = (self.pointer(access.space, address)?, self.read_vector(values)?);
        let bits = value.ty().total_width();
        let store = |value| pointer.store(value, bits / 8);
        match Strength::of(access, bits) {
            Strength::Plain => store(value),
            Strength::Volatile => store(value).volatile(),
            Strength::Atomic(order) => store(value.to_packed()).atomic(order, scope(access.scope)),
            Strength::Fenced(order) => {
                self.ir.fence(order, scope(access.scope));
                store(value).volatile()
            }
        };
        Ok(())
    }

    /// Nothing promises LLVM that the memory is the device's own, so it picks instructions that
    /// also work across PCIe.
    pub fn atomic(
        &self,
        op: AtomicOp,
        access: Access,
        dst: Option<Dest>,
        address: Address,
        b: Operand,
    ) -> Result {
        if b.ty.bits() > WIDEST_ATOMIC {
            return unsupported(format!("an atomic operation on {}", b.ty));
        }
        let (pointer, mut operand) = (self.pointer(access.space, address)?, self.read(b)?);
        if b.ty.element() == Type::BF16 {
            operand = operand.bitcast(operand.ty().with_element(self.ir.bfloat()));
        }
        let order = ordering(access.ordering).unwrap_or(Ordering::Relaxed);
        let crosses_pcie = matches!(op, AtomicOp::Add | AtomicOp::Exchange) && !b.ty.is_float();
        // Below system scope, LLVM trusts RDNA 4 with any atomic on host memory. AMD's manual does
        // not promise that.
        let is_safe = crosses_pcie || access.space == Space::Shared;
        let among = if is_safe { scope(access.scope) } else { Scope::System };
        let modify = |op: llvm::AtomicOp| pointer.atomic(op, operand, order, among);
        let old = match op {
            AtomicOp::CompareAndSwap { new } => {
                pointer.compare_and_swap(operand, self.read(new)?, order, scope(access.scope))
            }
            AtomicOp::And => modify(LLVMAtomicRMWBinOpAnd),
            AtomicOp::Or => modify(LLVMAtomicRMWBinOpOr),
            AtomicOp::Xor => modify(LLVMAtomicRMWBinOpXor),
            AtomicOp::Exchange => modify(LLVMAtomicRMWBinOpXchg),
            AtomicOp::Inc => modify(LLVMAtomicRMWBinOpUIncWrap),
            AtomicOp::Dec => modify(LLVMAtomicRMWBinOpUDecWrap),
            AtomicOp::Add if b.ty.is_float() => modify(LLVMAtomicRMWBinOpFAdd),
            AtomicOp::Add => modify(LLVMAtomicRMWBinOpAdd),
            AtomicOp::Min | AtomicOp::Max if b.ty.is_float() => {
                return unsupported(format!("an atomic minimum or maximum of {}", b.ty));
            }
            AtomicOp::Min if b.ty.is_signed() => modify(LLVMAtomicRMWBinOpMin),
            AtomicOp::Min => modify(LLVMAtomicRMWBinOpUMin),
            AtomicOp::Max if b.ty.is_signed() => modify(LLVMAtomicRMWBinOpMax),
            AtomicOp::Max => modify(LLVMAtomicRMWBinOpUMax),
        };
        if let Some(dst) = dst {
            self.write(dst, old);
        }
        Ok(())
    }

    pub fn fence(&self, order: ir::Ordering, among: ir::Scope) {
        self.ir.fence(ordering(order).expect("a fence orders"), scope(among));
    }

    /// `cvta`
    pub fn widen_address(&self, space: Space, dst: Dest, a: Operand) -> Result {
        let pointer = self.read(a)?.to_pointer(address_space(space));
        self.write(dst, pointer.to_space(AddressSpace::Flat).to_address(dst.ty.bits()));
        Ok(())
    }

    /// `cvta.to`. The low bits of a flat address are the offset within its aperture.
    pub fn narrow_address(&self, space: Space, dst: Dest, a: Operand) -> Result {
        let address = self.read(a)?.to_unsigned(address_space(space).pointer_width());
        self.write(dst, address.to_unsigned(dst.ty.bits()));
        Ok(())
    }

    /// `isspacep`
    pub fn is_in_space(&self, space: Space, a: Operand) -> Result<Value<'a>> {
        let pointer = self.read(a)?.to_pointer(AddressSpace::Flat);
        let is_shared = || self.ir.intrinsic("llvm.amdgcn.is.shared", &[], &[pointer]);
        let is_local = || self.ir.intrinsic("llvm.amdgcn.is.private", &[], &[pointer]);
        match space {
            Space::Shared => Ok(is_shared()),
            Space::Local => Ok(is_local()),
            Space::Global => Ok(!(is_shared() | is_local())),
            // These are ordinary global memory here.
            _ => unsupported(format!("asking whether an address is {space}")),
        }
    }

    /// `cp.async`, done at once.
    pub fn copy_to_shared(&self, to: Address, from: Address, bytes: u8, fill: AsyncFill) -> Result {
        let (ir, bytes) = (self.ir, u32::from(bytes));
        let (to, from) = (self.pointer(Space::Shared, to)?, self.pointer(Space::Global, from)?);
        let ty = ir.int(32).vector(bytes / 4);
        let present = match fill {
            AsyncFill::None => ir.u32(bytes),
            AsyncFill::SourceSize(size) => self.read(size)?,
            AsyncFill::IgnoreSource(ignore) => self.read(ignore)?.select(ir.u32(0), bytes),
        };
        let whole = present.at_least(bytes);
        to.store(ir.choose(whole, || from.load(ty, bytes).value(), || ty.constant(0)), bytes);
        // The bytes past a partial source may not be mapped.
        ir.when(!whole & present.differs(0), || {
            ir.repeat([ir.u32(0)], |[done]| {
                to.advance(done).store(from.advance(done).load(ir.int(8), 1).value(), 1);
                ([done + 1], (done + 1).below(present))
            })
        });
        Ok(())
    }
}
