//! The collectives, and sending and receiving: their arguments, and the transfers that they are.

use std::ffi::CStr;

use cuda_sys::CU_STREAM_LEGACY;
use zluda_math::{Lane, Stream};

use crate::config::{check_magic, read_versioned};
use crate::launch::Call;
use crate::prelude::*;
use crate::reduction::{Reduction, size_of_type};
use crate::transfer::{Onto, Transfer};

/// What every such call has.
struct Request<'a> {
    communicator: &'a Communicator,
    place: Place,
    count: usize,
    kind: ncclDataType_t,
    /// Of `count` elements.
    bytes: usize,
}

fn request(
    (count, kind): (usize, ncclDataType_t),
    (handle, stream): (ncclComm_t, cudaStream_t),
    describe: impl FnOnce(Request) -> Result<Vec<Transfer>>,
) -> Result {
    group::add(|| {
        let (communicator, place) = Communicator::ready(handle)?;
        let bytes = count.saturating_mul(size_of_type(kind)?);
        let transfers =
            describe(Request { communicator: &communicator, place, count, kind, bytes })?;
        let stream = if stream == CU_STREAM_LEGACY { Stream::default() } else { stream.into() };
        let lane = Lane { context: communicator.context, stream };
        Ok(Task::Transfer(Call { communicator, lane, transfers }))
    })
}

impl Request<'_> {
    /// A buffer of so many times `count` elements.
    fn locate(&self, buffer: *const c_void, parts: i32) -> Result<u64> {
        match self.bytes.saturating_mul(parts as usize) {
            0 => Ok(0),
            bytes => Ok(self.communicator.context.locate(buffer, bytes)?),
        }
    }

    fn check_rank(&self, rank: i32) -> Result {
        let ranks = self.place.ranks;
        valid((0..ranks).contains(&rank), format_args!("there is no rank {rank} among {ranks}"))
    }

    /// How many parts this rank has of a buffer that only the root has.
    fn at_root(&self, root: i32, parts: i32) -> Result<i32> {
        self.check_rank(root).map(|()| if root == self.place.rank { parts } else { 0 })
    }

    fn reduce(&self, [from, to]: [u64; 2], op: ncclRedOp_t, onto: Onto) -> Result<Vec<Transfer>> {
        let reduction = Reduction::new(self.communicator, self.kind, op)?;
        Ok(vec![Transfer::Reduce { from, to, count: self.count, reduction, onto }])
    }

    /// Sends each rank its part of a buffer.
    fn send_parts(&self, buffer: u64, parts: i32) -> impl Iterator<Item = Transfer> {
        let bytes = self.bytes;
        (0..parts).map(move |peer| Transfer::Send {
            from: buffer + peer as u64 * bytes as u64,
            bytes,
            peer,
        })
    }

    fn receive_parts(&self, buffer: u64, parts: i32) -> impl Iterator<Item = Transfer> {
        let bytes = self.bytes;
        (0..parts).map(move |peer| Transfer::Receive {
            to: buffer + peer as u64 * bytes as u64,
            bytes,
            peer,
        })
    }
}

#[entry(ncclAllReduce)]
fn all_reduce(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    op: ncclRedOp_t,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        it.reduce([it.locate(from, 1)?, it.locate(to, 1)?], op, Onto::All)
    })
}

#[entry(ncclReduce)]
fn reduce(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    op: ncclRedOp_t,
    root: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        it.reduce([it.locate(from, 1)?, it.locate(to, it.at_root(root, 1)?)?], op, Onto::Root(root))
    })
}

#[entry(ncclReduceScatter)]
fn reduce_scatter(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    op: ncclRedOp_t,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        it.reduce([it.locate(from, it.place.ranks)?, it.locate(to, 1)?], op, Onto::Parts)
    })
}

#[entry(ncclBroadcast)]
fn broadcast(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    root: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        let (from, to) = (it.locate(from, it.at_root(root, 1)?)?, it.locate(to, 1)?);
        Ok(vec![Transfer::Broadcast { from, to, bytes: it.bytes, root }])
    })
}

#[entry(ncclBcast)]
fn broadcast_in_place(
    buffer: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    root: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    broadcast(buffer, buffer, count, kind, root, handle, stream)
}

