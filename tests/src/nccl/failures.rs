//! What rank 0 sees when rank 1, in another process, goes away.

use super::collectives::Buffers;
use super::collectives::Collective::*;
use super::prelude::*;

/// Starts a sum that no other rank joins, hears of that, and frees the stream by aborting.
fn survive(team: &Team, buffers: &Buffers) {
    let it = team.members[0];
    // The failure may be known already.
    let status = AllReduce.call(team, &it, buffers.arrays[0]);
    assert!([ncclSuccess, ncclRemoteError].contains(&status), "{status:?}");
    let failure = eventually(|| Some(state(it.communicator)).filter(|state| *state != ncclSuccess));
    assert_eq!(failure, ncclRemoteError, "{}", last_error());
    done(unsafe { ncclCommAbort(it.communicator) });
    team.wait();
}

/// A rank that has done its part may leave. It is missed once there is more for it to do.
pub fn departure(world: &Team) {
    let Member { communicator, rank, .. } = world.members[0];
    let team =
        Team::of(&[made(|out| unsafe { ncclCommSplit(communicator, 0, 0, out, null_mut()) })]);
    let buffers = Buffers::of_labels(&team);
    AllReduce.check(&team, &buffers);
    if rank == 1 {
        done(unsafe { ncclCommDestroy(team.members[0].communicator) });
    }
    // Rank 1 has left by the time that this ends.
    AllReduce.check(world, &buffers);
    if rank == 0 {
        done(state(team.members[0].communicator));
        survive(&team, &buffers);
        assert!(last_error().contains("rank 1 left"), "{}", last_error());
    }
}

pub fn death(team: &Team) {
    let buffers = Buffers::of_labels(team);
    AllReduce.check(team, &buffers);
    if team.members[0].rank == 1 {
        eventually(|| std::fs::metadata("may-die").ok());
        report_success(1);
        unsafe { libc::raise(libc::SIGKILL) };
    }
    done(state(team.members[0].communicator));
    std::fs::write("may-die", "").unwrap();
    survive(team, &buffers);

    // The GPU is still of use.
    let id = made(|out| unsafe { ncclGetUniqueId(out) });
    let alone = Team::of(&[made(|out| unsafe { ncclCommInitRank(out, 1, id, 0) })]);
    AllReduce.check(&alone, &Buffers::of_labels(&alone));
    alone.end();
}
