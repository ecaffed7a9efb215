//! Checking the arguments that many layers have.

use std::ffi::c_void;

use zluda_common::Argument;
use zluda_math::DeviceMemory;

use crate::compute::{Blend, Strided};
use crate::prelude::*;

/// A value on the host, such as alpha, whose type depends on the call's tensors.
#[derive(Clone, Copy)]
pub struct HostValue(*const c_void);

impl Argument<*const c_void, Error> for HostValue {
    unsafe fn from_c(raw: *const c_void) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl Argument<*mut c_void, Error> for HostValue {
    unsafe fn from_c(raw: *mut c_void) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl HostValue {
    /// Nothing if it is null. `element` must be the type that the manual gives it.
    pub fn read(self, element: Element) -> Option<f64> {
        // SAFETY: the program vouched for the pointer.
        (!self.0.is_null()).then(|| unsafe { element.read(self.0) }[0])
    }

    /// As a factor for this tensor: a double for doubles, and otherwise a float.
    pub fn factor(self, tensor: Strided) -> Result<f64> {
        ordinary(tensor)?;
        self.read(tensor.compute()).ok_or(Error::InvalidValue)
    }
}

/// Layers compute in floats, which would not hold the results.
pub fn ordinary(result: Strided) -> Result {
    let is_wide = [Element::I32, Element::I64].contains(&result.element());
    supported(!is_wide, "this operation on integers of 32 or 64 bits")
}

pub fn blend([alpha, beta]: [HostValue; 2], result: Strided) -> Result<Blend> {
    Ok(Blend {
        alpha: alpha.factor(result)?,
        beta: beta.factor(result)?,
        compute: result.compute(),
    })
}

pub fn propagates(option: cudnnNanPropagation_t) -> bool {
    option != CUDNN_NOT_PROPAGATE_NAN
}

/// For a getter's result that the program may not want.
pub fn give<T>(out: Option<Out<T>>, value: T) {
    out.inspect(|out| out.set(value));
}

pub fn is_float(element: Element) -> bool {
    element.is_half() || [Element::F32, Element::F64].contains(&element)
}

pub fn supported(condition: bool, what: &str) -> Result {
    if condition { Ok(()) } else { refuse(format_args!("cuDNN: {what}")) }
}

impl Handle {
    pub fn strided(&self, tensor: Tensor, data: Address) -> Result<Strided> {
        let start = Array { element: tensor.element, address: data };
        Strided::locate(self.context(), start, tensor.lengths(), tensor.strides())
    }

    /// Nothing if the data is null.
    pub fn optional(&self, tensor: Tensor, data: Address) -> Result<Option<Strided>> {
        (!data.is_null()).then(|| self.strided(tensor, data)).transpose()
    }

    /// Tensors that must have the same lengths and type.
    pub fn alike<const N: usize>(&self, tensors: [(Tensor, Address); N]) -> Result<[Strided; N]> {
        let first = self.strided(tensors[0].0, tensors[0].1)?;
        let mut all = [first; N];
        for (it, (tensor, data)) in all.iter_mut().zip(tensors).skip(1) {
            *it = self.strided(tensor, data)?;
            valid(it.lengths() == first.lengths() && it.element() == first.element())?;
        }
        Ok(all)
    }

    /// An array without a descriptor, with its last axis innermost.
    pub fn packed(&self, element: Element, data: Address, lengths: &[i64]) -> Result<Strided> {
        Strided::locate_packed(self.context(), Array { element, address: data }, lengths)
    }
}

/// A copy on the GPU of integers that the program has on the host. Making it waits for no stream.
pub struct Table(DeviceMemory);

impl Table {
    /// There must be at least one, and each must fit in 32 bits.
    pub fn new(handle: &Handle, values: impl Iterator<Item = i64>) -> Result<Self> {
        handle.context().bind()?;
        DeviceMemory::with(handle.context(), &Vec::from_iter(values.map(|it| it as i32))).map(Self)
    }

    pub fn values(&self) -> Strided {
        let start = Array { element: Element::I32, address: Address(self.0.address()) };
        // SAFETY: the memory is freed only after the work that was queued while it was there.
        unsafe { Strided::at(start, &[(self.0.size() / size_of::<i32>()) as i64], &[1]) }
    }
}
