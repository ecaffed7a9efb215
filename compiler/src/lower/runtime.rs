//! The functions that a module only declares, and that NVIDIA's driver would supply.

use ptx::ir::{Axis, Special};
use ptx::{Param, Signature};
use zluda_protocol::{Channel, Fault};

use super::frame::Frame;
use super::{Helper, Result, Unsupported, heap, print, unsupported};
use crate::llvm::{AddressSpace, Value};

/// What CUDA prints when an assertion fails.
const ASSERTION_FORMAT: &str =
    "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n\0";

/// How the functions start that launch kernels from a kernel, and that go with those.
const DEVICE_RUNTIME: [&str; 4] = ["cuda", "__cuda", "cnp", "__cnp"];

const PRINT: Helper =
    Helper { name: "zluda.print", ty: print::function_type, define: print::define };
const MALLOC: Helper =
    Helper { name: "zluda.malloc", ty: heap::malloc_type, define: heap::define_malloc };
const FREE: Helper = Helper { name: "zluda.free", ty: heap::free_type, define: heap::define_free };

impl<'a> Frame<'a> {
    pub fn call_runtime(
        &self,
        name: &str,
        signature: &Signature,
        arguments: &[Value<'a>],
    ) -> Result<Option<Value<'a>>> {
        let sizes = |list: &[Param]| list.iter().map(|param| param.size).collect::<Vec<_>>();
        match (name, &sizes(&signature.params)[..], &sizes(&signature.returns)[..], arguments) {
            ("vprintf", [8, 8], [] | [4], &[format, values]) => {
                Ok(Some(self.print(Channel::Output, format, values)))
            }
            ("__assertfail", [8, 8, 4, 8, _], [], &[condition, file, line, function, _]) => {
                self.report_assertion(condition, file, line, function)?;
                self.fault_and_continue_unreachably(Fault::Assert);
                Ok(None)
            }
            ("malloc", [8], [8], _) => {
                Ok(Some(self.invoke(self.context.helper(&MALLOC), arguments)))
            }
            ("free", [8], [], _) => {
                let freed = self.invoke(self.context.helper(&FREE), arguments);
                self.ir.when(!freed, || self.fault_and_continue_unreachably(Fault::InvalidFree));
                Ok(None)
            }
            _ if DEVICE_RUNTIME.iter().any(|prefix| name.starts_with(prefix)) => {
                unsupported(format!("calling \"{name}\" of CUDA's device runtime"))
            }
            _ => Err(Unsupported(format!(
                "\"{name}\" is called, but this module does not define it"
            ))),
        }
    }

    fn print(&self, channel: Channel, format: Value<'a>, values: Value<'a>) -> Value<'a> {
        self.invoke(self.context.helper(&PRINT), &[format, values, self.ir.u32(channel as u32)])
    }

    fn report_assertion(
        &self,
        condition: Value<'a>,
        file: Value<'a>,
        line: Value<'a>,
        function: Value<'a>,
    ) -> Result {
        let mut values = vec![file, line, function];
        for index in [Special::Ctaid, Special::Tid] {
            for axis in [Axis::X, Axis::Y, Axis::Z] {
                values.push(self.special(index(axis))?);
            }
        }
        values.push(condition);
        let values = self.ir.aggregate(&values);
        let list = self.ir.local(values.ty(), 8);
        list.store(values, 8);
        let generic = |pointer: Value<'a>| pointer.to_space(AddressSpace::Flat).to_address(64);
        let format = self.ir.constant_bytes("zluda.assertion_format", ASSERTION_FORMAT.as_bytes());
        self.print(Channel::Error, generic(format), generic(list));
        Ok(())
    }
}
