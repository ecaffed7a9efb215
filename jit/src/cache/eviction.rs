//! Keeps a cache under its size limit.
//!
//! Listing the cache at every write would be slow, so writers keep a ledger: a file whose length is
//! the number of blocks in use. Appending to it needs no lock, so a stopped process holds nobody
//! up. The ledger is only an estimate, which each eviction corrects.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, SystemTime};

use super::store::{Store, StoredFile, check_file_size_limit, open_trusted};

const BLOCK_SIZE: u64 = 4096;
/// No write takes this long, so an unfinished file of this age has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(10 * 60);

fn blocks(size: u64) -> u64 {
    size.div_ceil(BLOCK_SIZE)
}

/// What a file of this size counts for against the limit.
pub fn size_on_disk(size: u64) -> u64 {
    blocks(size) * BLOCK_SIZE
}

/// What an eviction keeps. Without the room, a full cache would be listed at every write.
fn retained_size(limit: u64) -> u64 {
    limit - limit / 10
}

/// Records a new entry of `size` bytes, and evicts if the cache is now over `limit`. Returns when
/// the last entry to be evicted had been used.
pub(super) fn account(store: &Store, size: u64, limit: u64) -> io::Result<Option<SystemTime>> {
    let mut options = File::options();
    let Ok(mut ledger) =
        open_trusted(&store.ledger_path(), options.append(true).create(true).mode(0o600))
    else {
        return Ok(evict(store, limit)?.newest_evicted);
    };
    let before = ledger.metadata()?.len();
    check_file_size_limit(before + blocks(size))?;
    ledger.write_all(&vec![0; blocks(size) as usize])?;
    let recorded = ledger.metadata()?.len();
    if before > 0 && recorded <= limit / BLOCK_SIZE {
        return Ok(None);
    }
    let Eviction { blocks_left, newest_evicted } = evict(store, limit)?;
    let added_meanwhile = ledger.metadata()?.len().saturating_sub(recorded);
    check_file_size_limit(blocks_left + added_meanwhile)?;
    ledger.set_len(blocks_left + added_meanwhile)?;
    Ok(newest_evicted)
}

struct Eviction {
    blocks_left: u64,
    newest_evicted: Option<SystemTime>,
}

/// Drops the least recently used entries.
fn evict(store: &Store, limit: u64) -> io::Result<Eviction> {
    let (mut entries, unfinished): (Vec<_>, Vec<_>) =
        store.files()?.into_iter().partition(|file| file.key.is_some());
    let is_abandoned =
        |file: &&StoredFile| file.last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
    for file in unfinished.iter().filter(is_abandoned) {
        let _ = fs::remove_file(&file.path);
    }
    let mut in_use: u64 = entries.iter().map(|file| blocks(file.size)).sum();
    let mut newest_evicted = None;
    if in_use > limit / BLOCK_SIZE {
        entries.sort_by_key(|file| file.last_used);
        for file in entries {
            if in_use <= blocks(retained_size(limit)).min(limit / BLOCK_SIZE) {
                break;
            }
            // Another process may have been quicker.
            let _ = fs::remove_file(&file.path);
            in_use -= blocks(file.size);
            newest_evicted = Some(file.last_used);
        }
    }
    Ok(Eviction { blocks_left: in_use, newest_evicted })
}
