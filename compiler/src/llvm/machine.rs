//! The AMDGPU target: verification, optimisation and code generation.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::Once;

use llvm_sys::LLVMOpcode::{LLVMFAdd, LLVMFMul, LLVMFSub};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

use super::options::Size;
use super::{Ir, c_string, conversions, guarded_loads, regions, take_message, workarounds};

const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";

pub struct Machine {
    usual: LLVMTargetMachineRef,
    /// Only generates code.
    for_large: LLVMTargetMachineRef,
}

#[derive(Clone, Copy)]
pub enum Output {
    Assembly,
    Object,
}

/// A module that has passed the verifier and the optimiser.
pub struct Optimised<'machine> {
    ir: Ir,
    machine: &'machine Machine,
}

impl Machine {
    /// A machine that writes wave32 code for `processor`. It is kept, because the tables that it
    /// builds on first use cost as much as a small kernel.
    pub fn get(processor: &str) -> Rc<Self> {
        thread_local!(static MACHINES: RefCell<HashMap<String, Rc<Machine>>> = RefCell::default());
        MACHINES.with_borrow_mut(|machines| {
            machines.entry(processor.into()).or_insert_with(|| Self::new(processor).into()).clone()
        })
    }

    fn new(processor: &str) -> Self {
        static START: Once = Once::new();
        // SAFETY: these only register the target, once.
        START.call_once(|| unsafe {
            LLVMInitializeAMDGPUTargetInfo();
            LLVMInitializeAMDGPUTarget();
            LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUAsmPrinter();
            LLVMInitializeAMDGPUAsmParser();
        });
        // SAFETY: terminated strings, and the target was registered above.
        let [usual, for_large] = [Size::Small, Size::Large].map(|size| unsafe {
            LLVMCreateTargetMachine(
                LLVMGetTargetFromName(c"amdgcn".as_ptr()),
                TRIPLE.as_ptr(),
                c_string(processor).as_ptr(),
                c_string(&format!("+wavefrontsize32,{}", workarounds::FEATURES)).as_ptr(),
                size.level(),
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            )
        });
        Self { usual, for_large }
    }

    pub(super) fn configure(&self, ir: &Ir) {
        // SAFETY: live handles; the module copies the layout.
        unsafe {
            LLVMSetTarget(ir.module, TRIPLE.as_ptr());
            let layout = LLVMCreateTargetDataLayout(self.usual);
            LLVMSetModuleDataLayout(ir.module, layout);
            LLVMDisposeTargetData(layout);
        }
    }

    /// Verifies the module, then runs `passes`, written as for `opt -passes`.
    pub fn run_passes(&self, ir: Ir, passes: &str) -> Result<Ir, String> {
        // SAFETY: live handles and terminated strings; each message is disposed of once. Passes
        // delete instructions, which is why `ir` is taken by value: no handle is left.
        unsafe {
            let mut message = null_mut();
            let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
            let broken = LLVMVerifyModule(ir.module, action, &mut message) != 0;
            let message = take_message(message);
            if broken {
                return Err(message);
            }
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(ir.module, c_string(passes).as_ptr(), self.usual, options);
            LLVMDisposePassBuilderOptions(options);
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                return Err(text);
            }
        }
        Ok(ir)
    }

    /// As [`Self::run_passes`], for the last ones.
    pub fn optimise(&self, ir: Ir, passes: &str) -> Result<Optimised<'_>, String> {
        let mut ir = self.run_passes(ir, passes)?;
        if guarded_loads::flatten(&ir) {
            ir = self.run_passes(ir, guarded_loads::CLEAN_UP)?;
        }
        drop_redundant_flushes(&ir);
        conversions::use_hardware_saturation(&ir);
        // SAFETY: our own machine, and no handle into `ir` is left.
        unsafe { workarounds::apply(&ir, self.usual) };
        regions::cut_long_blocks(&ir);
        Ok(Optimised { ir, machine: self })
    }
}

/// Removes each `canonicalize` of a sum or a product, which the hardware has flushed already. The
/// back end would too, but only after it has stopped the two from fusing.
fn drop_redundant_flushes(ir: &Ir) {
    // SAFETY: live handles. A use's successor is fetched before the use is erased, and the caller
    // holds no handle to an instruction.
    unsafe {
        let flush = LLVMGetNamedFunction(ir.module, c"llvm.canonicalize.f32".as_ptr());
        let mut next = if flush.is_null() { null_mut() } else { LLVMGetFirstUse(flush) };
        while !next.is_null() {
            let call = LLVMGetUser(next);
            next = LLVMGetNextUse(next);
            let operand = LLVMGetOperand(call, 0);
            if !LLVMIsABinaryOperator(operand).is_null()
                && matches!(LLVMGetInstructionOpcode(operand), LLVMFAdd | LLVMFSub | LLVMFMul)
            {
                LLVMReplaceAllUsesWith(call, operand);
                LLVMInstructionEraseFromParent(call);
            }
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for machine in [self.usual, self.for_large] {
            // SAFETY: the handle is ours, and nothing borrows it any more.
            unsafe { LLVMDisposeTargetMachine(machine) };
        }
    }
}

impl Optimised<'_> {
    pub fn to_text(&self) -> String {
        // SAFETY: a live module; the string is ours to dispose of.
        unsafe { take_message(LLVMPrintModuleToString(self.ir.module)) }
    }

    /// Generates code. An error means that the target cannot run the module as it stands.
    pub fn emit(self, output: Output) -> Result<Vec<u8>, String> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let size = Size::of_module(&self.ir);
        let machine = if size == Size::Large { self.machine.for_large } else { self.machine.usual };
        let _options = size.set_switches();
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: live handles; LLVM sets either the message or the buffer, and hands it over.
        let bytes = unsafe {
            let module = self.ir.module;
            if LLVMTargetMachineEmitToMemoryBuffer(machine, module, kind, &mut message, &mut buffer)
                != 0
            {
                return Err(take_message(message));
            }
            let start = LLVMGetBufferStart(buffer).cast();
            let bytes = std::slice::from_raw_parts(start, LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            bytes
        };
        let errors = self.ir.errors.take();
        if errors.is_empty() { Ok(bytes) } else { Err(errors.join("\n")) }
    }
}
