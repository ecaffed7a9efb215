//! A tensor's element as a kernel sees it, and the blending of a result into one.

use zluda_math::kernel::{Operand, Packed, Parameter, Type, Value, View, when};
use zluda_math::{Array, Element, Scalar};

use super::Strided;

#[derive(Clone, Copy)]
pub struct Cell {
    view: View,
    /// From the start of its tensor, in elements.
    pub offset: Value,
}

impl Cell {
    pub fn new(view: View, offset: Value) -> Self {
        Self { view, offset }
    }

    /// The one that is this many elements further on, which must be in the same memory.
    pub fn after(self, distance: impl Operand) -> Self {
        Self { offset: self.offset + distance, ..self }
    }

    pub fn read(self, ty: Type) -> Value {
        self.view.get(self.offset, 0).real.to(ty)
    }

    pub fn write(self, value: Value) {
        self.view.set(self.offset, 0, value);
    }

    pub fn add_atomically(self, term: Value) {
        self.view.add_atomically(self.offset, 0, term.into());
    }
}

/// The tensors that a kernel always has, and those that it may have.
pub type Tensors<const N: usize, const M: usize> = ([Strided; N], [Option<Strided>; M]);
pub type Cells<const N: usize, const M: usize> = ([Cell; N], [Option<Cell>; M]);

pub fn listed<const N: usize, const M: usize>(tensors: &Tensors<N, M>) -> Vec<Strided> {
    tensors.0.iter().chain(tensors.1.iter().flatten()).copied().collect()
}

pub fn starts<const N: usize, const M: usize>(
    tensors: &Tensors<N, M>,
) -> ([Array; N], [Option<Array>; M]) {
    (tensors.0.map(|it| it.start()), tensors.1.map(|it| it.map(|it| it.start())))
}

/// The offsets are in the order in which the tensors are [`listed`].
pub fn cells<const N: usize, const M: usize>(
    views: ([View; N], [Option<View>; M]),
    offsets: Vec<Value>,
) -> Cells<N, M> {
    let mut offsets = offsets.into_iter();
    let mut cell = |view| Cell { view, offset: offsets.next().expect("each tensor has an offset") };
    (views.0.map(&mut cell), views.1.map(|view| view.map(&mut cell)))
}

/// Stores `alpha result + beta old`. With a beta of 0 the old value is not read.
#[derive(Clone, Copy)]
pub struct Blend {
    pub alpha: f64,
    pub beta: f64,
    /// `F32` or `F64`.
    pub compute: Element,
}

impl Blend {
    pub fn replacing(compute: Element) -> Self {
        Self { alpha: 1.0, beta: 0.0, compute }
    }

    pub fn scalar(&self, value: f64) -> Scalar {
        Scalar::new(value, self.compute)
    }
}

#[derive(Clone, Copy)]
pub struct Blender {
    /// In which the kernel computes.
    pub ty: Type,
    alpha: Value,
    beta: Value,
}

impl Parameter for Blend {
    type InKernel = Blender;

    fn pack(&self, packed: &mut Packed) {
        [self.alpha, self.beta].map(|it| self.scalar(it)).pack(packed);
    }

    fn declare(&self) -> Blender {
        let [alpha, beta] = [self.scalar(0.0); 2].declare().map(|it| it.real);
        Blender { ty: alpha.ty, alpha, beta }
    }
}

impl Blender {
    pub fn store(self, cell: Cell, result: Value) {
        let sum = result * self.alpha;
        when(!self.beta.equals(0), || sum.set(cell.read(self.ty).mul_add(self.beta, sum)));
        cell.write(sum);
    }
}
