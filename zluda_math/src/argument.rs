//! The parameters that entry points take in place of C's.

use std::ffi::c_void;

use cuda_math_sys::{cuComplex, cuDoubleComplex, libraryPropertyType};
use zluda_common::{Argument, Out};

use crate::{Element, Error, Result, valid};

/// A pointer of the program's. Once [located](crate::Context::locate), it is the GPU's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address(pub u64);

impl Address {
    /// For an array that is not accessed, where ROCm would still refuse null.
    pub const UNUSED: Self = Self(4096);
    /// For an array that is not there to be located.
    pub const ABSENT: Self = Self(u64::MAX);

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T> Argument<*const T, Error> for Address {
    unsafe fn from_c(raw: *const T) -> Result<Self> {
        Ok(Self(raw as u64))
    }
}

impl<T> Argument<*mut T, Error> for Address {
    unsafe fn from_c(raw: *mut T) -> Result<Self> {
        Ok(Self(raw as u64))
    }
}

/// An address with a type, which lets one function serve the S, D, C and Z forms of a call.
#[derive(Clone, Copy, PartialEq)]
pub struct Array {
    pub element: Element,
    pub address: Address,
}

impl Array {
    /// As a descriptor takes it: null is allowed, and misalignment is not.
    pub fn new(element: Element, address: Address) -> Result<Self> {
        valid(address.0.is_multiple_of(element.real().bytes() as u64))?;
        Ok(Self { element, address })
    }

    pub fn pointer<T>(self) -> *mut T {
        self.address.pointer()
    }

    pub fn point_to(&mut self, address: Address) -> Result {
        Self::new(self.element, address).map(|array| *self = array)
    }

    pub fn skip(self, count: i64) -> Self {
        Self {
            address: Address(self.address.0 + count as u64 * self.element.bytes() as u64),
            ..self
        }
    }
}

macro_rules! arrays {
    ($($type:ty => $element:ident),*) => {$(
        impl Argument<*const $type, Error> for Array {
            unsafe fn from_c(raw: *const $type) -> Result<Self> {
                Self::new(Element::$element, Address(raw as u64))
            }
        }

        impl Argument<*mut $type, Error> for Array {
            unsafe fn from_c(raw: *mut $type) -> Result<Self> {
                Self::new(Element::$element, Address(raw as u64))
            }
        }
    )*};
}
arrays!(i32 => I32, i64 => I64, f32 => F32, f64 => F64, cuComplex => ComplexF32, cuDoubleComplex => ComplexF64);

/// A size, which may not be negative.
pub struct Count<T>(pub T);

impl<T: Default + PartialOrd> Argument<T, Error> for Count<T> {
    unsafe fn from_c(raw: T) -> Result<Self> {
        valid(raw >= T::default()).map(|()| Self(raw))
    }
}

/// Where the caller wants a pointer or a descriptor, constant or not.
pub struct OutPointer(Out<*mut c_void>);

impl OutPointer {
    pub fn write(self, address: Address) -> Result {
        self.0.write(address.pointer())
    }
}

impl<T> Argument<*mut *mut T, Error> for OutPointer {
    unsafe fn from_c(raw: *mut *mut T) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { Out::new(raw.cast()) }.map(Self).ok_or(Error::InvalidValue)
    }
}

impl<T> Argument<*mut *const T, Error> for OutPointer {
    unsafe fn from_c(raw: *mut *const T) -> Result<Self> {
        // SAFETY: as above.
        unsafe { Self::from_c(raw.cast::<*mut T>()) }
    }
}

/// For a library's `GetProperty`, from its major and minor version and its patch level.
pub fn version_part(property: libraryPropertyType, version: [u32; 3]) -> Result<i32> {
    version.get(property.0 as usize).map(|part| *part as i32).ok_or(Error::InvalidValue)
}
