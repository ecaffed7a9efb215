//! A thread's variable of one type.

use super::{Type, Value};

const ALIGN: u32 = 4;

/// It is a stack slot, which LLVM turns into SSA values, or a place in memory.
#[derive(Clone, Copy)]
pub struct Cell<'ir> {
    pointer: Value<'ir>,
    pub ty: Type<'ir>,
}

impl<'ir> Cell<'ir> {
    pub fn unset(ty: Type<'ir>) -> Self {
        Self { pointer: ty.ir.local(ty, ALIGN), ty }
    }

    pub fn new(initial: Value<'ir>) -> Self {
        let cell = Self::unset(initial.ty());
        cell.set(initial);
        cell
    }

    /// A cell of the same type, at an address that is a multiple of 4.
    pub fn at(self, pointer: Value<'ir>) -> Self {
        Self { pointer, ..self }
    }

    pub fn get(self) -> Value<'ir> {
        self.pointer.load(self.ty, ALIGN).value()
    }

    pub fn set(self, value: Value<'ir>) {
        self.pointer.store(value, ALIGN);
    }

    /// Stops LLVM from making SSA values of it.
    pub fn keep_in_memory(self) {
        self.ty.ir.expose(self.pointer);
    }

    /// Says that nothing will read the value that it has now.
    pub fn forget(self) {
        self.set(self.ty.undefined());
    }
}
