//! What comes before and after a function's own blocks.

use ptx::{Diagnostic, FunctionId};

use super::Context;
use super::frame::Frame;
use super::routine::Routine;
use super::warp::{Scheduler, Watch};
use crate::divergence::Schedule;

pub fn define<'a>(context: &'a Context<'a>, id: FunctionId) -> Result<(), Box<Diagnostic>> {
    let function = context.functions[&id];
    function.new_block().enter();
    if id == context.unit.kernel {
        context.seat.iter().for_each(|seat| seat.take(context));
        context.lease.iter().for_each(|lease| lease.take(&context.symbols));
    }
    let mut frame = Frame::new(context, id);
    frame.guard_recursion();
    if frame.is_kernel() {
        return define_kernel(frame);
    }
    let mut parameters = function.parameters();
    if context.plan.schedule == Schedule::Watched {
        frame.watch = parameters.pop().map(Watch::resume);
    }
    frame.receive(&parameters);
    frame.define_blocks()
}

fn define_kernel(mut frame: Frame) -> Result<(), Box<Diagnostic>> {
    let Frame { context, ir, .. } = frame;
    let schedule = context.plan.schedule;
    let has_epilogue =
        context.counted_barriers.is_some() || context.lease.is_some() || context.seat.is_some();
    context.counted_barriers.iter().for_each(|barriers| barriers.reset());
    if schedule == Schedule::Independent {
        define_scheduled(frame)?;
    } else if schedule == Schedule::Watched || has_epilogue {
        let end = ir.new_block();
        frame.watch = (schedule == Schedule::Watched).then(|| Watch::start(ir));
        frame.common_end = Some(end);
        frame.define_blocks()?;
        end.enter();
        frame.watch.iter().for_each(|watch| watch.report(context));
    } else {
        return frame.define_blocks();
    }
    context.counted_barriers.iter().for_each(|barriers| barriers.leave());
    context.lease.iter().for_each(|lease| lease.leave(&context.symbols));
    context.seat.iter().for_each(|seat| seat.leave(context));
    ir.ret(None);
    Ok(())
}

fn define_scheduled(mut kernel: Frame) -> Result<(), Box<Diagnostic>> {
    let Frame { context, ir, .. } = kernel;
    let scheduler = context.scheduler.get_or_init(|| Scheduler::new(ir));
    let routines = context.routines.get_or_init(|| {
        let ids = context.plan.pausing.keys().filter(|&&id| id != kernel.id);
        ids.map(|&id| (id, Routine::new(context, scheduler, id))).collect()
    });
    let frames: Vec<_> = routines.keys().map(|&id| Frame::new(context, id)).collect();
    kernel.scheduler = Some(scheduler);
    scheduler.start();
    kernel.define_blocks()?;
    for (routine, mut frame) in routines.values().zip(frames) {
        frame.scheduler = Some(scheduler);
        routine.define(&frame, scheduler)?;
    }
    scheduler.finish(context);
    Ok(())
}
