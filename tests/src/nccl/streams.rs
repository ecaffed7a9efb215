//! The order of transfers in streams and graphs.

use super::collectives::Collective::*;
use super::collectives::{Buffers, COUNT};
use super::prelude::*;

/// One thread launches each rank's graph in turn, twice.
pub fn capture(team: &Team) {
    let [ring, sum] = [(); 2].map(|()| Buffers::of_labels(team));
    let others = team.each(|_, _| stream());
    let link = |from, to| unsafe {
        let event = event();
        cuEventRecord(event, from).ok();
        cuStreamWaitEvent(to, event, 0).ok();
    };
    team.each(|index, it| unsafe {
        cuStreamBeginCapture_v2(it.stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        link(it.stream, others[index]);
    });
    team.together(|index, it| {
        done(Ring.call(team, it, ring.arrays[index]));
        AllReduce.call(team, &Member { stream: others[index], ..*it }, sum.arrays[index])
    });
    let graphs = team.each(|index, it| unsafe {
        link(others[index], it.stream);
        get(|out| cuStreamEndCapture(it.stream, out))
    });
    let executables = team.each(|index, _| unsafe {
        let executable = get(|out| cuGraphInstantiateWithFlags(out, graphs[index], 0));
        cuGraphDestroy(graphs[index]).ok();
        executable
    });
    [&ring, &sum].into_iter().for_each(|buffers| buffers.expect(team, |_, _| None));
    for _ in 0..2 {
        team.each(|index, it| unsafe { cuGraphLaunch(executables[index], it.stream) }.ok());
        ring.expect(team, Ring.result(team.ranks));
        sum.expect(team, AllReduce.result(team.ranks));
    }
    team.each(|index, _| unsafe { cuGraphExecDestroy(executables[index]) }.ok());
}

/// A group on the legacy stream and another waits for the earlier work of both, and the host does not.
pub fn order(team: &Team) {
    let (labels, [first, second]) =
        (Buffers::of_labels(team), [(); 2].map(|()| Buffers::of_labels(team)));
    let bytes = 4 * COUNT * team.ranks;
    let blocking = team.each(|_, _| blocking_stream());
    // Each input is rubbish until its stream has passed a gate.
    let gates = team.each(|index, it| {
        [(&first, blocking[index]), (&second, it.stream)]
            .map(|(buffers, stream)| {
                let input = buffers.arrays[index].0 as _;
                write(input, &vec![0xff_u8; bytes]);
                (input, stream)
            })
            .map(|(input, stream)| unsafe {
                let gate = Gate::close(stream);
                cuMemcpyDtoDAsync_v2(input, labels.arrays[index].0 as _, bytes, stream).ok();
                gate
            })
    });
    team.together(|index, it| {
        done(AllReduce.call(team, &Member { stream: LEGACY, ..*it }, first.arrays[index]));
        AllGather.call(team, it, second.arrays[index])
    });
    team.each(|_, it| unsafe { cuStreamQuery(it.stream) }.is(CUDA_ERROR_NOT_READY));
    drop(gates);
    second.expect(team, AllGather.result(team.ranks));
    first.expect(team, AllReduce.result(team.ranks));
}

/// A simulated group does nothing, then or later.
pub fn simulation(team: &Team) {
    let [simulated, real] = [(); 2].map(|()| Buffers::of_labels(team));
    let size = size_of::<ncclSimInfo_t>();
    let mut info =
        ncclSimInfo_t { size, magic: 0x7468_5283, version: NCCL_VERSION_CODE, estimatedTime: -1.0 };
    done(unsafe { ncclGroupStart() });
    for collective in [AllReduce, Ring] {
        team.each(|index, it| done(collective.call(team, it, simulated.arrays[index])));
    }
    done(unsafe { ncclGroupSimulateEnd(&mut info) });
    assert!(info.estimatedTime > 0.0);
    [Ring, AllReduce].into_iter().for_each(|collective| collective.check(team, &real));
    simulated.expect(team, |_, _| None);
}
