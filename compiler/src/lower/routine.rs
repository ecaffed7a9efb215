//! Calls in a kernel that schedules its threads itself.
//!
//! A function in which threads can pause has to be part of the kernel's loop. It is there once:
//! a caller leaves its arguments and its return point in variables, and goes to the function.

use ptx::{Diagnostic, FunctionId};

use super::frame::Frame;
use super::warp::{Point, Scheduler};
use super::{Context, call};
use crate::llvm::{Type, Value};

pub struct Routine<'a> {
    start: Point,
    return_point: Value<'a>,
    arguments: Vec<(Value<'a>, Type<'a>)>,
    results: Vec<(Value<'a>, Type<'a>)>,
}

impl<'a> Routine<'a> {
    pub fn new(context: &Context<'a>, scheduler: &Scheduler<'a>, id: FunctionId) -> Self {
        let (ir, signature) = (context.ir, &context.unit.module[id].signature);
        let variables = |params: &[ptx::Param]| {
            let types = params.iter().map(|param| call::passed_as(ir, param));
            types.map(|ty| (ir.local(ty, 4), ty)).collect()
        };
        Self {
            start: scheduler.new_point(),
            return_point: ir.local(ir.int(32), 4),
            arguments: variables(&signature.params),
            results: variables(&signature.returns),
        }
    }

    pub fn define(
        &self,
        frame: &Frame<'a>,
        scheduler: &Scheduler<'a>,
    ) -> Result<(), Box<Diagnostic>> {
        scheduler.enter(self.start);
        frame.receive(&load_all(&self.arguments));
        frame.define_blocks()
    }

    pub fn call(&self, scheduler: &Scheduler<'a>, arguments: &[Value<'a>]) -> Vec<Value<'a>> {
        let (ir, after) = (self.return_point.ir(), scheduler.new_point());
        store_all(&self.arguments, arguments);
        self.return_point.store(ir.u32(after.0), 4);
        scheduler.go_to(ir.u32(self.start.0));
        scheduler.enter(after);
        load_all(&self.results)
    }

    pub fn leave(&self, scheduler: &Scheduler<'a>, results: &[Value<'a>]) {
        store_all(&self.results, results);
        scheduler.go_to(self.return_point.load(self.return_point.ir().int(32), 4).value());
    }
}

fn load_all<'a>(variables: &[(Value<'a>, Type<'a>)]) -> Vec<Value<'a>> {
    variables.iter().map(|&(variable, ty)| variable.load(ty, 4).value()).collect()
}

fn store_all<'a>(variables: &[(Value<'a>, Type<'a>)], values: &[Value<'a>]) {
    for ((variable, _), value) in variables.iter().zip(values) {
        variable.store(*value, 4);
    }
}