#[entry(ncclAllGather)]
fn all_gather(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        let (from, to) = (it.locate(from, 1)?, it.locate(to, it.place.ranks)?);
        Ok(vec![Transfer::AllGather { from, to, bytes: it.bytes }])
    })
}

#[entry(ncclAlltoAll)]
fn all_to_all(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        let parts = it.place.ranks;
        let (from, to) = (it.locate(from, parts)?, it.locate(to, parts)?);
        Ok(it.send_parts(from, parts).chain(it.receive_parts(to, parts)).collect())
    })
}

#[entry(ncclGather)]
fn gather(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    root: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        let parts = it.at_root(root, it.place.ranks)?;
        let own = Transfer::Send { from: it.locate(from, 1)?, bytes: it.bytes, peer: root };
        Ok(it.receive_parts(it.locate(to, parts)?, parts).chain([own]).collect())
    })
}

#[entry(ncclScatter)]
fn scatter(
    from: *const c_void,
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    root: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        let parts = it.at_root(root, it.place.ranks)?;
        let own = Transfer::Receive { to: it.locate(to, 1)?, bytes: it.bytes, peer: root };
        Ok(it.send_parts(it.locate(from, parts)?, parts).chain([own]).collect())
    })
}

#[entry(ncclSend)]
fn send(
    from: *const c_void,
    count: usize,
    kind: ncclDataType_t,
    peer: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        it.check_rank(peer)?;
        Ok(vec![Transfer::Send { from: it.locate(from, 1)?, bytes: it.bytes, peer }])
    })
}

#[entry(ncclRecv)]
fn receive(
    to: *mut c_void,
    count: usize,
    kind: ncclDataType_t,
    peer: i32,
    handle: ncclComm_t,
    stream: cudaStream_t,
) -> Result {
    request((count, kind), (handle, stream), |it| {
        it.check_rank(peer)?;
        Ok(vec![Transfer::Receive { to: it.locate(to, 1)?, bytes: it.bytes, peer }])
    })
}

/// Its sizes and policies are hints, and are left to RCCL.
///
/// # Safety
/// `config` must be null or valid.
unsafe fn check_tuning(config: *const ncclCollConfig_t) -> Result {
    if config.is_null() {
        return Ok(());
    }
    // SAFETY: the caller vouches for it.
    let config = unsafe { read_versioned(config, ncclCollConfig_t::default()) };
    check_magic(config.magic)?;
    let selection = config.algSelection;
    // SAFETY: as above.
    let selects = !selection.is_null() && !unsafe { CStr::from_ptr(selection) }.is_empty();
    if selects && config.forceAlgSelection != 0 {
        return Err(Error::refusal("forcing the algorithm of one collective"));
    }
    match config.launchCompletionEvent.is_null() {
        true => Ok(()),
        false => Err(Error::refusal("an event for the launch of a collective")),
    }
}

/// The forms with one more parameter, which tunes the call.
macro_rules! tuned {
    ($(#[$entry:meta] $plain:ident($($more:ident: $type:ty),*);)*) => {$(
        const _: () = {
            #[$entry]
            unsafe fn tuned(
                from: *const c_void,
                to: *mut c_void,
                count: usize,
                kind: ncclDataType_t,
                $($more: $type,)*
                handle: ncclComm_t,
                stream: cudaStream_t,
                config: *const ncclCollConfig_t,
            ) -> Result {
                // SAFETY: the caller vouches for it.
                match unsafe { check_tuning(config) } {
                    Ok(()) => $plain(from, to, count, kind, $($more,)* handle, stream),
                    Err(error) => group::add(|| Err(error)),
                }
            }
        };
    )*};
}

tuned! {
#[entry(ncclAllGatherConfig)] all_gather();
#[entry(ncclAllReduceConfig)] all_reduce(op: ncclRedOp_t);
#[entry(ncclAlltoAllConfig)] all_to_all();
#[entry(ncclBroadcastConfig)] broadcast(root: i32);
#[entry(ncclGatherConfig)] gather(root: i32);
#[entry(ncclReduceConfig)] reduce(op: ncclRedOp_t, root: i32);
#[entry(ncclReduceScatterConfig)] reduce_scatter(op: ncclRedOp_t);
#[entry(ncclScatterConfig)] scatter(root: i32);
}
