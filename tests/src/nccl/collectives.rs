//! The values that each collective gives.

use cuda_math_sys::*;

use super::prelude::*;
use crate::algebra::{Number, decode, encode};

/// Odd, so that no part is aligned.
pub const COUNT: usize = 37;

/// Small and positive, so that every type holds their sums, products and means exactly.
pub fn input(rank: usize, index: usize) -> f64 {
    [[2, 4, 2, 6, 4], [4, 2, 2, 2, 4]][rank][index % 5].into()
}

/// Differs for every rank and place.
fn label(rank: usize, index: usize) -> f64 {
    (1000 * (rank + 1) + index) as f64
}

/// The types that can be reduced, each with one that stores small positive numbers in the same way.
const TYPES: [(ncclDataType_t, cudaDataType); 10] = [
    (ncclInt8, CUDA_R_8I),
    (ncclUint8, CUDA_R_8I),
    (ncclInt32, CUDA_R_32I),
    (ncclUint32, CUDA_R_32I),
    (ncclInt64, CUDA_R_64I),
    (ncclUint64, CUDA_R_64I),
    (ncclFloat16, CUDA_R_16F),
    (ncclFloat32, CUDA_R_32F),
    (ncclFloat64, CUDA_R_64F),
    (ncclBfloat16, CUDA_R_16BF),
];

/// Each member's input and output.
pub struct Buffers {
    kind: cudaDataType,
    length: usize,
    pub arrays: Vec<(*const c_void, *mut c_void)>,
}

const UNTOUCHED: f64 = 0.0;

impl Buffers {
    pub fn new(
        team: &Team,
        kind: cudaDataType,
        length: usize,
        values: fn(usize, usize) -> f64,
    ) -> Self {
        let store = |value: &dyn Fn(usize) -> f64| {
            upload(&encode(kind, &Vec::from_iter((0..length).map(|index| value(index).into()))))
        };
        let pair = |_, it: &Member| {
            (store(&|index| values(it.rank, index)) as _, store(&|_| UNTOUCHED) as _)
        };
        Self { kind, length, arrays: team.each(pair) }
    }

    pub fn of_labels(team: &Team) -> Self {
        Self::new(team, CUDA_R_32F, COUNT * team.ranks + 1, label)
    }

