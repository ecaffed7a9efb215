//! Types and their constants.

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{AddressSpace, Ir, Value, take_message};

#[derive(Clone, Copy)]
pub struct Type<'ir> {
    pub(super) raw: LLVMTypeRef,
    pub(super) ir: &'ir Ir,
}

impl Ir {
    pub(super) fn ty(&self, raw: LLVMTypeRef) -> Type<'_> {
        Type { raw, ir: self }
    }

    pub fn void(&self) -> Type<'_> {
        // SAFETY: a live context.
        self.ty(unsafe { LLVMVoidTypeInContext(self.context) })
    }

    pub fn int(&self, bits: u32) -> Type<'_> {
        // SAFETY: a live context.
        self.ty(unsafe { LLVMIntTypeInContext(self.context, bits) })
    }

    /// The IEEE type of 16, 32 or 64 bits.
    pub fn float(&self, bits: u32) -> Type<'_> {
        let make = match bits {
            16 => LLVMHalfTypeInContext,
            32 => LLVMFloatTypeInContext,
            64 => LLVMDoubleTypeInContext,
            _ => panic!("no float has {bits} bits"),
        };
        // SAFETY: a live context.
        self.ty(unsafe { make(self.context) })
    }

    /// Only for atomics: LLVM's `bfloat` arithmetic does not follow PTX on NaNs.
    pub fn bfloat(&self) -> Type<'_> {
        // SAFETY: a live context.
        self.ty(unsafe { LLVMBFloatTypeInContext(self.context) })
    }

    pub fn pointer(&self, space: AddressSpace) -> Type<'_> {
        // SAFETY: a live context.
        self.ty(unsafe { LLVMPointerTypeInContext(self.context, space as u32) })
    }

    pub fn structure<'ir>(&'ir self, fields: &[Type<'ir>]) -> Type<'ir> {
        let mut fields: Vec<_> = fields.iter().map(|field| field.raw).collect();
        let count = fields.len() as u32;
        // SAFETY: live handles, with their count.
        self.ty(unsafe { LLVMStructTypeInContext(self.context, fields.as_mut_ptr(), count, 0) })
    }

    pub fn bool(&self, value: bool) -> Value<'_> {
        self.int(1).constant(value.into())
    }

    pub fn u32(&self, value: u32) -> Value<'_> {
        self.int(32).constant(value.into())
    }
}

impl<'ir> Type<'ir> {
    pub fn vector(self, lanes: u32) -> Self {
        // SAFETY: a live handle.
        self.ir.ty(unsafe { LLVMVectorType(self.raw, lanes) })
    }

    pub fn array(self, length: u64) -> Self {
        // SAFETY: a live handle.
        self.ir.ty(unsafe { LLVMArrayType2(self.raw, length) })
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Type<'ir>]) -> Self {
        let mut parameters: Vec<_> = parameters.iter().map(|parameter| parameter.raw).collect();
        let count = parameters.len() as u32;
        // SAFETY: live handles, with their count.
        self.ir.ty(unsafe { LLVMFunctionType(self.raw, parameters.as_mut_ptr(), count, 0) })
    }

    fn kind(self) -> llvm_sys::LLVMTypeKind {
        // SAFETY: a live handle.
        unsafe { LLVMGetTypeKind(self.raw) }
    }

    /// The length of a vector; `None` for any other type.
    pub fn lanes(self) -> Option<u32> {
        // SAFETY: a live handle, which is a vector.
        (self.kind() == LLVMVectorTypeKind).then(|| unsafe { LLVMGetVectorSize(self.raw) })
    }

    /// A vector's element, or the type itself.
    pub fn element(self) -> Self {
        // SAFETY: a live handle, which is a vector.
        self.lanes().map_or(self, |_| self.ir.ty(unsafe { LLVMGetElementType(self.raw) }))
    }

    /// `element`, in as many lanes as this type has.
    pub fn with_element(self, element: Self) -> Self {
        self.lanes().map_or(element, |lanes| element.vector(lanes))
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind
    }

    pub fn is_float(self) -> bool {
        matches!(
            self.element().kind(),
            LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind
        )
    }

    /// The width of a number, or of each number in a vector.
    pub fn width(self) -> u32 {
        let element = self.element();
        match element.kind() {
            LLVMHalfTypeKind | LLVMBFloatTypeKind => 16,
            LLVMFloatTypeKind => 32,
            LLVMDoubleTypeKind => 64,
            // SAFETY: a live handle, which is an integer.
            LLVMIntegerTypeKind => unsafe { LLVMGetIntTypeWidth(element.raw) },
            _ => panic!("{self:?} is not a number"),
        }
    }

    /// How many it takes in memory.
    pub fn bytes(self) -> usize {
        use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMStoreSizeOfType};
        // SAFETY: live handles.
        unsafe { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.ir.module), self.raw) as usize }
    }

    /// The width of all lanes together.
    pub fn total_width(self) -> u32 {
        self.width() * self.lanes().unwrap_or(1)
    }

    /// The number with these bits, truncated to fit, in every lane.
    pub fn constant(self, bits: u64) -> Value<'ir> {
        let width = self.width();
        let bits = if width < 64 { bits & ((1 << width) - 1) } else { bits };
        // SAFETY: live handles; the cast is between types of one width.
        self.splat(unsafe {
            LLVMConstBitCast(LLVMConstInt(self.ir.int(width).raw, bits, 0), self.element().raw)
        })
    }

    /// The nearest float to `value`, in every lane.
    pub fn real(self, value: f64) -> Value<'ir> {
        assert!(self.is_float(), "{self:?} is not a float");
        // SAFETY: a live handle, which is a float.
        self.splat(unsafe { LLVMConstReal(self.element().raw, value) })
    }

    fn splat(self, constant: LLVMValueRef) -> Value<'ir> {
        self.ir.value(self.lanes().map_or(constant, |lanes| {
            let mut elements = vec![constant; lanes as usize];
            // SAFETY: live constants, with their count.
            unsafe { LLVMConstVector(elements.as_mut_ptr(), lanes) }
        }))
    }

    /// Of any type.
    pub fn zero(self) -> Value<'ir> {
        // SAFETY: a live handle.
        self.ir.value(unsafe { LLVMConstNull(self.raw) })
    }

    pub fn all_ones(self) -> Value<'ir> {
        // SAFETY: a live handle.
        self.ir.value(unsafe { LLVMConstAllOnes(self.raw) })
    }

    pub fn undefined(self) -> Value<'ir> {
        // SAFETY: a live handle.
        self.ir.value(unsafe { LLVMGetUndef(self.raw) })
    }
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl std::fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // SAFETY: a live handle; the string is ours to dispose of.
        f.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.raw)) })
    }
}
