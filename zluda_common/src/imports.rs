//! Redirecting a loaded library's calls to another library.

use std::sync::atomic::{AtomicPtr, Ordering};

use plt_rs::DynamicLibrary;

const PAGE_SIZE: usize = 4096;

/// Where a library keeps the address of a function that it imports.
pub struct Import(&'static AtomicPtr<()>);

/// For each loaded library, its file's name and an address in it.
pub fn libraries() -> Vec<(String, usize)> {
    let describe = |module: &plt_rs::LoadedLibrary| {
        let first = module.load_headers().next()?.virtual_addr();
        Some((module.name().to_owned(), module.addr() + first))
    };
    plt_rs::collect_modules().iter().filter_map(describe).collect()
}

impl Import {
    /// Those of the library that holds `address`.
    ///
    /// # Safety
    /// That library must never be unloaded.
    pub unsafe fn find<const N: usize>(address: usize, names: [&str; N]) -> Option<[Self; N]> {
        let module = plt_rs::collect_modules().into_iter().find(|module| {
            let offset = address.wrapping_sub(module.addr());
            module
                .load_headers()
                .any(|it| offset.wrapping_sub(it.virtual_addr()) < it.memory_size())
        })?;
        let library = DynamicLibrary::initialize(module).ok()?;
        let open = |name: &&str| {
            let slot = library.base_addr() + library.try_find_function(name)?.r_offset as usize;
            let (page, access) = (slot - slot % PAGE_SIZE, libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the slot is an aligned word of the library's data, which others only read
            // or fill in whole.
            unsafe {
                (libc::mprotect(page as *mut _, PAGE_SIZE, access) == 0)
                    .then(|| Self(AtomicPtr::from_ptr(slot as *mut _)))
            }
        };
        names.iter().map(open).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// # Safety
    /// `function` must be able to stand in for the imported one.
    pub unsafe fn redirect(&self, function: *const ()) {
        self.0.store(function.cast_mut(), Ordering::Release);
    }
}
