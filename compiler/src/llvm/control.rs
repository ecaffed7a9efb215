//! Functions, blocks, branches and calls.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{
    LLVMAttributeFunctionIndex, LLVMCallConv, LLVMInlineAsmDialect, LLVMLinkage, LLVMVisibility,
};

use super::{Effect, IntoValue, Ir, Opcode, Type, UNNAMED, Value, c_string};

// Values of LLVM's `memory` attribute.
const NO_MEMORY: u64 = 0;
const READS_ANYWHERE: u64 = 0x555;
pub(super) const WRITES_ANYWHERE: u64 = READS_ANYWHERE << 1;
/// `inaccessiblemem: readwrite`
pub(super) const HIDDEN_MEMORY: u64 = 3 << 2;

#[derive(Clone, Copy)]
pub struct Function<'ir> {
    pub(super) raw: LLVMValueRef,
    pub(super) ir: &'ir Ir,
}

#[derive(Clone, Copy)]
pub struct Block<'ir> {
    pub(super) raw: LLVMBasicBlockRef,
    pub(super) ir: &'ir Ir,
}

impl Ir {
    fn add_function<'ir>(&'ir self, name: &str, ty: Type<'ir>) -> Function<'ir> {
        // SAFETY: live handles, and a terminated name.
        let raw = unsafe { LLVMAddFunction(self.module, c_string(name).as_ptr(), ty.raw) };
        Function { raw, ir: self }
    }

    pub fn internal_function<'ir>(&'ir self, name: &str, ty: Type<'ir>) -> Function<'ir> {
        let function = self.add_function(name, ty);
        // SAFETY: a live function.
        unsafe { LLVMSetLinkage(function.raw, LLVMLinkage::LLVMInternalLinkage) };
        function
    }

