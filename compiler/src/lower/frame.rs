//! One function's registers, variables and blocks.
//!
//! Each register is a stack slot, which LLVM turns into SSA values.

use std::cell::OnceCell;

use ptx::ir::{self, Body, Dest, LocalId, Operand, Reg, Slot, Symbol, Terminator};
use ptx::{Diagnostic, FunctionId, Space, Type};
use zluda_protocol::Fault;

use super::warp::{Scheduler, Watch};
use super::window::Window;
use super::{Context, Result, Unsupported};
use crate::llvm::{self, Block, Ir, Value};

pub struct Frame<'a> {
    pub context: &'a Context<'a>,
    pub ir: &'a Ir,
    pub id: FunctionId,
    pub body: &'a Body,
    /// Present if threads can pause in this function.
    pub scheduler: Option<&'a Scheduler<'a>>,
    pub watch: Option<Watch<'a>>,
    /// Where a kernel's threads go to end, if the warp has something to do after them.
    pub common_end: Option<Block<'a>>,
    /// Present if shared memory is not on the chip.
    pub window: Option<Window<'a>>,
    registers: Vec<Value<'a>>,
    /// For each register, the one number that it is ever given.
    constants: Vec<Option<u64>>,
    locals: Vec<Value<'a>>,
    carry: OnceCell<[Value<'a>; 2]>,
    /// The variable that `stack` keeps, if the function has `alloca`.
    pub stack_top: Option<Value<'a>>,
}

/// How a value of a PTX type is held. Formats that the hardware lacks stay plain bits.
pub fn llvm_type(ir: &Ir, ty: Type) -> llvm::Type<'_> {
    match ty {
        Type::F16 | Type::F32 | Type::F64 => ir.float(ty.bits()),
        _ if ty.element() != ty => llvm_type(ir, ty.element()).vector(2),
        _ => ir.int(ty.bits()),
    }
}

/// Takes a value's bits as another type, dropping high bits or extending as needed.
pub fn reinterpret<'a>(value: Value<'a>, ty: llvm::Type<'a>, signed: bool) -> Value<'a> {
    if value.ty() == ty {
        return value;
    }
    value.to_packed().resize(ty.total_width(), signed).bitcast(ty)
}

/// Inline assembly gets its numbers through registers, and lowering does better if it sees them.
fn constant_registers(body: &Body) -> Vec<Option<u64>> {
    let mut constants = vec![None; body.registers.len()];
    let mut is_written = vec![false; body.registers.len()];
    let mut write = |reg: Reg, number: Option<u64>| {
        let is_first = !std::mem::replace(&mut is_written[reg.index()], true);
        constants[reg.index()] = number.filter(|_| is_first);
    };
    for slot in &body.params {
        if let Slot::Reg(reg) = slot {
            write(*reg, None);
        }
    }
    for instruction in body.instructions() {
        match instruction.op {
            ir::Op::Move { dst, a: Operand { value: ir::Value::Immediate(number), .. } }
                if dst.ty.bits() == 32 && body[dst.reg].bits() == 32 =>
            {
                write(dst.reg, Some(number & u64::from(u32::MAX)));
            }
            ref op => op.for_each_result(|reg| write(reg, None)),
        }
    }
    constants
}

impl<'a> Frame<'a> {
    /// The builder must be in the first block of the LLVM function that will hold this one.
    pub fn new(context: &'a Context<'a>, id: FunctionId) -> Self {
        let (ir, body) = (context.ir, &context.unit.bodies[&id]);
        let allocates = body.instructions().any(|each| matches!(each.op, ir::Op::Alloca { .. }));
        Self {
            context,
            ir,
            id,
            body,
            scheduler: None,
            watch: None,
            common_end: None,
            window: context.lease.as_ref().map(|lease| lease.window(&context.symbols)),
            registers: body.registers.iter().map(|&ty| ir.local(llvm_type(ir, ty), 1)).collect(),
            constants: constant_registers(body),
            locals: Self::allocate_locals(context, id, body),
            carry: OnceCell::new(),
            stack_top: allocates.then(|| super::stack::new_top(ir, context.floats.target)),
        }
    }

    /// Goes on from where the builder stands.
    pub fn define_blocks(&self) -> Result<(), Box<Diagnostic>> {
        let Self { context, ir, body, .. } = *self;
        let blocks: Vec<_> = body.blocks.iter().map(|_| ir.new_block()).collect();
        ir.jump(blocks[0]);
        let at = |span| move |Unsupported(cause)| context.unit.refusal(span, &cause);
        for (index, block) in body.blocks.iter().enumerate() {
            blocks[index].enter();
            if let Some(scheduler) = self.scheduler
                && context.plan.pausing[&self.id].contains(&index)
            {
                scheduler.give_way();
            }
            for instruction in &block.instructions {
                self.or_fault(self.id, self.instruction(instruction))
                    .map_err(at(instruction.span))?;
            }
            self.terminator(&block.terminator, &blocks).map_err(at(block.terminator_span))?;
        }
        Ok(())
    }