    /// Waits, and compares each output with `expected(rank, index)`. None is for what must not change.
    #[track_caller]
    pub fn expect(&self, team: &Team, expected: impl Fn(usize, usize) -> Option<f64>) {
        team.wait();
        let size = encode(self.kind, &[Number::default()]).len();
        for (member, (_, output)) in team.members.iter().zip(&self.arrays) {
            enter(member.device);
            let seen = decode(self.kind, &read(*output as _, self.length * size));
            let expected =
                (0..self.length).map(|index| expected(member.rank, index).unwrap_or(UNTOUCHED));
            let [seen, expected] =
                [Vec::from_iter(seen.iter().map(|it| it.re)), expected.collect()];
            assert_eq!(seen, expected, "rank {}, {:?}", member.rank, self.kind);
            write(*output as _, &vec![0_u8; self.length * size]);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Collective {
    AllReduce,
    Reduce,
    ReduceScatter,
    Broadcast,
    AllGather,
    AllToAll,
    Gather,
    Scatter,
    /// Each rank sends to the next.
    Ring,
}
use Collective::*;

const ALL: [Collective; 9] =
    [AllReduce, Reduce, ReduceScatter, Broadcast, AllGather, AllToAll, Gather, Scatter, Ring];

impl Collective {
    /// The last rank is the root, and the others pass null for what only it has.
    pub fn call(
        self,
        team: &Team,
        it: &Member,
        (from, to): (*const c_void, *mut c_void),
    ) -> ncclResult_t {
        let (comm, stream, root) = (it.communicator, it.stream, team.ranks as i32 - 1);
        let (roots_from, roots_to) =
            if it.rank as i32 == root { (from, to) } else { (null(), null_mut()) };
        let (next, previous) =
            ((it.rank as i32 + 1) % (root + 1), (it.rank as i32 + root) % (root + 1));
        unsafe {
            match self {
                AllReduce => ncclAllReduce(from, to, COUNT, ncclFloat, ncclSum, comm, stream),
                Reduce => ncclReduce(from, roots_to, COUNT, ncclFloat, ncclSum, root, comm, stream),
                ReduceScatter => {
                    ncclReduceScatter(from, to, COUNT, ncclFloat, ncclSum, comm, stream)
                }
                Broadcast => ncclBroadcast(roots_from, to, COUNT, ncclFloat, root, comm, stream),
                AllGather => ncclAllGather(from, to, COUNT, ncclFloat, comm, stream),
                AllToAll => ncclAlltoAll(from, to, COUNT, ncclFloat, comm, stream),
                Gather => ncclGather(from, roots_to, COUNT, ncclFloat, root, comm, stream),
                Scatter => ncclScatter(roots_from, to, COUNT, ncclFloat, root, comm, stream),
                Ring => {
                    done(ncclSend(from, COUNT, ncclFloat, next, comm, stream));
                    ncclRecv(to, COUNT, ncclFloat, previous, comm, stream)
                }
            }
        }
    }

    pub fn result(self, ranks: usize) -> impl Fn(usize, usize) -> Option<f64> {
        move |rank, index| {
            let (root, part, within) = (ranks - 1, index / COUNT, index % COUNT);
            let sum = |index| (0..ranks).map(|rank| label(rank, index)).sum();
            let (value, parts) = match self {
                AllReduce => (sum(index), 1),
                Reduce => (sum(index), usize::from(rank == root)),
                ReduceScatter => (sum(rank * COUNT + index), 1),
                Broadcast => (label(root, index), 1),
                AllGather => (label(part, within), ranks),
                AllToAll => (label(part, rank * COUNT + within), ranks),
                Gather => (label(part, within), if rank == root { ranks } else { 0 }),
                Scatter => (label(root, rank * COUNT + index), 1),
                Ring => (label((rank + root) % ranks, index), 1),
            };
            (part < parts).then_some(value)
        }
    }

    pub fn check(self, team: &Team, buffers: &Buffers) {
        println!("{self:?}");
        team.together(|index, member| self.call(team, member, buffers.arrays[index]));
        buffers.expect(team, self.result(team.ranks));
    }
}

pub fn all(team: &Team) {
    let buffers = Buffers::of_labels(team);
    ALL.into_iter().for_each(|collective| collective.check(team, &buffers));

    // In place, and then with nothing to do.
    team.together(|index, it| unsafe {
        let (from, to) = buffers.arrays[index];
        cuMemcpyDtoDAsync_v2(to as _, from as _, 4 * COUNT, it.stream).ok();
        done(ncclAllReduce(null(), null_mut(), 0, ncclFloat, ncclSum, it.communicator, it.stream));
        ncclBcast(to, COUNT, ncclFloat, team.ranks as i32 - 1, it.communicator, it.stream)
    });
    buffers.expect(team, Broadcast.result(team.ranks));

    // RCCL has other protocols for long arrays.
    let length = 100_003;
    let long = Buffers::new(team, CUDA_R_32F, length, label);
    team.together(|index, it| unsafe {
        let (from, to) = long.arrays[index];
        ncclAllReduce(from, to, length, ncclFloat, ncclSum, it.communicator, it.stream)
    });
    long.expect(team, |_, index| Some((0..team.ranks).map(|rank| label(rank, index)).sum()));
}

pub fn tuned(team: &Team) {
    let (buffers, size) = (Buffers::of_labels(team), size_of::<ncclCollConfig_t>());
    let config = &ncclCollConfig_t {
        size,
        magic: 0xcafe_beef,
        version: 23200,
        maxCTAs: 1,
        ..Default::default()
    };
    for collective in &ALL[..8] {
        team.together(|index, &Member { communicator: comm, stream: on, .. }| unsafe {
            let ((from, to), n, kind, op) = (buffers.arrays[index], COUNT, ncclFloat, ncclSum);
            match collective {
                AllReduce => ncclAllReduceConfig(from, to, n, kind, op, comm, on, config),
                Reduce => ncclReduceConfig(from, to, n, kind, op, 1, comm, on, config),
                ReduceScatter => ncclReduceScatterConfig(from, to, n, kind, op, comm, on, config),
                Broadcast => ncclBroadcastConfig(from, to, n, kind, 1, comm, on, config),
                AllGather => ncclAllGatherConfig(from, to, n, kind, comm, on, config),
                AllToAll => ncclAlltoAllConfig(from, to, n, kind, comm, on, config),
                Gather => ncclGatherConfig(from, to, n, kind, 1, comm, on, null()),
                _ => ncclScatterConfig(from, to, n, kind, 1, comm, on, config),
            }
        });
        buffers.expect(team, collective.result(team.ranks));
    }
}

pub fn every_type_and_operator(team: &Team) {
    type Reference = fn(&[f64]) -> f64;
    let operators: [(_, Reference); 5] = [
        (ncclSum, |values| values.iter().sum()),
        (ncclProd, |values| values.iter().product()),
        (ncclMax, |values| values.iter().copied().fold(f64::MIN, f64::max)),
        (ncclMin, |values| values.iter().copied().fold(f64::MAX, f64::min)),
        (ncclAvg, |values| values.iter().sum::<f64>() / values.len() as f64),
    ];
    for (kind, stored_as) in TYPES {
        let buffers = Buffers::new(team, stored_as, COUNT + 1, input);
        for (op, reference) in operators {
            println!("{kind:?}, {op:?}");
            team.together(|index, it| unsafe {
                let (from, to) = buffers.arrays[index];
                ncclAllReduce(from, to, COUNT, kind, op, it.communicator, it.stream)
            });
            let inputs = |index| Vec::from_iter((0..team.ranks).map(|rank| input(rank, index)));
            buffers.expect(team, |_, index| (index < COUNT).then(|| reference(&inputs(index))));
        }
    }
}

/// Rank `r` scales its values by `r + 2`.
pub fn scaled_sums(team: &Team) {
    let buffers = Buffers::of_labels(team);
    for residence in [ncclScalarHostImmediate, ncclScalarDevice] {
        let on_device = team.each(|_, _| upload(&[f32::NAN]));
        team.together(|index, it| unsafe {
            let (mut factor, comm) = (it.rank as f32 + 2.0, it.communicator);
            let scalar = if residence == ncclScalarDevice {
                on_device[index] as _
            } else {
                (&raw mut factor).cast()
            };
            let op = made(|out| ncclRedOpCreatePreMulSum(out, scalar, ncclFloat, residence, comm));
            // The host's is read at once, and the device's when the sum runs.
            write(on_device[index], &[std::mem::replace(&mut factor, f32::NAN)]);
            let (from, to) = buffers.arrays[index];
            done(ncclAllReduce(from, to, COUNT, ncclFloat, op, comm, it.stream));
            ncclRedOpDestroy(op, comm)
        });
        let sum = |index| (0..team.ranks).map(|rank| (rank + 2) as f64 * label(rank, index)).sum();
        buffers.expect(team, |_, index| (index < COUNT).then(|| sum(index)));
    }
}

pub fn registered_buffers(team: &Team) {
    const SIZE: usize = 4096;
    let mut buffers = Buffers::of_labels(team);
    let registrations = team.each(|index, it| unsafe {
        let output = made(|out| ncclMemAlloc(out, SIZE));
        assert_eq!(
            pointer_attribute::<i32>(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, output as _),
            it.device
        );
        write(output as _, &[0_u8; SIZE]);
        buffers.arrays[index].1 = output;
        made(|out| ncclCommRegister(it.communicator, output, SIZE, out))
    });
    [AllReduce, Ring].into_iter().for_each(|collective| collective.check(team, &buffers));
    let mut windows = vec![null_mut(); team.members.len()];
    team.together(|index, it| unsafe {
        done(ncclCommDeregister(it.communicator, registrations[index]));
        let (output, flags) = (buffers.arrays[index].1, NCCL_WIN_COLL_SYMMETRIC as i32);
        ncclCommWindowRegister(it.communicator, output, SIZE, &mut windows[index], flags)
    });
    AllGather.check(team, &buffers);
    team.each(|index, it| unsafe {
        let output = buffers.arrays[index].1;
        // The release that the tests ran against on NVIDIA's card is older than this function.
        if !zluda_devkit::nvidia::is_under_test() {
            assert_eq!(made(|out| ncclWinGetUserPtr(it.communicator, windows[index], out)), output);
        }
        done(ncclCommWindowDeregister(it.communicator, windows[index]));
        done(ncclMemFree(output));
    });
}
