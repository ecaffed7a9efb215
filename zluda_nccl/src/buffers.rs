//! Memory for transfers, and registering it.

use zluda_common::{Handle, HandleKind, HandleTable};
use zluda_math::{Allocation, Context};

use crate::prelude::*;

static REGISTRATIONS: HandleTable<Registration> = HandleTable::new(HandleKind::Registration);

struct Registration {
    communicator: Arc<Communicator>,
    /// As the program gave it.
    buffer: usize,
    /// RCCL's handle, which is null where it has no use for the registration.
    raw: usize,
}

pub fn forget_those_of(communicator: &Arc<Communicator>) {
    REGISTRATIONS
        .remove_where(|registration| Arc::ptr_eq(&registration.communicator, communicator));
}

fn register(handle: ncclComm_t, buffer: *mut c_void, size: usize) -> Result<Handle> {
    let (communicator, _) = Communicator::ready(handle)?;
    if buffer.is_null() || size == 0 {
        return Ok(Handle(0));
    }
    let (address, mut raw) = (communicator.context.locate(buffer, size)?, null_mut());
    communicator.context.bind()?;
    communicator.briefly(|rccl, own| {
        // SAFETY: the communicator is alive, and the buffer has been located.
        match unsafe { rccl.ncclCommRegister(own, address as _, size, &mut raw) } {
            // Transfers work without.
            Err(hip_sys::Error::Missing { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    })?;
    let registration = Registration { communicator, buffer: buffer as usize, raw: raw as usize };
    Ok(REGISTRATIONS.insert(|_| registration).ok_or(Error(ncclSystemError))?.0)
}

fn find(handle: ncclComm_t, registration: Handle) -> Result<Arc<Registration>> {
    let (communicator, found) = (Communicator::find(handle)?, REGISTRATIONS.get(registration));
    let found = found.filter(|found| Arc::ptr_eq(&found.communicator, &communicator));
    found.ok_or_else(|| Error::explained(ncclInvalidUsage, "the communicator has no such buffer"))
}

#[entry(ncclCommRegister)]
fn register_buffer(
    handle: ncclComm_t,
    buffer: *mut c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    out.write(register(handle, buffer, size)?.pointer())
}

/// Null is accepted.
#[entry(ncclCommDeregister)]
fn deregister_buffer(handle: ncclComm_t, registration: *mut c_void) -> Result {
    if registration.is_null() {
        return Communicator::find(handle).map(drop);
    }
    find(handle, registration.into())?;
    let Some(removed) = REGISTRATIONS.remove(registration).filter(|it| it.raw != 0) else {
        return Ok(());
    };
    removed.communicator.context.bind()?;
    // SAFETY: the communicator is alive, and the handle is one of its own.
    removed
        .communicator
        .briefly(|rccl, own| Ok(unsafe { rccl.ncclCommDeregister(own, removed.raw as _) }?))
}

/// No rank can reach another's window, so one is a registered buffer and no more.
#[entry(ncclCommWindowRegister)]
fn register_window(
    handle: ncclComm_t,
    buffer: *mut c_void,
    size: usize,
    out: Out<ncclWindow_t>,
    _flags: i32,
) -> Result {
    out.write(register(handle, buffer, size)?.pointer())
}

#[entry(ncclCommWindowDeregister)]
fn deregister_window(handle: ncclComm_t, window: ncclWindow_t) -> Result {
    deregister_buffer(handle, window.cast())
}

#[entry(ncclWinGetUserPtr)]
fn buffer_of_window(handle: ncclComm_t, window: ncclWindow_t, out: Out<*mut c_void>) -> Result {
    out.write(find(handle, window.into())?.buffer as _)
}

#[entry(ncclMemAlloc)]
fn allocate(out: Out<*mut c_void>, size: usize) -> Result {
    if size == 0 {
        return out.write(null_mut());
    }
    let allocation = std::mem::ManuallyDrop::new(Allocation::new(&Context::current()?, size)?);
    out.write(allocation.address as _)
}

/// Null is accepted.
#[entry(ncclMemFree)]
fn free(buffer: *mut c_void) -> Result {
    if buffer.is_null() {
        return Ok(());
    }
    let freed = Allocation { context: Context::current()?, address: buffer as u64 }.free();
    freed.map_err(|_| Error::explained(ncclUnhandledCudaError, "the memory cannot be freed"))
}
