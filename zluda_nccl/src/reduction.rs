//! Types, and the operators that reduce them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::prelude::*;

pub fn size_of_type(kind: ncclDataType_t) -> Result<usize> {
    const SIZES: [usize; ncclNumTypes.0 as usize] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];
    let unknown =
        || Error::explained(ncclInvalidArgument, format_args!("there is no type {}", kind.0));
    SIZES.get(kind.0 as usize).copied().ok_or_else(unknown)
}

/// A whole description, so that a group or a graph can outlive the program's operator.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub kind: ncclDataType_t,
    operator: Operator,
}

#[derive(Clone, Copy)]
enum Operator {
    BuiltIn(ncclRedOp_t),
    /// A sum in which this rank's values are first multiplied by the number with these bits.
    ScaledBy(u64),
    /// The same, by the number that is at this address when the sum runs.
    ScaledFrom(u64),
}

/// Those that the program has made for one communicator.
#[derive(Default)]
pub struct Operators(BTreeMap<u32, Reduction>);

impl Reduction {
    pub fn new(communicator: &Communicator, kind: ncclDataType_t, op: ncclRedOp_t) -> Result<Self> {
        // RCCL's host and device code can disagree on their format, and it then ends the process.
        // NVIDIA's library gives this status too, below compute capability 9.0.
        let is_float8 = [ncclFloat8e4m3, ncclFloat8e5m2].contains(&kind);
        valid(!is_float8, "8-bit floats can be moved, but not reduced")?;
        if op.0 < ncclNumOps.0 {
            return Ok(Self { kind, operator: Operator::BuiltIn(op) });
        }
        let custom =
            communicator.operators.lock().0.get(&op.0).copied().filter(|it| it.kind == kind);
        let cause = "the communicator has no such operator for that type";
        custom.ok_or_else(|| Error::explained(ncclInvalidArgument, cause))
    }

    /// # Safety
    /// The communicator must be alive.
    pub unsafe fn with_operator<E: From<hip_sys::Error<ncclResult_t>>>(
        mut self,
        rccl: &Rccl,
        raw: ncclComm_t,
        call: impl FnOnce(ncclRedOp_t) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (scalar, residence) = match &mut self.operator {
            Operator::BuiltIn(op) => return call(*op),
            Operator::ScaledBy(bits) => (std::ptr::from_mut(bits).cast(), ncclScalarHostImmediate),
            Operator::ScaledFrom(address) => (*address as *mut c_void, ncclScalarDevice),
        };
        let mut op = ncclSum;
        // SAFETY: the pointers are valid, and RCCL needs an operator only until the call returns.
        unsafe {
            rccl.ncclRedOpCreatePreMulSum(&mut op, scalar, self.kind, residence, raw)?;
            call(op).and(rccl.ncclRedOpDestroy(op, raw).map_err(Into::into))
        }
    }
}

#[entry(ncclRedOpCreatePreMulSum)]
unsafe fn create_scaled_sum(
    out: Out<ncclRedOp_t>,
    scalar: *mut c_void,
    kind: ncclDataType_t,
    residence: ncclScalarResidence_t,
    handle: ncclComm_t,
) -> Result {
    /// Counts through all communicators, so that none accepts another's operator.
    static MADE: AtomicU32 = AtomicU32::new(0);
    let ((communicator, _), size) = (Communicator::ready(handle)?, size_of_type(kind)?);
    valid(!scalar.is_null() && residence.is_declared(), "the scalar is nowhere")?;
    let operator = if residence == ncclScalarDevice {
        Operator::ScaledFrom(communicator.context.locate(scalar, size)?)
    } else {
        let mut bits = 0_u64;
        // SAFETY: the caller vouches for the scalar, and no type is larger than these bits.
        unsafe { (&raw mut bits).cast::<u8>().copy_from_nonoverlapping(scalar.cast(), size) };
        Operator::ScaledBy(bits)
    };
    let op = ncclNumOps.0 + MADE.fetch_add(1, Ordering::Relaxed) % (ncclMaxRedOp.0 - ncclNumOps.0);
    communicator.operators.lock().0.insert(op, Reduction { kind, operator });
    out.write(ncclRedOp_t(op))
}

#[entry(ncclRedOpDestroy)]
fn destroy_operator(op: ncclRedOp_t, handle: ncclComm_t) -> Result {
    let removed = Communicator::find(handle)?.operators.lock().0.remove(&op.0);
    valid(removed.is_some(), "the program has made no such operator for the communicator")
}
