//! Calls and returns.
//!
//! A device function takes and returns values, so that LLVM can keep them in registers. Its result
//! is a structure whose first field says that the thread has ended: the hardware can end only a
//! whole wave, so `exit` and `trap` return through every caller. LLVM drops the field where it is
//! never set.

use ptx::ir::{Argument, Call, Callee, Slot};
use ptx::{FunctionId, Item, Param, Signature};
use zluda_protocol::Fault;

use super::frame::{Frame, reinterpret};
use super::routine::Routine;
use super::{Result, Unsupported};
use crate::divergence::Schedule;
use crate::llvm::{self, AddressSpace, Ir, Value};

pub fn passed_as<'a>(ir: &'a Ir, param: &Param) -> llvm::Type<'a> {
    match param.size {
        0 => ir.pointer(AddressSpace::Private),
        1 | 2 | 4 | 8 => ir.int(param.size * 8),
        16 => ir.int(32).vector(4),
        size => ir.int(32).array(size.div_ceil(4).into()),
    }
}

pub fn function_type<'a>(ir: &'a Ir, signature: &Signature, schedule: Schedule) -> llvm::Type<'a> {
    let passed = |param| passed_as(ir, param);
    let fields: Vec<_> =
        [ir.int(1)].into_iter().chain(signature.returns.iter().map(passed)).collect();
    let watch = (schedule == Schedule::Watched).then(|| ir.pointer(AddressSpace::Private));
    ir.structure(&fields)
        .function(&Vec::from_iter(signature.params.iter().map(passed).chain(watch)))
}

impl<'a> Frame<'a> {
    /// Puts a device function's arguments where its body expects them.
    pub fn receive(&self, arguments: &[Value<'a>]) {
        for (slot, value) in self.body.params.iter().zip(arguments) {
            self.fill(*slot, *value);
        }
    }

    /// `ret`
    pub fn leave(&self) {
        self.return_with(false);
    }

    /// `exit`
    pub fn end_thread(&self) {
        self.return_with(true);
    }

    fn return_with(&self, thread_ended: bool) {
        let returns = &self.context.unit.module[self.id].signature.returns;
        let results = (self.body.returns.iter().zip(returns))
            .map(|(slot, param)| self.contents(*slot, passed_as(self.ir, param)));
        match (self.scheduler, self.routine(self.id), self.common_end) {
            (Some(scheduler), Some(routine), _) if !thread_ended => {
                routine.leave(scheduler, &Vec::from_iter(results));
            }
            (Some(scheduler), ..) => scheduler.end_thread(),
            (None, _, Some(end)) => self.ir.jump(end),
            _ if self.is_kernel() => self.ir.ret(None),
            _ => {
                let fields =
                    Vec::from_iter([self.ir.bool(thread_ended)].into_iter().chain(results));
                self.ir.ret(Some(self.ir.aggregate(&fields)));
            }
        }
    }

    fn routine(&self, id: FunctionId) -> Option<&Routine<'a>> {
        self.context.routines.get()?.get(&id)
    }

    pub fn call(&self, call: &Call) -> Result {
        let pointer = match call.callee {
            Callee::Direct(callee) => return self.call_directly(callee, call),
            Callee::Indirect { pointer, .. } => self.read(pointer)?.to_unsigned(64),
        };
        // Direct calls let LLVM size the stack and inline, and a token is the same in every kernel.
        let (module, after) = (self.context.unit.module, self.ir.new_block());
        let owner = |id: &FunctionId| module.owner(Item::Function(*id));
        let candidates = self.context.unit.candidates(&call.callee);
        for callees in candidates.chunk_by(|a, b| owner(a) == owner(b)) {
            let offset = pointer - self.context.symbols.function_base(owner(&callees[0]));
            let case = |id: &FunctionId| (module.pointer_offset(*id), self.ir.new_block());
            let (cases, elsewhere) =
                (Vec::from_iter(callees.iter().map(case)), self.ir.new_block());
            self.ir.switch(offset, &cases, elsewhere);
            for (&callee, (_, block)) in callees.iter().zip(cases) {
                block.enter();
                self.or_fault(callee, self.call_directly(callee, call))?;
                self.ir.jump(after);
            }
            elsewhere.enter();
        }
        self.fault(Fault::StrayCall);
        after.enter();
        Ok(())
    }

    fn call_directly(&self, callee: FunctionId, call: &Call) -> Result {
        if let Some(cause) = self.context.unit.untranslatable.get(&callee) {
            return Err(Unsupported(cause.clone()));
        }
        let ptx::Function { name, signature, .. } = &self.context.unit.module[callee];
        let argument = |(argument, param): (&Argument, &Param)| {
            let ty = passed_as(self.ir, param);
            Ok(match *argument {
                Argument::Value(operand) => reinterpret(self.read(operand)?, ty, false),
                Argument::Local(local) if param.size == 0 => self.local(local),
                Argument::Local(local) => self.contents(Slot::Local(local), ty),
            })
        };
        let arguments = call.arguments.iter().zip(&signature.params).map(argument);
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
        if let Some((scheduler, routine)) = self.scheduler.zip(self.routine(callee)) {
            let results = routine.call(scheduler, &arguments);
            call.results.iter().zip(results).for_each(|(slot, value)| self.fill(*slot, value));
            return Ok(());
        }
        let Some(function) = self.context.functions.get(&callee) else {
            let result = self.call_runtime(name, signature, &arguments)?;
            call.results.iter().zip(result).for_each(|(slot, value)| self.fill(*slot, value));
            return Ok(());
        };
        arguments.extend(self.watch.as_ref().map(|watch| watch.words));
        let returned = self.invoke(*function, &arguments);

        let (ended, going_on) = (self.ir.new_block(), self.ir.new_block());
        self.ir.branch(returned.field(0), ended, going_on);
        ended.enter();
        self.end_thread();
        going_on.enter();
        for (slot, field) in call.results.iter().zip(1..) {
            self.fill(*slot, returned.field(field));
        }
        Ok(())
    }

    fn contents(&self, slot: Slot, ty: llvm::Type<'a>) -> Value<'a> {
        match slot {
            Slot::Reg(reg) => reinterpret(self.register(reg), ty, false),
            Slot::Local(local) => self.local(local).load(ty, self.body[local].align).value(),
        }
    }

    fn fill(&self, slot: Slot, value: Value<'a>) {
        match slot {
            Slot::Reg(reg) => self.set_register(reg, value, false),
            Slot::Local(local) if self.body[local].size == 0 => {}
            Slot::Local(local) => {
                self.local(local).store(value, self.body[local].align);
            }
        }
    }
}
