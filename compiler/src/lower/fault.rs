//! Telling the driver why a thread has stopped. A real trap would make HIP abort the program.

use ptx::FunctionId;
use zluda_protocol::{Binding, Fault, FaultRecord};

use super::frame::Frame;
use super::{Context, Result, Unsupported};
use crate::llvm::{Ordering, Scope};

impl Context<'_> {
    /// `text` may be empty.
    pub fn record_fault(&self, fault: Fault, text: &str) {
        let (ir, record) = (self.ir, self.symbols.bound(&Binding::FaultRecord));
        let bytes = &text.as_bytes()[..text.len().min(FaultRecord::TEXT_BYTES)];
        if !bytes.is_empty() {
            let from = ir.constant_bytes(&format!("zluda.text.{text}"), bytes);
            let to = record.offset(FaultRecord::TEXT_OFFSET as i64);
            ir.repeat([ir.u32(0)], |[done]| {
                to.advance(done).store(from.advance(done).load(ir.int(8), 1).value(), 1);
                ([done + 1], (done + 1).below(bytes.len() as u32))
            });
        }
        record.store(ir.u32(fault as u32), 4).atomic(Ordering::Release, Scope::System);
    }
}

impl Frame<'_> {
    /// Tells the driver, and ends the thread.
    pub fn fault(&self, fault: Fault) {
        self.context.record_fault(fault, "");
        self.end_thread();
    }

    /// Faults in the middle of a block. What follows in it never runs.
    pub fn fault_and_continue_unreachably(&self, fault: Fault) {
        self.fault(fault);
        self.ir.new_block().enter();
    }

    /// Guests bring in functions that the kernel may never call. So what cannot be translated in one
    /// stops only the threads that get there.
    pub fn or_fault(&self, function: FunctionId, lowered: Result) -> Result {
        let module = self.context.unit.module;
        match lowered {
            Err(Unsupported(cause)) if module.has_guests() => {
                let text = format!("in \"{}\": {cause}", module[function].name);
                self.context.record_fault(Fault::UntranslatedCallee, &text);
                self.end_thread();
                self.ir.new_block().enter();
                Ok(())
            }
            lowered => lowered,
        }
    }
}