    fn allocate_locals(context: &Context<'a>, id: FunctionId, body: &Body) -> Vec<Value<'a>> {
        let ir = context.ir;
        let params = &context.unit.module[id].signature.params;
        let position = |index| {
            let is_this = |slot: &Slot| matches!(slot, Slot::Local(id) if id.index() == index);
            body.params.iter().position(is_this)
        };
        let allocate = |(index, local): (usize, &ir::Local)| match local.space {
            Space::Shared if local.is_extern => context.symbols.dynamic_shared(),
            Space::Shared => ir.static_shared("ptx.shared", local.size.into(), local.align),
            // An array of unknown size stays where the caller has it.
            Space::Param if let (0, Some(position)) = (local.size, position(index)) => {
                context.functions[&id].parameters()[position]
            }
            Space::KernelParam => {
                let position = position(index).expect("a kernel's parameter");
                match context.functions[&id].parameters().first() {
                    Some(all) => all.offset(params[position].offset.into()),
                    // Only empty arrays, which nothing can read.
                    None => ir.pointer(llvm::AddressSpace::Constant).undefined(),
                }
            }
            // Calls pass whole words.
            _ => ir.local(ir.int(8).array(u64::from(local.size).next_multiple_of(4)), local.align),
        };
        body.locals.iter().enumerate().map(allocate).collect()
    }

    pub fn is_kernel(&self) -> bool {
        self.id == self.context.unit.kernel
    }

    fn terminator(&self, terminator: &Terminator, blocks: &[Block<'a>]) -> Result {
        match terminator {
            Terminator::Jump(target) => self.ir.jump(blocks[target.index()]),
            Terminator::Branch { condition, if_true, if_false, .. } => {
                let condition = self.register(*condition);
                self.ir.branch(condition, blocks[if_true.index()], blocks[if_false.index()]);
            }
            Terminator::Switch { index, targets } => {
                let cases: Vec<_> = (0..).zip(targets.iter().map(|t| blocks[t.index()])).collect();
                let beyond = self.ir.new_block();
                self.ir.switch(self.read(*index)?, &cases, beyond);
                beyond.enter();
                self.fault(Fault::Trap);
            }
            Terminator::Return => self.leave(),
            Terminator::Exit => self.end_thread(),
            Terminator::Trap => self.fault(Fault::Trap),
        }
        Ok(())
    }

    /// A register's value, in its declared type.
    pub fn register(&self, reg: Reg) -> Value<'a> {
        self.registers[reg.index()].load(llvm_type(self.ir, self.body[reg]), 1).value()
    }

    pub fn read(&self, operand: Operand) -> Result<Value<'a>> {
        let ty = llvm_type(self.ir, operand.ty);
        let bits = |bits| self.ir.int(64).constant(bits);
        let value = match operand.value {
            ir::Value::Reg(reg) => {
                self.constants[reg.index()].map_or_else(|| self.register(reg), bits)
            }
            ir::Value::Not(reg) => !self.register(reg),
            ir::Value::Immediate(immediate) => bits(immediate),
            ir::Value::Special(special) => self.special(special)?,
            ir::Value::Address(symbol, offset) => {
                self.symbol(symbol)?.offset(offset).to_address(64)
            }
            ir::Value::Function(function) => self.context.symbols.function_pointer(function),
        };
        Ok(reinterpret(value, ty, false))
    }

    pub fn read_all(&self, operands: &[Operand]) -> Result<Vec<Value<'a>>> {
        operands.iter().map(|operand| self.read(*operand)).collect()
    }

    pub fn write(&self, dst: Dest, value: Value<'a>) {
        assert_eq!(value.ty().total_width(), dst.ty.bits(), "a result's width");
        self.set_register(dst.reg, value, dst.ty.is_signed());
    }

    pub fn set_register(&self, reg: Reg, value: Value<'a>, signed: bool) {
        let value = reinterpret(value, llvm_type(self.ir, self.body[reg]), signed);
        self.registers[reg.index()].store(value, 1);
    }

    /// A pointer to a variable, in its own address space.
    pub fn symbol(&self, symbol: Symbol) -> Result<Value<'a>> {
        match symbol {
            Symbol::Module(variable) => self.context.symbols.variable(variable),
            Symbol::Local(local) => Ok(self.local(local)),
        }
    }

    pub fn local(&self, local: LocalId) -> Value<'a> {
        self.locals[local.index()]
    }

    /// Pointers to the thread's carry flag and to its inverse. With both, a chain of subtractions
    /// needs no inversions, whatever branches lie between its links.
    pub fn carry_and_borrow(&self) -> [Value<'a>; 2] {
        *self.carry.get_or_init(|| [(); 2].map(|()| self.ir.local(self.ir.int(1), 1)))
    }
}
