//! The tensors of an operation graph.

use std::collections::BTreeMap;

use super::descriptor::Descriptor;
use super::schema::Attribute;
use crate::compute::Strided;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Device,
    /// It only joins two operations, so we find it memory.
    Virtual,
    /// One value on the host.
    ByValue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub id: i64,
    pub tensor: Tensor,
    pub storage: Storage,
}

impl Operand {
    /// For a tensor's descriptor, which may be of a type that no operation takes.
    pub fn check(descriptor: &Descriptor) -> Result {
        let alignment = descriptor.word(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)?;
        valid(alignment > 0 && descriptor.word(CUDNN_ATTR_TENSOR_DATA_TYPE).is_ok())?;
        Self::of_type(descriptor, Element::I8).map(drop)
    }

    fn of_type(descriptor: &Descriptor, element: Element) -> Result<Self> {
        let [lengths, strides] = [CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES]
            .map(|it| descriptor.words(it));
        valid(!lengths.is_empty())?;
        let tensor = Tensor::new(element, lengths, strides)?;
        let flags = [CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_ATTR_TENSOR_IS_BY_VALUE];
        let (storage, tensor) = match flags.map(|it| descriptor.word(it) != Ok(0)) {
            [false, false] => (Storage::Device, tensor),
            [true, false] => (Storage::Virtual, tensor.packed_like(element)?),
            [false, true] if tensor.count() == 1 => (Storage::ByValue, tensor),
            _ => return Err(Error::InvalidValue),
        };
        Ok(Self { id: descriptor.word(CUDNN_ATTR_TENSOR_UNIQUE_ID)?, tensor, storage })
    }

    fn new(descriptor: &Descriptor) -> Result<Self> {
        descriptor.check_is(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?;
        let layout = [CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_ATTR_TENSOR_REORDERING_MODE];
        if layout.map(|it| descriptor.word(it)) != [Ok(1), Ok(0)] {
            return refuse("a vectorised or reordered tensor");
        }
        let is_virtual = descriptor.word(CUDNN_ATTR_TENSOR_IS_VIRTUAL)? != 0;
        match cudnnDataType_t(descriptor.choice(CUDNN_ATTR_TENSOR_DATA_TYPE)?) {
            CUDNN_DATA_BOOLEAN if is_virtual => Self::of_type(descriptor, Element::I8),
            data_type => Self::of_type(descriptor, element(data_type)?),
        }
    }
}

impl Descriptor {
    pub fn optional_operand(&self, attribute: Attribute) -> Result<Option<Operand>> {
        self.parts(attribute).first().map(|part| Operand::new(part)).transpose()
    }

    pub fn operand(&self, attribute: Attribute) -> Result<Operand> {
        Operand::new(self.part(attribute)?)
    }
}

/// Where each tensor is on the GPU, by its identifier, while a plan runs.
pub struct Bindings(BTreeMap<i64, Address>);

impl Bindings {
    /// # Safety
    /// Each address must have room for every operand with its identifier, while these are used.
    pub unsafe fn new(addresses: BTreeMap<i64, Address>) -> Self {
        Self(addresses)
    }

    pub fn tensor(&self, operand: Operand) -> Tensor {
        operand.tensor.at(self.0[&operand.id])
    }

    pub fn strided(&self, operand: Operand) -> Strided {
        // SAFETY: `new` was promised this.
        unsafe { self.tensor(operand).strided() }
    }

    /// Its first element.
    pub fn scalar(&self, operand: Operand) -> Scalar {
        let mut scalar = Scalar::ZERO;
        (scalar.element, scalar.device) = (operand.tensor.element, Some(self.0[&operand.id]));
        scalar
    }
}