    /// A function without a body, parameters or a result, which may do anything and need not return.
    pub fn declaration(&self, name: &str) -> Function<'_> {
        self.function_named(name).unwrap_or_else(|| {
            let function = self.add_function(name, self.void().function(&[]));
            ["cold", "nounwind"].into_iter().for_each(|it| function.mark(it));
            function
        })
    }

    fn function_named(&self, name: &str) -> Option<Function<'_>> {
        // SAFETY: a live module, and a terminated name.
        let raw = unsafe { LLVMGetNamedFunction(self.module, c_string(name).as_ptr()) };
        (!raw.is_null()).then_some(Function { raw, ir: self })
    }

    /// A kernel whose one argument points to `size` bytes of the kernarg segment, if there are any.
    pub fn kernel(&self, name: &str, size: u64, align: u32) -> Function<'_> {
        let pointer = [self.pointer(super::AddressSpace::Constant)];
        let parameters = if size == 0 { &[][..] } else { &pointer };
        let kernel = self.add_function(name, self.void().function(parameters));
        // SAFETY: a live function, which has the parameter that gets the attributes.
        unsafe {
            LLVMSetFunctionCallConv(kernel.raw, LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32);
            LLVMSetVisibility(kernel.raw, LLVMVisibility::LLVMProtectedVisibility);
            if size != 0 {
                let bytes = self.int(8).array(size).raw;
                let by_reference = LLVMCreateTypeAttribute(self.context, kind("byref"), bytes);
                let aligned = LLVMCreateEnumAttribute(self.context, kind("align"), align.into());
                LLVMAddAttributeAtIndex(kernel.raw, 1, by_reference);
                LLVMAddAttributeAtIndex(kernel.raw, 1, aligned);
            }
        }
        kernel
    }

    pub fn current_block(&self) -> Block<'_> {
        // SAFETY: a live builder.
        let raw = unsafe { LLVMGetInsertBlock(self.builder) };
        assert!(!raw.is_null(), "the builder is in no function");
        Block { raw, ir: self }
    }

    /// An empty block at the end of the current function.
    pub fn new_block(&self) -> Block<'_> {
        self.current_block().function().new_block()
    }

    pub fn jump(&self, target: Block<'_>) {
        // SAFETY: live handles.
        unsafe { LLVMBuildBr(self.builder, target.raw) };
    }

    pub fn branch(&self, condition: Value<'_>, then: Block<'_>, otherwise: Block<'_>) {
        // SAFETY: live handles.
        unsafe { LLVMBuildCondBr(self.builder, condition.raw, then.raw, otherwise.raw) };
    }

    pub fn switch<'ir>(&self, on: Value<'ir>, cases: &[(u64, Block<'ir>)], default: Block<'ir>) {
        // SAFETY: live handles, and each case is a constant of the selector's type.
        unsafe {
            let switch = LLVMBuildSwitch(self.builder, on.raw, default.raw, cases.len() as u32);
            for &(case, block) in cases {
                LLVMAddCase(switch, case.into_value(on.ty()).raw, block.raw);
            }
        }
    }

    pub fn ret(&self, value: Option<Value<'_>>) {
        // SAFETY: live handles.
        unsafe {
            match value {
                Some(value) => LLVMBuildRet(self.builder, value.raw),
                None => LLVMBuildRetVoid(self.builder),
            }
        };
    }

    pub fn unreachable(&self) {
        // SAFETY: a live builder.
        unsafe { LLVMBuildUnreachable(self.builder) };
    }

    /// Runs what `body` builds only where `condition` holds.
    pub fn when<T>(&self, condition: Value<'_>, body: impl FnOnce() -> T) -> T {
        let (then, after) = (self.new_block(), self.new_block());
        self.branch(condition, then, after);
        then.enter();
        let result = body();
        self.jump(after);
        after.enter();
        result
    }

    /// Builds a loop that runs at least once. `body` takes the state and gives the next state and
    /// whether to go round again; the result is the last state.
    pub fn repeat<'ir, const N: usize>(
        &'ir self,
        initial: [Value<'ir>; N],
        body: impl FnOnce([Value<'ir>; N]) -> ([Value<'ir>; N], Value<'ir>),
    ) -> [Value<'ir>; N] {
        let (before, head) = (self.current_block(), self.new_block());
        self.jump(head);
        head.enter();
        let state = initial.map(|value| self.phi(&[(value, before)]));
        let (next, again) = body(state);
        let (latch, after) = (self.current_block(), self.new_block());
        for (phi, value) in state.into_iter().zip(next) {
            phi.add_incoming(value, latch);
        }
        self.branch(again, head, after);
        after.enter();
        next
    }

    /// The value that `then` builds where `condition` holds, and that of `otherwise` elsewhere.
    pub fn choose<'ir>(
        &'ir self,
        condition: Value<'ir>,
        then: impl FnOnce() -> Value<'ir>,
        otherwise: impl FnOnce() -> Value<'ir>,
    ) -> Value<'ir> {
        let (first, second, after) = (self.new_block(), self.new_block(), self.new_block());
        self.branch(condition, first, second);
        let leave = |value| {
            self.jump(after);
            (value, self.current_block())
        };
        first.enter();
        let first = leave(then());
        second.enter();
        let second = leave(otherwise());
        after.enter();
        self.phi(&[first, second])
    }

    fn phi<'ir>(&'ir self, incoming: &[(Value<'ir>, Block<'ir>)]) -> Value<'ir> {
        let phi = incoming[0].0.ty().empty_phi();
        for &(value, block) in incoming {
            phi.add_incoming(value, block);
        }
        phi
    }

    fn call(&self, ty: LLVMTypeRef, callee: LLVMValueRef, arguments: &[Value<'_>]) -> Value<'_> {
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let count = arguments.len() as u32;
        // SAFETY: live handles, with their count; `ty` is the callee's type.
        self.value(unsafe {
            LLVMBuildCall2(self.builder, ty, callee, arguments.as_mut_ptr(), count, UNNAMED)
        })
    }

    /// Calls the intrinsic `name`, in the variant for the types in `overloads`.
    pub fn intrinsic<'ir>(
        &'ir self,
        name: &str,
        overloads: &[Type<'ir>],
        arguments: &[Value<'ir>],
    ) -> Value<'ir> {
        let mut types: Vec<_> = overloads.iter().map(|ty| ty.raw).collect();
        // SAFETY: live handles, with their counts, and the id is checked to name an intrinsic.
        let raw = unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            assert!(id != 0, "LLVM has no {name}");
            assert_eq!(LLVMIntrinsicIsOverloaded(id) != 0, !types.is_empty(), "{name}'s overloads");
            LLVMGetIntrinsicDeclaration(self.module, id, types.as_mut_ptr(), types.len())
        };
        Function { raw, ir: self }.call(arguments)
    }

    /// Calls a function without a body, which stands for an operation of the whole warp until a pass
    /// of ours replaces it. Its name starts with `name`.
    pub fn placeholder<'ir>(
        &'ir self,
        name: &str,
        effect: Effect,
        result: Type<'ir>,
        arguments: &[Value<'ir>],
    ) -> Value<'ir> {
        let ty = result.function(&Vec::from_iter(arguments.iter().map(|argument| argument.ty())));
        let name = format!("{name} {ty:?}");
        if let Some(function) = self.function_named(&name) {
            return function.call(arguments);
        }
        let function = self.add_function(&name, ty);
        ["convergent", "nounwind", "willreturn"].into_iter().for_each(|it| function.mark(it));
        match effect {
            Effect::None => function.mark_with("memory", NO_MEMORY),
            Effect::Reads => function.mark_with("memory", READS_ANYWHERE),
            Effect::Writes => {}
        }
        function.call(arguments)
    }

    /// Inline assembly that computes a value from its operands alone, without touching memory.
    pub fn assembly<'ir>(
        &'ir self,
        text: &str,
        constraints: &str,
        result: Type<'ir>,
        operands: &[Value<'ir>],
    ) -> Value<'ir> {
        let call = self.call_assembly(text, constraints, result, operands, false);
        self.limit_effects(call, NO_MEMORY);
        call
    }

    pub(super) fn limit_effects(&self, call: Value<'_>, memory: u64) {
        for (name, value) in [("memory", memory), ("nounwind", 0), ("willreturn", 0)] {
            self.mark_call(call, name, value);
        }
    }

    pub(super) fn mark_call(&self, call: Value<'_>, name: &str, value: u64) {
        // SAFETY: a live call, and a value that the attribute can have.
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.context, kind(name), value);
            LLVMAddCallSiteAttribute(call.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Uses a wave-uniform value in a way that no pass removes, and that costs no instruction.
    pub fn keep_alive<'ir>(&'ir self, value: Value<'ir>) {
        self.call_assembly("", "s", self.void(), &[value], true);
    }

    /// Allocates `bytes` for nothing. LLVM then restores the stack pointer when the function returns,
    /// and HIP gives the kernel the whole stack that the program has asked for.
    pub fn make_frame_dynamic(&self, bytes: Value<'_>) {
        // SAFETY: live handles.
        let room =
            unsafe { LLVMBuildArrayAlloca(self.builder, self.int(8).raw, bytes.raw, UNNAMED) };
        self.expose(self.value(room));
    }

    /// Uses the address of a stack slot, which must then stay in memory.
    pub fn expose<'ir>(&'ir self, slot: Value<'ir>) {
        self.call_assembly("", "v", self.void(), &[slot], true);
    }

    pub(super) fn call_assembly<'ir>(
        &'ir self,
        text: &str,
        constraints: &str,
        result: Type<'ir>,
        operands: &[Value<'ir>],
        has_side_effects: bool,
    ) -> Value<'ir> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let ty = result.function(&types).raw;
        // SAFETY: live handles; both strings come with their lengths.
        let code = unsafe {
            LLVMGetInlineAsm(
                ty,
                text.as_ptr().cast(),
                text.len(),
                constraints.as_ptr().cast(),
                constraints.len(),
                has_side_effects.into(),
                0,
                LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
                0,
            )
        };
        self.call(ty, code, operands)
    }
}

