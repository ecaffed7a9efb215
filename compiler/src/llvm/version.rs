//! What differs between the interfaces of the LLVM releases that the compiler builds with.

#[cfg(all(feature = "llvm-22", feature = "llvm-23"))]
compile_error!("the feature llvm-23 needs --no-default-features");

pub use release::*;

#[cfg(feature = "llvm-22")]
mod release {
    use crate::llvm::{Function, Opcode};

    /// The opcode of a branch with two successors. Its first operand is the condition.
    pub const CONDITIONAL_BRANCH: Opcode = Opcode::LLVMBr;

    impl Function<'_> {
        /// Has it run in the mode that flushes subnormal `f32` operands and results.
        pub fn flush_subnormals(self) {
            self.set("denormal-fp-math-f32", "preserve-sign,preserve-sign");
        }
    }
}

#[cfg(feature = "llvm-23")]
mod release {
    use llvm_sys::LLVMAttributeFunctionIndex;
    use llvm_sys::LLVMDenormalModeKind::{
        LLVMDenormalModeKindIEEE as Keep, LLVMDenormalModeKindPreserveSign as Flush,
    };
    use llvm_sys::core::{LLVMAddAttributeAtIndex, LLVMCreateDenormalFPEnvAttribute};

    use crate::llvm::{Function, Opcode};

    pub const CONDITIONAL_BRANCH: Opcode = Opcode::LLVMCondBr;

    impl Function<'_> {
        /// This release accepts the older attribute too, and ignores it.
        pub fn flush_subnormals(self) {
            // SAFETY: live handles.
            unsafe {
                let modes =
                    LLVMCreateDenormalFPEnvAttribute(self.ir.context, Keep, Keep, Flush, Flush);
                LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, modes);
            }
        }
    }
}
