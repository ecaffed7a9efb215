//! What a kernel can be given. Tuples, arrays, vectors and options of parameters are ones too.

use std::hash::{Hash, Hasher};

use super::number::Number;
use super::value::{Type, Value};
use super::view::View;
use crate::{Array, Scalar};

pub trait Parameter {
    /// What the kernel's function gets for it.
    type InKernel;

    /// Adds a word for each [`Value::parameter`] that `declare` takes, and fixes all that
    /// `declare` looks at.
    fn pack(&self, packed: &mut Packed);

    fn declare(&self) -> Self::InKernel;
}

/// The parameters of one launch.
pub struct Packed {
    /// A large batch takes several launches.
    pub(super) first_member: i64,
    pub(super) words: Vec<u64>,
    pub(super) key: Vec<u8>,
}

/// It keeps all the bytes, so two keys are equal only if what they fix is.
impl Hasher for Packed {
    fn write(&mut self, bytes: &[u8]) {
        self.key.extend(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes are the key")
    }
}

/// Known while the kernel is written. Each value of it gets a kernel of its own.
#[derive(Clone, Copy)]
pub struct Fixed<T>(pub T);

impl<T: Hash + Copy> Parameter for Fixed<T> {
    type InKernel = T;

    fn pack(&self, packed: &mut Packed) {
        self.0.hash(packed);
    }

    fn declare(&self) -> T {
        self.0
    }
}

macro_rules! numbers {
    ($($number:ty: $type:ident, $bits:expr;)*) => {$(
        impl Parameter for $number {
            type InKernel = Value;

            fn pack(&self, packed: &mut Packed) {
                packed.words.push($bits(*self));
            }

            fn declare(&self) -> Value {
                Value::parameter(Type::$type)
            }
        }
    )*};
}

numbers! {
    i64: I64, i64::cast_unsigned;
    u64: U64, u64::from;
    f64: F64, f64::to_bits;
}

impl Parameter for Scalar {
    type InKernel = Number;

    fn pack(&self, packed: &mut Packed) {
        self.element.hash(packed);
        self.device.map(|address| Array { element: self.element, address }).pack(packed);
        for part in self.value().into_iter().flatten() {
            packed.words.push(self.element.real().encode([part, 0.0])[0]);
        }
    }

    fn declare(&self) -> Number {
        let device = self.device.map(|address| Array { element: self.element, address }.declare());
        device.map(|view: View| view.get(0, 0)).unwrap_or_else(|| {
            let [real, imaginary] = [(); 2].map(|()| Value::parameter(self.element.into()));
            Number { real, imaginary: self.element.is_complex().then_some(imaginary) }
        })
    }
}

impl<P: Parameter> Parameter for Option<P> {
    type InKernel = Option<P::InKernel>;

    fn pack(&self, packed: &mut Packed) {
        self.is_some().hash(packed);
        self.iter().for_each(|parameter| parameter.pack(packed));
    }

    fn declare(&self) -> Self::InKernel {
        self.as_ref().map(P::declare)
    }
}

impl<P: Parameter> Parameter for Vec<P> {
    type InKernel = Vec<P::InKernel>;

    fn pack(&self, packed: &mut Packed) {
        self.len().hash(packed);
        self.iter().for_each(|parameter| parameter.pack(packed));
    }

    fn declare(&self) -> Self::InKernel {
        self.iter().map(P::declare).collect()
    }
}

impl<P: Parameter, const N: usize> Parameter for [P; N] {
    type InKernel = [P::InKernel; N];

    fn pack(&self, packed: &mut Packed) {
        self.iter().for_each(|parameter| parameter.pack(packed));
    }

    fn declare(&self) -> Self::InKernel {
        self.each_ref().map(P::declare)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt)*))*) => {$(
        impl<$($type: Parameter),*> Parameter for ($($type,)*) {
            type InKernel = ($($type::InKernel,)*);

            fn pack(&self, packed: &mut Packed) {
                $(self.$index.pack(packed);)*
            }

            fn declare(&self) -> Self::InKernel {
                ($(self.$index.declare(),)*)
            }
        }
    )*};
}

tuples!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));