pub(super) fn kind(attribute: &str) -> u32 {
    // SAFETY: the name comes with its length.
    let kind =
        unsafe { LLVMGetEnumAttributeKindForName(attribute.as_ptr().cast(), attribute.len()) };
    assert!(kind != 0, "LLVM has no attribute {attribute}");
    kind
}

impl<'ir> Type<'ir> {
    /// A phi of this type, for [`Value::add_incoming`] to complete.
    pub fn empty_phi(self) -> Value<'ir> {
        // SAFETY: live handles.
        self.ir.value(unsafe { LLVMBuildPhi(self.ir.builder, self.raw, UNNAMED) })
    }
}

impl<'ir> Value<'ir> {
    pub fn add_incoming(self, value: Self, mut block: Block<'ir>) {
        assert_eq!(self.opcode(), Some(Opcode::LLVMPHI));
        let mut value = value.into_value(self.ty()).raw;
        // SAFETY: a live phi, and one value of its type with one block.
        unsafe { LLVMAddIncoming(self.raw, &mut value, &mut block.raw, 1) };
    }
}

impl<'ir> Function<'ir> {
    pub fn new_block(self) -> Block<'ir> {
        // SAFETY: live handles.
        let raw = unsafe { LLVMAppendBasicBlockInContext(self.ir.context, self.raw, UNNAMED) };
        Block { raw, ir: self.ir }
    }

    pub fn is_kernel(self) -> bool {
        // SAFETY: a live function.
        let convention = unsafe { LLVMGetFunctionCallConv(self.raw) };
        convention == LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32
    }

    pub fn parameters(self) -> Vec<Value<'ir>> {
        // SAFETY: a live function, and indices below its count.
        unsafe {
            let indices = 0..LLVMCountParams(self.raw);
            indices.map(|index| self.ir.value(LLVMGetParam(self.raw, index))).collect()
        }
    }

    pub fn call(self, arguments: &[Value<'ir>]) -> Value<'ir> {
        // SAFETY: a live function.
        self.ir.call(unsafe { LLVMGlobalGetValueType(self.raw) }, self.raw, arguments)
    }

    /// Adds one of LLVM's own attributes, such as `convergent`.
    pub fn mark(self, name: &str) {
        self.mark_with(name, 0);
    }

    fn mark_with(self, name: &str, value: u64) {
        // SAFETY: live handles.
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.ir.context, kind(name), value);
            LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub fn unmark(self, name: &str) {
        // SAFETY: a live function.
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, kind(name)) };
    }

    /// Adds a `"key"="value"` attribute.
    pub fn set(self, key: &str, value: &str) {
        // SAFETY: live handles; both strings come with their lengths.
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                self.ir.context,
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute);
        }
    }
}

