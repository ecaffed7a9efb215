//! Values that each copy of NVIDIA's runtime keeps in a context. Their destructors are how it
//! learns of a reset.

use std::ffi::c_void;

use cuda_sys::CUcontext;
use parking_lot::RwLock;
use zluda_common::Handle;

use super::Raw;

pub type Destructor = unsafe extern "C" fn(CUcontext, key: *mut c_void, value: *mut c_void);

#[derive(Default)]
pub struct LocalStorage(RwLock<Vec<Entry>>);

struct Entry {
    key: Raw<c_void>,
    value: Raw<c_void>,
    destructor: Option<Destructor>,
}

impl LocalStorage {
    pub fn get(&self, key: *mut c_void) -> Option<*mut c_void> {
        self.0.read().iter().find(|entry| entry.key.0 == key).map(|entry| entry.value.0)
    }

    /// # Safety
    /// The destructor must stay callable with this key and value until the entry is removed.
    pub unsafe fn put(&self, key: *mut c_void, value: *mut c_void, destructor: Option<Destructor>) {
        let mut entries = self.0.write();
        entries.retain(|entry| entry.key.0 != key);
        entries.push(Entry { key: Raw(key), value: Raw(value), destructor });
    }

    /// Forgets an entry without calling its destructor.
    pub fn remove(&self, key: *mut c_void) {
        self.0.write().retain(|entry| entry.key.0 != key);
    }

    pub fn destroy_all(&self, context: Handle) {
        // A destructor may call back into the driver, so the lock must be free by then.
        let entries = std::mem::take(&mut *self.0.write());
        for Entry { key, value, destructor } in entries {
            if let Some(destructor) = destructor {
                // SAFETY: whoever stored the entry vouched for this call.
                unsafe { destructor(context.pointer(), key.0, value.0) };
            }
        }
    }
}
