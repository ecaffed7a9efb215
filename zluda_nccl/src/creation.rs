//! New communicators.

use std::slice;

use zluda_math::Context;

use crate::communicator::COMMUNICATORS;
use crate::config::Config;
use crate::launch::in_background;
use crate::neighbours::{Key, Neighbours};
use crate::prelude::*;

/// A communicator that has its handle, and that RCCL has yet to make.
pub struct Creation {
    /// None for a rank that takes part in a split, and gets no communicator.
    new: Option<(zluda_common::Handle, Arc<Communicator>)>,
    origin: Origin,
}

enum Origin {
    Identifiers(Vec<ncclUniqueId>, Place),
    Split { parent: Arc<Communicator>, color: i32, key: i32 },
    Shrink { parent: Arc<Communicator>, excluded: Vec<i32>, flags: i32 },
}

impl Origin {
    fn parent(&self) -> Option<&Arc<Communicator>> {
        match self {
            Self::Identifiers(..) => None,
            Self::Split { parent, .. } | Self::Shrink { parent, .. } => Some(parent),
        }
    }

    /// The same for all ranks of the new communicator.
    fn key(&self) -> Key {
        match self {
            Self::Identifiers(ids, place) => Key::first(&ids[0], place.rank),
            Self::Split { parent, color, .. } => parent.neighbours.lock().child(&[]).with(color),
            Self::Shrink { parent, excluded, .. } => parent.neighbours.lock().child(excluded),
        }
    }
}

impl Creation {
    fn new(context: Context, origin: Origin, config: Option<Config>) -> Result<Self> {
        rccl::require(&context)?;
        let (key, parent) = (origin.key(), origin.parent().cloned());
        if let Origin::Split { color: NCCL_SPLIT_NOCOLOR, .. } = origin {
            return Ok(Self { new: None, origin });
        }
        let config = config.or_else(|| parent.is_none().then(Config::default));
        let inherited = parent.as_ref().is_some_and(|parent| parent.is_blocking);
        let is_blocking = config.as_ref().map_or(inherited, Config::is_blocking);
        let neighbours = Neighbours::meet(key).into();
        let (raw, has_ended, place, operators, launcher) = Default::default();
        let new = COMMUNICATORS.insert(|_| Communicator {
            context,
            raw,
            has_ended,
            config,
            parent,
            is_blocking,
            place,
            neighbours,
            operators,
            launcher,
        });
        Ok(Self { new: Some(new.ok_or(Error(ncclSystemError))?), origin })
    }

    fn handle(&self) -> ncclComm_t {
        self.new.as_ref().map_or(null_mut(), |(handle, _)| handle.pointer())
    }

    fn begin(&self, rccl: &Rccl) -> Result {
        /// RCCL writes null here, and perhaps after the call.
        static NOWHERE: std::sync::atomic::AtomicPtr<ncclComm> =
            std::sync::atomic::AtomicPtr::new(null_mut());
        let new = self.new.as_ref().map(|(_, new)| new);
        new.map_or(Ok(()), |new| new.context.bind())?;
        let out = new.map_or(&NOWHERE, |new| &new.raw).as_ptr();
        let config = new.and_then(|new| new.config.as_ref()).map_or(null_mut(), Config::pointer);
        // SAFETY: RCCL only reads the arrays, which outlive its group, and the places that it keeps
        // last until it is done with them.
        rccl::accepted(unsafe {
            match &self.origin {
                &Origin::Identifiers(ref ids, Place { rank, ranks }) => {
                    let (count, all) = (ids.len() as i32, ids.as_ptr().cast_mut());
                    let scalable = (count > 1).then(|| {
                        rccl.ncclCommInitRankScalable(out, ranks, rank, count, all, config)
                    });
                    match scalable {
                        // Further identifiers only make the start quicker.
                        None | Some(Err(hip_sys::Error::Missing { .. })) => {
                            rccl.ncclCommInitRankConfig(out, ranks, ids[0], rank, config)
                        }
                        Some(outcome) => outcome,
                    }
                }
                Origin::Split { parent, color, key } => {
                    rccl.ncclCommSplit(parent.raw()?, *color, *key, out, config)
                }
                Origin::Shrink { parent, excluded, flags } => {
                    let (list, count) = (excluded.as_ptr().cast_mut(), excluded.len() as i32);
                    rccl.ncclCommShrink(parent.raw()?, list, count, out, config, *flags)
                }
            }
        })
    }

    /// Makes the handle stale.
    pub fn discard(&self) {
        COMMUNICATORS.remove(self.handle());
    }
}

/// RCCL 7.2 waits for the other ranks even when told not to, so a thread of ours does that.
pub fn create_all(creations: Vec<Creation>) -> Result {
    let all_new = Vec::from_iter(creations.iter().flat_map(|it| &it.new).map(|it| it.1.clone()));
    let parents = creations.iter().flat_map(|it| it.origin.parent().cloned());
    let involved = Vec::from_iter(all_new.iter().cloned().chain(parents));
    if involved.is_empty() {
        return Ok(());
    }
    let begin_all =
        |all: &[Creation]| rccl::grouped(|rccl| all.iter().try_for_each(|it| it.begin(rccl)));
    if involved.iter().any(|it| it.is_blocking) {
        let outcome = begin_all(&creations);
        rccl::accepted(outcome).inspect_err(|_| creations.iter().for_each(Creation::discard))?;
        return all_new.iter().try_for_each(|new| rccl::accepted(new.state())).and(outcome);
    }
    in_background(involved, move || rccl::accepted(begin_all(&creations)))
}

