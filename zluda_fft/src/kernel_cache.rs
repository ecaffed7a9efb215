//! Keeping the kernels that rocFFT compiles from one run to the next.
//!
//! rocFFT can keep a database file itself, but trusts whatever it finds there. So its database
//! stays in memory, and a copy of the whole is one entry of our cache, which has a checksum, an
//! owner and a size limit.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use rocm_math_sys::rocfft::Rocfft;
use zluda_common::install;
use zluda_jit::Config;
use zluda_jit::cache::LibraryKernels;

/// Each run reads the whole entry. One that has outgrown this is ignored, and so replaced.
const LARGEST_ENTRY: usize = 32 << 20;
/// A plan that is made faster than this has compiled nothing.
const SHORTEST_COMPILE: Duration = Duration::from_millis(20);

pub struct KernelCache {
    /// None if the user has given rocFFT a file of its own.
    entry: Option<LibraryKernels>,
    /// The size of the database when it was last read or written.
    known_size: usize,
}

impl KernelCache {
    pub fn load(rocfft: &Rocfft) -> Self {
        let has_own_file =
            std::env::var_os("ROCFFT_RTC_CACHE_PATH").is_some_and(|path| !path.is_empty());
        let entry = install::folder().filter(|_| !has_own_file).map(|folder| {
            LibraryKernels::new(&Config::from_env(folder), "rocFFT", &version(rocfft))
        });
        let mut cache = Self { entry, known_size: 0 };
        if let Some(entry) = &cache.entry {
            merge(rocfft, entry);
            cache.known_size = with_database(rocfft, <[u8]>::len).unwrap_or(0);
        }
        cache
    }

    /// Makes a plan, and stores the kernels if that has compiled any.
    pub fn keep_kernels_of<T>(&mut self, rocfft: &Rocfft, create: impl FnOnce() -> T) -> T {
        let (start, plan) = (Instant::now(), create());
        if let Some(entry) = &self.entry
            && start.elapsed() >= SHORTEST_COMPILE
            && with_database(rocfft, <[u8]>::len).is_some_and(|size| size > self.known_size)
        {
            log::info!("rocFFT compiled a plan in {:.3} s", start.elapsed().as_secs_f64());
            // Another process may have stored kernels meanwhile.
            merge(rocfft, entry);
            with_database(rocfft, |database| {
                entry.write(database);
                self.known_size = database.len();
            });
        }
        plan
    }
}

fn version(rocfft: &Rocfft) -> String {
    let mut text = [0_u8; 128];
    // SAFETY: the buffer has this size.
    let _ = unsafe { rocfft.rocfft_get_version_string(text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}

/// Adds the stored kernels to rocFFT's.
fn merge(rocfft: &Rocfft, entry: &LibraryKernels) {
    if let Some(stored) = entry.read().filter(|stored| stored.len() <= LARGEST_ENTRY)
        // SAFETY: the buffer has this size, and rocFFT copies what it needs.
        && let Err(error) = unsafe { rocfft.rocfft_cache_deserialize(stored.as_ptr().cast(), stored.len()) }
    {
        log::info!("ignored rocFFT's stored kernels: {error}");
    }
}

fn with_database<T>(rocfft: &Rocfft, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let (mut start, mut size) = (null_mut(), 0);
    // SAFETY: on success rocFFT gives a buffer of that size, which is ours until we free it.
    unsafe {
        rocfft.rocfft_cache_serialize(&mut start, &mut size).ok()?;
        let result = read(std::slice::from_raw_parts(start.cast(), size));
        let _ = rocfft.rocfft_cache_buffer_free(start);
        Some(result)
    }
}
