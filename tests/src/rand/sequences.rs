//! Seeds, offsets, orderings, streams, graphs and devices.

use zluda_devkit::rocm::Release;

use super::prelude::*;

#[test]
fn philox_starts_with_its_published_test_vector() {
    in_context(|| {
        for side in [Side::Device, Side::Host] {
            let expected = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
            assert_eq!(Generator::new(PHILOX, side).words(4), expected);
        }
    });
}

#[test]
fn the_default_generator_starts_as_nvidias_does() {
    in_context(|| unsafe {
        let [usual, dynamic] =
            [(); 2].map(|()| Generator::new(CURAND_RNG_PSEUDO_DEFAULT, Side::Device));
        done(curandSetGeneratorOrdering(dynamic.raw, CURAND_ORDERING_PSEUDO_DYNAMIC));
        for it in [usual, dynamic] {
            assert_eq!(it.words(4), [0xbd7f_03b6, 0xebc6_3fb7, 0x09fd_3f29, 0xf80d_f3fd]);
        }
    });
}

unsafe fn check_settings(kind: curandRngType_t) {
    let (device, host) = (Generator::new(kind, Side::Device), Generator::new(kind, Side::Host));
    unsafe {
        done(curandSetPseudoRandomGeneratorSeed(host.raw, 1 << 40));
        let expected = host.words(500);
        assert_ne!(device.words(100), expected[..100]);
        // A new seed does not go back to the start, and the same seed changes nothing.
        // Philox's place is then the number of groups of four.
        let place = if kind == PHILOX { 25 } else { 100 };
        for start in [place, place + 100] {
            done(curandSetPseudoRandomGeneratorSeed(device.raw, 1 << 40));
            assert_eq!(device.words(100), expected[start..][..100]);
        }
        done(curandSetGeneratorOffset(device.raw, 7));
        done(curandSetGeneratorOrdering(device.raw, CURAND_ORDERING_PSEUDO_LEGACY));
        done(curandGenerateSeeds(device.raw));
        assert_eq!([device.words(101), device.words(5)].concat(), expected[7..][..106]);
    }
}

#[test]
fn the_device_follows_the_hosts_sequence() {
    in_context(|| {
        [PHILOX, XORWOW, MRG32K3A].into_iter().for_each(|kind| unsafe { check_settings(kind) })
    });
}

#[test]
fn a_mersenne_twister_starts_again_with_each_new_seed_or_ordering() {
    in_context(|| unsafe {
        let it = Generator::new(MTGP32, Side::Device);
        let first = it.words(8);
        done(curandSetPseudoRandomGeneratorSeed(it.raw, 5));
        assert_ne!(it.words(8), first);
        done(curandSetPseudoRandomGeneratorSeed(it.raw, 0));
        assert_eq!(it.words(8), first);
        for ordering in [CURAND_ORDERING_PSEUDO_BEST, CURAND_ORDERING_PSEUDO_DYNAMIC] {
            done(curandSetGeneratorOrdering(it.raw, ordering));
            assert_eq!(it.words(8), first);
        }
    });
}

#[test]
fn work_waits_for_its_stream() {
    in_context(|| unsafe {
        let (it, stream, to) = (Generator::new(PHILOX, Side::Device), stream(), upload(&[0_u32]));
        let expected = Generator::new(PHILOX, Side::Host).words(2)[1];
        it.words(1);
        done(curandSetStream(it.raw, stream));
        let gate = Gate::close(stream);
        done(curandGenerate(it.raw, to as _, 1));
        assert_eq!(word(to), 0);
        drop(gate);
        cuStreamSynchronize(stream).ok();
        assert_eq!(word(to), expected);
    });
}

#[test]
fn queued_poisson_calls_each_use_their_own_lambda() {
    in_context(|| unsafe {
        let (it, stream) = (Generator::new(PHILOX, Side::Device), stream());
        let calls = [3.0, 300.0, 3.0].map(|lambda| (lambda, allocate(4 * 1024)));
        done(curandSetStream(it.raw, stream));
        for (i, (lambda, to)) in calls.into_iter().enumerate() {
            done(curandGeneratePoisson(it.raw, to as _, 1024, lambda));
            if i == 0 {
                cuStreamSynchronize(stream).ok();
                cuLaunchHostFunc(stream, Some(set_slowly), ignored::<u32>().cast()).ok();
            }
        }
        cuStreamSynchronize(stream).ok();
        calls.into_iter().for_each(|(lambda, to)| check_poisson(read(to, 1024), lambda));
    });
}

#[test]
fn each_launch_of_a_graph_draws_new_numbers() {
    Scenario::ours().in_context(|| unsafe {
        for kind in [PHILOX, XORWOW, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32] {
            let (it, stream) = (Generator::new(kind, Side::Device), stream());
            let (expected, to) = (Generator::new(kind, Side::Host).words(8), upload(&[0_u32; 4]));
            done(curandSetStream(it.raw, stream));
            cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
            done(curandGenerate(it.raw, to as _, 4));
            let graph = get(|out| cuStreamEndCapture(stream, out));
            assert_eq!(read::<u32>(to, 4), [0; 4]);
            let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0));
            // Neither of these reaches the graph.
            done(curandSetGeneratorOffset(it.raw, 1000));
            done(curandDestroyGenerator(it.raw));
            for expected in expected.chunks(4) {
                cuGraphLaunch(executable, LEGACY).ok();
                assert_eq!(read::<u32>(to, 4), expected);
            }
            cuGraphExecDestroy(executable).ok();
            cuGraphDestroy(graph).ok();
        }
    });
}

#[test]
fn each_of_two_gpus_gets_the_same_numbers() {
    on_two_gpus(Scenario::on("gfx1100,gfx1030"));
}

/// Debian builds rocRAND 6.4 without gfx1201, and 7.2 without gfx1150.
#[test]
fn so_do_they_when_rocrand_lacks_code_for_one() {
    on_two_gpus(match crate::harness::rocm_release() {
        Release::V6 => Scenario::on("gfx1100,gfx1201").logging(&[
            "rocRAND cannot run on gfx1100 beside a gfx1201",
            "rocRAND has no code for gfx1201",
        ]),
        Release::V7 => {
            Scenario::on("gfx1100,gfx1150").logging(&["rocRAND has no code for gfx1150"])
        }
    });
}

fn on_two_gpus(scenario: Scenario) {
    scenario.in_context(|| unsafe {
        let first = current();
        for ordinal in [0, 1] {
            cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, ordinal))).ok();
            for kind in [MTGP32, PHILOX, CURAND_RNG_QUASI_SOBOL32] {
                let (it, to, own) =
                    (Generator::new(kind, Side::Device), allocate(4 * 300), current());
                // The generator stays with its own context.
                cuCtxSetCurrent(first).ok();
                done(curandGenerate(it.raw, to as _, 300));
                cuCtxSetCurrent(own).ok();
                assert_eq!(read::<u32>(to, 300), Generator::new(kind, Side::Host).words(300));
            }
        }
    });
}