/// The handle is null if that fails, unless it does so at the end of a group.
fn create(out: Out<ncclComm_t>, describe: impl FnOnce() -> Result<Creation>) -> Result {
    let outcome =
        group::add(|| describe().inspect(|creation| out.set(creation.handle())).map(Task::Create));
    if rccl::accepted(outcome).is_err() {
        out.set(null_mut());
    }
    outcome
}

fn from_identifiers(
    context: Context,
    ids: &[ncclUniqueId],
    place @ Place { rank, ranks }: Place,
    config: Option<Config>,
) -> Result<Creation> {
    valid((0..ranks).contains(&rank), format_args!("there is no rank {rank} among {ranks}"))?;
    Creation::new(context, Origin::Identifiers(ids.into(), place), config)
}

#[entry(ncclGetUniqueId)]
fn unique_id(out: Out<ncclUniqueId>) -> Result {
    let mut id = ncclUniqueId::default();
    // SAFETY: the pointer is valid.
    unsafe { rccl::get()?.ncclGetUniqueId(&mut id) }?;
    out.write(id)
}

#[entry(ncclCommInitRank)]
fn init_rank(out: Out<ncclComm_t>, ranks: i32, id: ncclUniqueId, rank: i32) -> Result {
    create(out, || from_identifiers(Context::current()?, &[id], Place { rank, ranks }, None))
}

#[entry(ncclCommInitRankConfig)]
unsafe fn init_rank_with_config(
    out: Out<ncclComm_t>,
    ranks: i32,
    mut id: ncclUniqueId,
    rank: i32,
    config: *mut ncclConfig_t,
) -> Result {
    // SAFETY: the caller vouches for the configuration.
    unsafe { init_rank_scalable(out, ranks, rank, 1, &raw mut id, config) }
}

#[entry(ncclCommInitRankScalable)]
unsafe fn init_rank_scalable(
    out: Out<ncclComm_t>,
    ranks: i32,
    rank: i32,
    count: i32,
    ids: *mut ncclUniqueId,
    config: *mut ncclConfig_t,
) -> Result {
    create(out, || {
        let fits = !ids.is_null() && (1..=ranks).contains(&count);
        valid(fits, format_args!("{count} identifiers do not suit {ranks} ranks"))?;
        // SAFETY: the caller vouches for both.
        let (ids, config) =
            unsafe { (slice::from_raw_parts(ids, count as usize), Config::read(config)?) };
        from_identifiers(Context::current()?, ids, Place { rank, ranks }, config)
    })
}

#[entry(ncclCommInitAll)]
unsafe fn init_all(out: *mut ncclComm_t, ranks: i32, devices: *const i32) -> Result {
    valid(!out.is_null() && ranks >= 0, "the array is null, or its length is negative")?;
    // SAFETY: the caller vouches for the array.
    let listed =
        (!devices.is_null()).then(|| unsafe { slice::from_raw_parts(devices, ranks as _) });
    let mut contexts = Vec::new();
    for ordinal in listed.map_or_else(|| Vec::from_iter(0..ranks), Vec::from) {
        let is_present = devices.is_null() || (0..Context::devices()?).contains(&ordinal);
        valid(is_present, format_args!("there is no device {ordinal}"))?;
        let context = Context::primary(ordinal)?;
        usable(!contexts.contains(&context), format_args!("device {ordinal} is named twice"))?;
        contexts.push(context);
    }
    let mut id = ncclUniqueId::default();
    // SAFETY: the pointer is valid.
    unsafe { rccl::get()?.ncclGetUniqueId(&mut id) }?;
    group::around(|| {
        (0..).zip(contexts).try_for_each(|(rank, context)| {
            // SAFETY: the caller vouches for the array.
            let out =
                unsafe { Out::new(out.add(rank as usize)) }.ok_or(Error(ncclInvalidArgument))?;
            create(out, || from_identifiers(context, &[id], Place { rank, ranks }, None))
        })
    })
}

#[entry(ncclCommSplit)]
unsafe fn split(
    parent: ncclComm_t,
    color: i32,
    key: i32,
    out: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
) -> Result {
    create(out, || {
        // SAFETY: the caller vouches for the configuration.
        let ((parent, _), config) =
            (Communicator::ready(parent)?, unsafe { Config::read(config) }?);
        Creation::new(parent.context, Origin::Split { parent, color, key }, config)
    })
}

#[entry(ncclCommShrink)]
unsafe fn shrink(
    parent: ncclComm_t,
    excluded: *mut i32,
    count: i32,
    out: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
    flags: i32,
) -> Result {
    create(out, || {
        let (parent, Place { rank, ranks }) = Communicator::ready(parent)?;
        valid(!excluded.is_null() && count > 0, "no rank is excluded")?;
        // SAFETY: the caller vouches for both.
        let (mut excluded, config) = unsafe {
            (slice::from_raw_parts(excluded, count as usize).to_vec(), Config::read(config)?)
        };
        excluded.sort_unstable();
        excluded.dedup();
        let is_another = |other: &i32| *other != rank && (0..ranks).contains(other);
        valid(excluded.iter().all(is_another), "only other ranks can be excluded")?;
        Creation::new(parent.context, Origin::Shrink { parent, excluded, flags }, config)
    })
}
