//! Reading the driver's log.

use std::ffi::{CStr, c_char, c_void};

use cuda_sys::*;
use zluda_common::{Out, copy_text, entry};

use super::arguments::{path, set_if_wanted};
use crate::core::Raw;
use crate::core::logs::{self, JOURNAL, LISTENERS, Listener};
use crate::error::{Error, Result, valid};

#[entry(cuLogsRegisterCallback, before_init)]
fn register(
    function: CUlogsCallback,
    data: *mut c_void,
    out: Option<Out<CUlogsCallbackHandle>>,
) -> Result {
    logs::start();
    let listener = Listener { function: function.ok_or(Error::InvalidValue)?, data: Raw(data) };
    set_if_wanted(out, LISTENERS.insert(|_| listener).ok_or(Error::OutOfMemory)?.0.pointer());
    Ok(())
}

#[entry(cuLogsUnregisterCallback, before_init)]
fn unregister(handle: CUlogsCallbackHandle) -> Result {
    LISTENERS.remove(handle).map(drop).ok_or(Error::InvalidValue)
}

#[entry(cuLogsCurrent, before_init)]
fn current(out: Out<CUlogIterator>, flags: u32) -> Result {
    logs::start();
    valid(flags == 0)?;
    out.write(JOURNAL.lock().end)
}

/// Gives `write` as many whole entries from the iterator on as fit, and moves it past them.
fn dump(
    iterator: Option<&mut CUlogIterator>,
    room: usize,
    write: impl FnOnce(&str) -> Result,
) -> Result {
    let (journal, mut text) = (JOURNAL.lock(), String::new());
    let mut entries = journal.since(iterator.as_deref().copied().unwrap_or(0)).peekable();
    while let Some(entry) = entries.next_if(|entry| text.len() + entry.len() <= room) {
        text += entry;
    }
    write(&text)?;
    valid(!text.is_empty() || entries.len() == 0)?;
    if let Some(iterator) = iterator {
        *iterator = journal.end.wrapping_sub(entries.len() as u32);
    }
    Ok(())
}

#[entry(cuLogsDumpToFile, before_init)]
fn to_file(iterator: Option<&mut CUlogIterator>, file: &CStr, flags: u32) -> Result {
    valid(flags == 0)?;
    dump(iterator, usize::MAX, |text| {
        std::fs::write(path(file), text).map_err(|_| Error::OperatingSystem)
    })
}

#[entry(cuLogsDumpToMemory, before_init)]
unsafe fn to_memory(
    iterator: Option<&mut CUlogIterator>,
    buffer: *mut c_char,
    size: &mut usize,
    flags: u32,
) -> Result {
    valid(flags == 0 && !buffer.is_null() && *size != 0)?;
    dump(iterator, *size - 1, |text| {
        // SAFETY: the program vouches for its buffer.
        *size = unsafe { copy_text(text, buffer, *size) };
        Ok(())
    })
}