impl Block<'_> {
    /// Puts an empty block between this one and its only successor.
    pub fn insert_successor(self) -> Self {
        assert_eq!(self.successors().len(), 1, "a block's successors");
        let new = self.split_off_terminator();
        self.enter();
        self.ir.jump(new);
        new.enter();
        new
    }

    /// Moves the terminator to a new block, and leaves this one unfinished. It must not be its own
    /// successor.
    pub fn split_off_terminator(self) -> Self {
        let (terminator, new) = (self.terminator(), self.function().new_block());
        // SAFETY: live handles.
        unsafe {
            // The first also renames the block in its successors' phis, for which there is no other
            // call. The second, on a block with no successor yet, restores only the branches to it.
            LLVMReplaceAllUsesWith(self.as_value().raw, new.as_value().raw);
            LLVMReplaceAllUsesWith(new.as_value().raw, self.as_value().raw);
            LLVMMoveBasicBlockAfter(new.raw, self.raw);
        }
        new.enter();
        terminator.move_to_builder();
        new
    }

    /// Whether anything branches to it.
    pub fn is_used(self) -> bool {
        // SAFETY: a live block.
        unsafe { !LLVMGetFirstUse(LLVMBasicBlockAsValue(self.raw)).is_null() }
    }

    /// No pass merges a block whose address is taken with another.
    pub fn take_address(self) {
        // SAFETY: a live block, and its own function.
        unsafe { LLVMBlockAddress(LLVMGetBasicBlockParent(self.raw), self.raw) };
    }

    /// Moves the builder to just after this block's phis.
    pub fn build_at_start(self) {
        let first = self.instructions().find(|it| it.opcode() != Some(Opcode::LLVMPHI));
        first.expect("an unfinished block").build_before();
    }

    /// Moves the builder to the end of this block.
    pub fn enter(self) {
        // SAFETY: live handles.
        unsafe { LLVMPositionBuilderAtEnd(self.ir.builder, self.raw) };
    }
}
