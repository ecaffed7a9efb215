//! What a training pass keeps in the reserve space. Each matrix has the packed rows.

use super::network::Network;
use crate::layers::prelude::*;

const ALIGNMENT: u64 = 256;

/// That of one unit. What is multiplied has the data's type, and the rest that of the arithmetic.
#[derive(Clone, Copy)]
pub struct Record {
    /// After their activations.
    pub gates: Strided,
    /// The state from which each step started.
    pub previous: Strided,
    /// An LSTM's memory before each step, or what a GRU's reset gate multiplied.
    pub memory: Option<Strided>,
    /// What was projected, and the gradient of the projection.
    pub projected: Option<[Strided; 2]>,
    /// The gradients of the two products. They differ only in a GRU.
    pub dproducts: [Strided; 2],
}

/// What passes from one layer to the next.
#[derive(Clone, Copy)]
pub struct Link {
    /// After dropout.
    pub values: Strided,
    pub dropout_note: Strided,
}

pub struct Tape {
    pub units: Vec<Record>,
    pub links: Vec<Link>,
}

impl Tape {
    /// Also gives its bytes. Its matrices are only on the GPU if that much is, from `start` on.
    fn lay_out(network: &Network, data: Element, rows: i64, start: Address) -> (Self, usize) {
        let mut bytes = 0_u64;
        let mut next = |element: Element, lengths: [i64; 2]| {
            let start = Array { element, address: Address(start.0.wrapping_add(bytes)) };
            let size =
                (lengths[0] as u64).saturating_mul(lengths[1] as u64 * element.bytes() as u64);
            bytes = bytes.saturating_add(size.checked_next_multiple_of(ALIGNMENT).unwrap_or(size));
            // SAFETY: a tape is only kept once all its bytes have been located.
            unsafe { Strided::at(start, &lengths, &[lengths[1], 1]) }
        };
        let (compute, [gates, hidden, outputs]) = (
            data.accumulator(),
            [network.gate_width(), network.hidden, network.outputs].map(|it| [rows, it]),
        );
        let units = Vec::from_iter((0..network.units()).map(|_| {
            let dproduct = next(data, gates);
            Record {
                gates: next(compute, gates),
                previous: next(data, outputs),
                memory: (network.gates() > 1).then(|| next(compute, hidden)),
                projected: network.projects().then(|| [next(data, hidden), next(data, outputs)]),
                dproducts: [
                    dproduct,
                    if network.cell == CUDNN_GRU { next(data, gates) } else { dproduct },
                ],
            }
        }));
        let link = |_| Link {
            values: next(data, [rows, network.output_width()]),
            dropout_note: next(Element::I64, [1, 1]),
        };
        let links = (1..network.layers).map(link).collect();
        (Self { units, links }, bytes as usize)
    }

    pub fn size(network: &Network, rows: i64) -> Result<usize> {
        Ok(Self::lay_out(network, network.check()?, rows.max(1), Address(0)).1)
    }

    pub fn locate(
        handle: &Handle,
        network: &Network,
        rows: i64,
        (start, room): (Address, usize),
    ) -> Result<Self> {
        let size = Self::size(network, rows)?;
        valid(room >= size)?;
        let space = handle.packed(Element::I64, start, &[(size / size_of::<i64>()) as i64])?;
        Ok(Self::lay_out(network, network.check()?, rows.max(1), space.start().address).0)
    }
}
