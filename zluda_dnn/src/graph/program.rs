//! An operation graph, as its operations in an order in which they can run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::operand::{Bindings, Operand, Storage};
use super::operation::Operation;
use crate::compute::fill;
use crate::convolution::Engine;
use crate::prelude::*;

pub struct Program {
    operations: Vec<Operation>,
    /// Each identifier once.
    operands: Vec<Operand>,
}

/// What an execution has for a tensor.
enum Source {
    Memory(Address),
    Value(f64),
    Nothing,
}

impl Program {
    pub fn new(mut waiting: Vec<Operation>) -> Result<Self> {
        valid(!waiting.is_empty())?;
        let mut operands = BTreeMap::new();
        for operand in waiting.iter().flat_map(|it| it.inputs.iter().chain(&it.outputs)) {
            let known = operands.entry(operand.id).or_insert(*operand);
            valid(
                known.storage == operand.storage && known.tensor.is_stored_like(&operand.tensor),
            )?;
        }
        let makers = |among: &[Operation], operand: &Operand| {
            among.iter().flat_map(|it| &it.outputs).filter(|it| it.id == operand.id).count()
        };
        for operand in operands.values() {
            valid(match operand.storage {
                Storage::Device => makers(&waiting, operand) <= 1,
                Storage::Virtual => makers(&waiting, operand) == 1,
                Storage::ByValue => makers(&waiting, operand) == 0,
            })?;
        }
        let mut operations = Vec::new();
        while !waiting.is_empty() {
            // An operation may overwrite its own input.
            let is_ready = |operation: &Operation| {
                let own = std::slice::from_ref(operation);
                operation.inputs.iter().all(|it| makers(&waiting, it) == makers(own, it))
            };
            let next = waiting.iter().position(is_ready).ok_or(Error::InvalidValue)?;
            operations.push(waiting.remove(next));
        }
        Ok(Self { operations, operands: operands.into_values().collect() })
    }

    pub fn convolves(&self) -> bool {
        self.operations.iter().any(|operation| operation.convolves)
    }

    /// `data` gives the program's pointer for an identifier.
    ///
    /// # Safety
    /// That of a tensor that is passed by value must be null, or lead to the value.
    pub unsafe fn submit(
        self: &Arc<Self>,
        handle: &Handle,
        engine: Engine,
        data: impl Fn(i64) -> Option<Address>,
    ) -> Result {
        let source = |&Operand { id, tensor, storage }: &Operand| -> Result<Source> {
            let data = data(id).filter(|it| !it.is_null()).ok_or(Error::InvalidValue);
            Ok(match storage {
                Storage::Virtual => Source::Nothing,
                Storage::Device => Source::Memory(handle.locate(tensor, data?)?.address),
                // SAFETY: the caller's promise.
                Storage::ByValue => Source::Value(unsafe { value(tensor.element, data?) }),
            })
        };
        let (sources, this) =
            (self.operands.iter().map(source).collect::<Result<Vec<_>>>()?, self.clone());
        handle.submit(move |session| this.run(session, engine, &sources))
    }

    fn run(&self, session: &Session, engine: Engine, sources: &[Source]) -> Result {
        let place = |(operand, source): (&Operand, &Source)| match source {
            Source::Memory(address) => Ok((operand.id, *address)),
            _ => Ok((operand.id, operand.tensor.temporary(session)?.address)),
        };
        // SAFETY: each has been located or has just been made, and all its uses have one layout.
        let bindings = unsafe {
            Bindings::new(self.operands.iter().zip(sources).map(place).collect::<Result<_>>()?)
        };
        for (operand, source) in self.operands.iter().zip(sources) {
            if let Source::Value(value) = source {
                fill(session, bindings.strided(*operand), *value)?;
            }
        }
        self.operations
            .iter()
            .try_for_each(|it| session.scoped(|| (it.run)(session, &bindings, engine)))
    }
}

/// # Safety
/// `address` must lead to a value of this type on the host.
unsafe fn value(element: Element, address: Address) -> f64 {
    // SAFETY: the caller's promise.
    unsafe {
        match element {
            Element::I64 => address.pointer::<i64>().read_unaligned() as f64,
            _ => element.read(address.pointer())[0],
        }
    }
}
