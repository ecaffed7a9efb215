//! Access to another device's memory.

use parking_lot::Mutex;
use zluda_common::Handle;

use crate::core::context::Context;
use crate::core::device::Device;
use crate::core::driver::hip;
use crate::core::output;
use crate::error::{Error, Result, ensure};

/// Each context that has enabled access, with the context whose memory it reaches.
static ENABLED: Mutex<Vec<(Handle, Handle)>> = Mutex::new(Vec::new());

pub fn can_access(device: &Device, peer: &Device) -> Result<bool> {
    // SAFETY: the pointer is valid.
    let ask = |can: &mut i32| unsafe {
        hip().hipDeviceCanAccessPeer(can, device.hip_index, peer.hip_index)
    };
    Ok(device != peer && output(0, ask)? != 0)
}

pub fn enable(context: &Context, peer: &Context) -> Result {
    ensure(context.device != peer.device, Error::InvalidDevice)?;
    ensure(can_access(context.device, peer.device)?, Error::PeerAccessUnsupported)?;
    let mut enabled = ENABLED.lock();
    let pair = (context.handle, peer.handle);
    ensure(!enabled.contains(&pair), Error::PeerAccessAlreadyEnabled)?;
    connect(context.device, peer.device)?;
    enabled.push(pair);
    Ok(())
}

/// Lets `device` reach all of `peer`'s memory. Several contexts and pools may come to rely on
/// that, so it is never undone.
pub fn connect(device: &Device, peer: &Device) -> Result {
    device.bind()?;
    // SAFETY: HIP checks the arguments.
    match unsafe { hip().hipDeviceEnablePeerAccess(peer.hip_index, 0) }.map_err(Error::from) {
        Err(Error::PeerAccessAlreadyEnabled) => Ok(()),
        result => result,
    }
}

pub fn disable(context: &Context, peer: &Context) -> Result {
    let mut enabled = ENABLED.lock();
    let position = enabled.iter().position(|pair| *pair == (context.handle, peer.handle));
    enabled.swap_remove(position.ok_or(Error::PeerAccessNotEnabled)?);
    Ok(())
}

pub fn release_all(context: &Context) {
    ENABLED.lock().retain(|(from, to)| ![from, to].contains(&&context.handle));
}
