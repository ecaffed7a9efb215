//! Recurrent networks.
//!
//! A pass works on [packed](packing) rows. Each direction of each layer is a unit. It multiplies all
//! its input at once, and then takes a product and a [cell](cells) kernel for each step.

mod backward;
mod calls;
mod cells;
mod data;
mod forward;
mod network;
mod older_calls;
mod packing;
mod tape;
mod weights;

use zluda_gemm::Gemm;
use zluda_math::{Matrix, Members, Operation};

use crate::layers::prelude::*;

/// `c = a b + beta c`, for matrices whose rows have no gaps.
fn multiply(session: &Session, [a, b]: [(Strided, Operation); 2], beta: f64, c: Strided) -> Result {
    let stored = |it: Strided| {
        Matrix::new(
            it.element(),
            it.start().address.0,
            it.strides()[0].max(it.lengths()[1]),
            Members::Strided(0),
        )
    };
    let shape = |(it, operation): (Strided, Operation)| {
        operation.stored([it.lengths()[0], it.lengths()[1]])
    };
    let ([rows, inner], [b_rows, columns]) = (shape(a), shape(b));
    assert_eq!([rows, inner, columns], [c.lengths()[0], b_rows, c.lengths()[1]]);
    let [alpha, beta] = [1.0, beta].map(|it| Scalar::new(it, c.compute()));
    // Stored by columns, each is its transpose.
    let (operations, [a, b, c]) = ([b.1, a.1], [b.0, a.0, c].map(stored));
    // SAFETY: the shapes agree, and a `Strided` is on the GPU.
    unsafe {
        session.products.multiply(&Gemm {
            operations,
            m: columns,
            n: rows,
            k: inner,
            alpha,
            beta,
            a,
            b,
            c,
            count: 1,
        })
    }
}

fn convert(queue: &Queue, from: Strided, to: Strided) -> Result {
    copy(queue, from, to, Blend::replacing(to.compute()))
}
