//! Learning that a rank on this machine has gone.
//!
//! RCCL notices a network connection that closes. Ranks on one machine share memory instead, and
//! their kernels would wait for ever. So each keeps a Unix socket to each of the others, which the
//! system closes however the process ends. A rank that leaves in good order first says how much it
//! has done, as the others may have no more need of it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Once;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zluda_common::panic_guard;

use crate::communicator::COMMUNICATORS;
use crate::prelude::*;

/// A process that ends abruptly may have done all its part. This lets the others' last kernels end.
const GRACE: Duration = Duration::from_secs(1);

/// For a rank that has taken its seat to answer there.
const PATIENCE: Duration = Duration::from_secs(30);

/// Names a communicator, alike in all of its ranks.
#[derive(Clone, Copy, Hash)]
pub struct Key(u64);

impl Key {
    pub fn first(id: &ncclUniqueId, rank: i32) -> Self {
        /// With `NCCL_COMM_ID`, every communicator has the same identifier.
        static USES: Mutex<BTreeMap<(u64, i32), u64>> = Mutex::new(BTreeMap::new());
        let key = Self(0).with(id.internal);
        key.with(next(USES.lock().entry((key.0, rank)).or_default()))
    }

    pub fn with(self, more: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one((self, more)))
    }

    fn address(self, seat: usize) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("zluda-nccl-{:016x}-{seat}", self.0))
    }
}

fn next(counter: &mut u64) -> u64 {
    std::mem::replace(counter, *counter + 1)
}

/// How many transfers a rank has started.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Progress {
    rank: i32,
    /// With each peer, or with all ranks.
    transfers: BTreeMap<Option<i32>, u64>,
}

impl Progress {
    fn needs_more_of(&self, other: &Self) -> bool {
        let is_ahead = |ours, theirs| self.transfers.get(&ours) > other.transfers.get(&theirs);
        is_ahead(None, None) || is_ahead(Some(other.rank), Some(self.rank))
    }
}

pub struct Neighbours {
    key: Key,
    /// How many communicators have been made from this one, for each set of excluded ranks.
    children: BTreeMap<Vec<i32>, u64>,
    /// Open until all ranks have started.
    door: Option<UnixListener>,
    /// Each with what has come through it so far.
    links: Vec<(UnixStream, Vec<u8>)>,
    /// None until the communicator has started.
    progress: Option<Progress>,
    departed: Vec<Progress>,
    first_death: Option<Instant>,
    loss: Option<Error>,
}

impl Neighbours {
    /// Takes the first free seat, and calls on the ranks in those before it. Later ones call here.
    pub fn meet(key: Key) -> Self {
        leave_at_exit();
        let (children, mut links, departed) = Default::default();
        let door = Self::take_seat(key, &mut links);
        let door =
            door.inspect_err(|error| log::warn!("NCCL will miss a rank's death: {error}")).ok();
        Self { key, children, door, links, progress: None, departed, first_death: None, loss: None }
    }

    fn take_seat(key: Key, links: &mut Vec<(UnixStream, Vec<u8>)>) -> io::Result<UnixListener> {
        let (mut seat, start) = (0, Instant::now());
        loop {
            let address = key.address(seat)?;
            match UnixListener::bind_addr(&address) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                door => return door.and_then(|door| door.set_nonblocking(true).map(|()| door)),
            }
            // Its owner may be between binding and listening.
            match UnixStream::connect_addr(&address) {
                Err(_) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(1))
                }
                link => {
                    links.extend(trusted(link?));
                    seat += 1;
                }
            }
        }
    }

    pub fn child(&mut self, excluded: &[i32]) -> Key {
        self.key.with((excluded, next(self.children.entry(excluded.into()).or_default())))
    }

    fn admit(&mut self) {
        let callers = self.door.iter().flat_map(|door| door.incoming().map_while(io::Result::ok));
        self.links.extend(callers.filter_map(trusted));
    }

    /// For when RCCL has started the communicator, which it does only once all ranks have come.
    pub fn close_door(&mut self, Place { rank, .. }: Place) {
        self.admit();
        self.door = None;
        self.progress.get_or_insert(Progress { rank, ..Progress::default() });
    }

    pub fn count(&mut self, peers: impl Iterator<Item = Option<i32>>) {
        if let Some(progress) = &mut self.progress {
            peers.for_each(|peer| *progress.transfers.entry(peer).or_default() += 1);
        }
    }

    /// Fails if a rank has died, or has left without doing its part of a transfer.
    pub fn check(&mut self) -> Result {
        self.admit();
        self.links.retain_mut(|(link, farewell)| {
            if link.read_to_end(farewell).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            {
                return true;
            }
            match postcard::from_bytes(farewell) {
                Ok(progress) => self.departed.push(progress),
                Err(_) => _ = self.first_death.get_or_insert_with(Instant::now),
            }
            false
        });
        let is_needed = |other: &&Progress| self.progress.iter().any(|it| it.needs_more_of(other));
        let cause = match self.departed.iter().find(is_needed) {
            Some(Progress { rank, .. }) => {
                format!("rank {rank} left before its part of a transfer")
            }
            None if self.first_death.is_some_and(|time| time.elapsed() > GRACE) => {
                "a rank on this machine has died or aborted".to_owned()
            }
            None => return Ok(()),
        };
        Err(*self.loss.get_or_insert_with(|| Error::explained(ncclRemoteError, cause)))
    }

    /// What the last [check](Self::check) found.
    pub fn known_loss(&self) -> Result {
        self.loss.map_or(Ok(()), Err)
    }

    /// Unless it leaves in good order, the others take it for dead.
    pub fn leave(&mut self, is_in_good_order: bool) {
        let progress = self.progress.as_ref().filter(|_| is_in_good_order && self.loss.is_none());
        let farewell = progress.and_then(|it| postcard::to_stdvec(it).ok()).unwrap_or_default();
        self.door = None;
        for (link, _) in self.links.drain(..) {
            let (bytes, length) = (farewell.as_ptr().cast(), farewell.len());
            // SAFETY: the bytes come with their length.
            unsafe { libc::send(link.as_raw_fd(), bytes, length, libc::MSG_NOSIGNAL) };
            // A forked child may hold the socket too.
            let _ = link.shutdown(std::net::Shutdown::Write);
        }
    }
}

/// Any user can reach these sockets.
fn trusted(link: UnixStream) -> Option<(UnixStream, Vec<u8>)> {
    let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: 0 };
    let (place, mut size) = ((&raw mut peer).cast(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: the record comes with its size.
    let is_ours = unsafe {
        libc::getsockopt(link.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size);
        peer.uid == libc::geteuid()
    };
    (is_ours && link.set_nonblocking(true).is_ok()).then_some((link, Vec::new()))
}

/// Many programs end without destroying their communicators.
fn leave_at_exit() {
    unsafe extern "C" {
        safe fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
    }
    extern "C" fn leave(status: c_int, process: usize) {
        // A forked child inherits the handler, and none of the ranks.
        if process == std::process::id() as usize {
            let all = || COMMUNICATORS.entries().into_iter();
            panic_guard((), || all().for_each(|(_, it)| it.neighbours.lock().leave(status == 0)));
        }
    }
    static ARRANGED: Once = Once::new();
    ARRANGED.call_once(|| _ = on_exit(leave, std::process::id() as usize));
}
