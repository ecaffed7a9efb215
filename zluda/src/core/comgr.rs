//! The disk cache of ROCm's compiler library gives one compressed bundle's code for another's, so
//! that hipBLASLt cannot find its kernels. Only a variable turns it off.

use zluda_common::rocm;

use super::environment;

const VARIABLE: &str = "AMD_COMGR_CACHE";
/// `AMD_COMGR_ACTION_UNBUNDLE` in version 3, the first with a cache.
const UNBUNDLE: u32 = 0xf;

/// Runs `start_hip`, and leaves the cache off unless the user has chosen.
pub fn without_cache<T>(start_hip: impl FnOnce() -> T) -> T {
    if std::env::var_os(VARIABLE).is_some() {
        return start_hip();
    }
    environment::with(VARIABLE, Some("0"), || {
        let started = start_hip();
        unbundle_nothing();
        started
    })
}

/// The library reads the variable once, in the first action that could use the cache.
fn unbundle_nothing() -> Option<()> {
    type Create = unsafe extern "C" fn(*mut u64) -> u32;
    type Destroy = unsafe extern "C" fn(u64) -> u32;
    type Act = unsafe extern "C" fn(u32, u64, u64, u64) -> u32;
    let (comgr, mut action, mut nothing) = (rocm::loaded_comgr()?, 0, 0);
    // SAFETY: the types are those of its header, and it refuses a handle that is still null.
    unsafe {
        comgr.get::<Create>("amd_comgr_create_action_info").ok()?(&mut action);
        comgr.get::<Create>("amd_comgr_create_data_set").ok()?(&mut nothing);
        comgr.get::<Act>("amd_comgr_do_action").ok()?(UNBUNDLE, action, nothing, nothing);
        comgr.get::<Destroy>("amd_comgr_destroy_data_set").ok()?(nothing);
        comgr.get::<Destroy>("amd_comgr_destroy_action_info").ok()?(action);
    }
    Some(())
}
