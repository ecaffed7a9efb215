//! From the number of an element to its place in each of several tensors.

use std::hash::Hash;

use zluda_math::kernel::{Packed, Parameter, Type, Value};

use super::strided::{MOST_AXES, Shape, Strided};

/// Some axes of the tensors, the first tensor's innermost first, and merged wherever all allow it.
pub struct Walk {
    lengths: Vec<i64>,
    /// The different lists of strides, and which of them each tensor has.
    strides: Vec<Vec<i64>>,
    choices: Vec<usize>,
    /// Whether all numbers and offsets fit in 31 bits.
    is_narrow: bool,
}

impl Walk {
    /// Over the axes on which `lengths` is not 1.
    pub fn new(lengths: Shape, tensors: &[Strided]) -> Self {
        let mut order = Vec::from_iter((0..MOST_AXES).rev().filter(|&axis| lengths[axis] > 1));
        order.sort_by_key(|&axis| tensors[0].strides()[axis]);
        let mut axes: Vec<(i64, Vec<i64>)> = Vec::new();
        for axis in order {
            let strides = Vec::from_iter(tensors.iter().map(|it| it.strides()[axis]));
            match axes.last_mut() {
                Some((length, inner))
                    if inner.iter().zip(&strides).all(|(a, b)| a * *length == *b) =>
                {
                    *length *= lengths[axis];
                }
                _ => axes.push((lengths[axis], strides)),
            }
        }
        let (mut strides, mut choices) = (Vec::new(), Vec::new());
        for tensor in 0..tensors.len() {
            let own = Vec::from_iter(axes.iter().map(|axis| axis.1[tensor]));
            choices.push(strides.iter().position(|it| *it == own).unwrap_or_else(|| {
                strides.push(own);
                strides.len() - 1
            }));
        }
        let lengths = Vec::from_iter(axes.iter().map(|axis| axis.0));
        let sizes = tensors.iter().map(Strided::span).chain([lengths.iter().product()]);
        Self { is_narrow: sizes.max() <= Some(i32::MAX.into()), lengths, strides, choices }
    }

    pub fn count(&self) -> i64 {
        self.lengths.iter().product()
    }

    /// The first tensor's.
    pub fn innermost_stride(&self) -> Option<i64> {
        self.strides[0].first().copied()
    }

    /// For each axis: its length, and a factor and a shift that divide numbers of 31 bits by that.
    fn divisors(&self) -> Vec<[i64; 3]> {
        let divisor = |&length: &i64| {
            let shift = (length as u64).next_power_of_two().ilog2().min(31);
            [length, (1_u64 << (31 + shift)).div_ceil(length as u64) as i64, shift.into()]
        };
        self.lengths.iter().map(divisor).collect()
    }

    /// Strides of 0 are left out of the kernel.
    fn given_strides(&self) -> Vec<Vec<Option<i64>>> {
        let given = |list: &Vec<i64>| list.iter().map(|&it| (it != 0).then_some(it)).collect();
        self.strides.iter().map(given).collect()
    }
}

pub struct Walker {
    /// In the type in which elements are numbered.
    pub count: Value,
    divisors: Vec<[Value; 3]>,
    strides: Vec<Vec<Option<Value>>>,
    choices: Vec<usize>,
}

impl Parameter for Walk {
    type InKernel = Walker;

    fn pack(&self, packed: &mut Packed) {
        (self.is_narrow, &self.choices).hash(packed);
        (self.count(), self.divisors(), self.given_strides()).pack(packed);
    }

    fn declare(&self) -> Walker {
        let (count, divisors, strides) =
            (self.count(), self.divisors(), self.given_strides()).declare();
        let count = count.to(if self.is_narrow { Type::U32 } else { Type::I64 });
        Walker { count, divisors, strides, choices: self.choices.clone() }
    }
}

impl Walker {
    /// One for each tensor.
    pub fn offsets(&self, number: Value) -> Vec<Value> {
        let (ty, mut rest) = (self.count.ty, number);
        let mut offsets = vec![Value::new(0, ty); self.strides.len()];
        for (axis, &[length, factor, shift]) in self.divisors.iter().enumerate() {
            let outer = if axis + 1 == self.divisors.len() {
                Value::new(0, ty)
            } else if ty == Type::U32 {
                let product = (rest << 1).to(Type::U64) * factor.to(ty).to(Type::U64);
                (product >> 32).to(ty) >> shift.to(ty)
            } else {
                rest / length
            };
            let place = rest - outer * length.to(ty);
            for (offset, strides) in offsets.iter_mut().zip(&self.strides) {
                *offset = strides[axis].map_or(*offset, |stride| *offset + place * stride.to(ty));
            }
            rest = outer;
        }
        self.choices.iter().map(|&choice| offsets[choice].to(Type::I64)).collect()
    }
}
