//! What each process uses of the GPUs. It keeps that in a mapped file, on which it holds a lock
//! that ends with the process however that dies.

use super::folder::Folder;
use crate::agent::{Gpu, MAX_GPUS};
use crate::clock;
use crate::error::{Error, Result};
use crate::memory::{Content, PAGE_SIZE, Pages, READ_WRITE};
use std::fs::{self, File, TryLockError};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[repr(C)]
struct Counters {
    bytes: AtomicU64,
    activity: AtomicU64,
}

type Record = [Counters; MAX_GPUS];

/// In which of 32 consecutive periods a kernel ran. Bit 0 is the latest.
#[derive(Clone, Copy)]
pub struct Activity {
    latest: u32,
    periods: u32,
}

impl Activity {
    const PERIOD_NANOSECONDS: u64 = 16_000_000;

    pub fn idle() -> Self {
        Self { latest: (clock::now() / Self::PERIOD_NANOSECONDS) as u32, periods: 0 }
    }

    fn unpack(bits: u64) -> Self {
        Self { latest: (bits >> 32) as u32, periods: bits as u32 }
    }

    fn pack(self) -> u64 {
        u64::from(self.latest) << 32 | u64::from(self.periods)
    }

    pub fn merge(self, other: Self) -> Self {
        let latest = self.latest.max(other.latest);
        let aged = |it: Self| it.periods.unbounded_shl(latest - it.latest);
        Self { latest, periods: aged(self) | aged(other) }
    }

    /// The latest period is not over, so it does not count.
    pub fn percent(self) -> u32 {
        (self.periods >> 1).count_ones() * 100 / (u32::BITS - 1)
    }
}

/// The record of this process.
pub struct Usage(&'static Record);

/// Device memory that counts as used until this is dropped.
pub struct Charge {
    account: &'static AtomicU64,
    size: u64,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.fetch_sub(self.size, Relaxed);
    }
}

impl Usage {
    pub fn publish(gpus: &[Gpu]) -> Self {
        Self(create_record(gpus).unwrap_or_else(|error| {
            report!("monitors will not see this process: {error}");
            Box::leak(Box::default())
        }))
    }

    /// The limit holds for each process alone, so that tests in parallel do not fail each other.
    pub fn charge(&self, gpu: Gpu, size: u64) -> Result<Charge> {
        let account = &self.0[gpu.index].bytes;
        let add = |used: u64| used.checked_add(size).filter(|&sum| sum <= gpu.model.memory_size);
        account.try_update(Relaxed, Relaxed, add).map_err(|_| Error::OUT_OF_RESOURCES)?;
        Ok(Charge { account, size })
    }

    pub fn available(&self, gpu: Gpu) -> u64 {
        gpu.model.memory_size - self.0[gpu.index].bytes.load(Relaxed)
    }

    pub fn mark_busy(&self, gpu: Gpu) {
        let now = Activity { periods: 1, ..Activity::idle() };
        let mark = |bits| Activity::unpack(bits).merge(now).pack();
        self.0[gpu.index].activity.update(Relaxed, Relaxed, mark);
    }
}

struct MappedRecord(Pages);

impl MappedRecord {
    fn new(file: &File) -> io::Result<Self> {
        const { assert!(size_of::<Record>() as u64 <= PAGE_SIZE) };
        if file.metadata()?.len() != PAGE_SIZE {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let map = || {
            let pages = Pages::new(PAGE_SIZE, PAGE_SIZE, 0, READ_WRITE)?;
            pages.replace(pages.start(), PAGE_SIZE, Content::Shared { file, offset: 0 })?;
            Ok(Self(pages))
        };
        map().map_err(|_: Error| io::Error::last_os_error())
    }

    fn get(&self) -> &Record {
        // SAFETY: the page is mapped and large enough, and a record is all atomics.
        unsafe { &*(self.0.start() as *const Record) }
    }
}

fn create_record(gpus: &[Gpu]) -> io::Result<&'static Record> {
    let folder = Folder::open(gpus)?;
    // Without this, the records of ended processes would pile up until a monitor ran.
    living_processes(&folder)?;
    let path = folder.records().join(format!("{}-{}", std::process::id(), clock::now()));
    let file = File::create_new(path)?;
    file.lock()?;
    // Writing, unlike `set_len`, finds out now if the disk is full.
    io::Write::write_all(&mut &file, &[0; PAGE_SIZE as usize])?;
    // The mapping keeps the file open, and so locked, even if the program closes every descriptor.
    Ok(Box::leak(Box::new(MappedRecord::new(&file)?)).get())
}

pub struct Process {
    pub id: u32,
    record: MappedRecord,
}

impl Process {
    pub fn bytes(&self, gpu: Gpu) -> u64 {
        self.record.get()[gpu.index].bytes.load(Relaxed)
    }

    pub fn activity(&self, gpu: Gpu) -> Activity {
        Activity::unpack(self.record.get()[gpu.index].activity.load(Relaxed))
    }
}

/// Also deletes the records of processes that have ended.
pub fn living_processes(folder: &Folder) -> io::Result<Vec<Process>> {
    let mut processes = Vec::new();
    for entry in fs::read_dir(folder.records())? {
        let entry = entry?;
        let file = File::options().read(true).write(true).open(entry.path())?;
        match file.try_lock() {
            Ok(()) => fs::remove_file(entry.path())?,
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                let name = entry.file_name();
                let id = name.to_str().and_then(|name| name.split('-').next()?.parse().ok());
                // A forked child can keep the lock of a parent that has ended.
                let id = id.filter(|id| fs::exists(format!("/proc/{id}")).unwrap_or(true));
                let record = MappedRecord::new(&file).ok();
                processes.extend(id.zip(record).map(|(id, record)| Process { id, record }));
            }
        }
    }
    Ok(processes)
}
