//! The AMDGPU target: verification, optimisation and code generation.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::Once;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::LLVMErrorRef;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use zluda_protocol::Target;

use super::options::Size;
use super::{Function, Ir, c_string, take_message};

const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";

pub struct Machine {
    target: Target,
    switches: Vec<&'static CStr>,
    usual: LLVMTargetMachineRef,
    /// Only generates code.
    for_large: LLVMTargetMachineRef,
}

#[derive(Clone, Copy)]
pub enum Output {
    Assembly,
    Object,
}

impl Machine {
    /// A machine that writes wave32 code. It is kept, because the tables that it builds on first use
    /// cost as much as a small kernel. So `features` and `switches` must not change in a process.
    pub fn get(target: Target, features: &[&str], switches: &[&'static CStr]) -> Rc<Self> {
        thread_local!(static MACHINES: RefCell<HashMap<Target, Rc<Machine>>> = RefCell::default());
        let new = || Self::new(target, features, switches).into();
        MACHINES.with_borrow_mut(|machines| machines.entry(target).or_insert_with(new).clone())
    }

    fn new(target: Target, features: &[&str], switches: &[&'static CStr]) -> Self {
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
                c_string(&target.to_string()).as_ptr(),
                c_string(&[&["+wavefrontsize32"], features].concat().join(",")).as_ptr(),
                size.level(),
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            )
        });
        Self { target, switches: switches.to_vec(), usual, for_large }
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
}

impl Drop for Machine {
    fn drop(&mut self) {
        for machine in [self.usual, self.for_large] {
            // SAFETY: the handle is ours, and nothing borrows it any more.
            unsafe { LLVMDisposeTargetMachine(machine) };
        }
    }
}

impl Ir {
    pub fn target(&self) -> Target {
        self.machine.target
    }

    pub fn verify(&self) -> Result<(), String> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        // SAFETY: a live module; the message is ours to dispose of.
        let (is_broken, message) = unsafe {
            (LLVMVerifyModule(self.module, action, &mut message) != 0, take_message(message))
        };
        if is_broken { Err(message) } else { Ok(()) }
    }

    /// Runs `passes`, written as for `opt -passes`.
    pub fn run_passes(&mut self, passes: &str) {
        // SAFETY: live handles. Passes delete instructions, but `&mut` leaves no handle to one.
        with_passes(passes, |passes, options| unsafe {
            LLVMRunPasses(self.module, passes.as_ptr(), self.machine.usual, options)
        });
    }

    /// As [`Self::run_passes`], on some of the functions.
    pub fn run_passes_where(&mut self, passes: &str, wanted: impl Fn(Function) -> bool) {
        for function in self.functions().into_iter().filter(|function| wanted(*function)) {
            // SAFETY: as above, and a pass on a function deletes no function.
            with_passes(passes, |passes, options| unsafe {
                LLVMRunPassesOnFunction(function.raw, passes.as_ptr(), self.machine.usual, options)
            });
        }
    }

    /// Generates code. An error means that the target cannot run the module as it stands.
    pub fn emit(self, output: Output) -> Result<Vec<u8>, String> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let size = Size::of_module(&self);
        let machine = if size == Size::Large { self.machine.for_large } else { self.machine.usual };
        let _options = size.set_switches(&self.machine.switches);
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: live handles; LLVM sets either the message or the buffer, and hands it over.
        let bytes = unsafe {
            let module = self.module;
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
        let errors = self.errors.take();
        if errors.is_empty() { Ok(bytes) } else { Err(errors.join("\n")) }
    }
}

fn with_passes(passes: &str, run: impl FnOnce(&CStr, LLVMPassBuilderOptionsRef) -> LLVMErrorRef) {
    // SAFETY: the options are new, and disposed of once.
    let error = unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = run(&c_string(passes), options);
        LLVMDisposePassBuilderOptions(options);
        error
    };
    assert!(error.is_null(), "LLVM lacks one of the passes {passes}");
}
