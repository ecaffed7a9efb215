//! No call waits for a stream.

use super::prelude::*;

const COUNT: usize = 64;

/// Makes each kind of call, also after each change of a setting. Gives where the values go.
fn draw_all(kind: curandRngType_t, stream: CUstream, places: CUdeviceptr) {
    let raw = Generator::new(kind, Side::Device).raw;
    let place = |index: usize| (places as usize + 4 * COUNT * index) as *mut f32;
    unsafe {
        done(curandSetStream(raw, stream));
        done(curandGenerateUniform(raw, place(0), COUNT));
        done(curandGeneratePoisson(raw, place(1).cast(), COUNT, 3.0));
        done(curandGeneratePoisson(raw, place(2).cast(), COUNT, 50.0));
        done(match SOBOL.contains(&kind) {
            true => curandSetQuasiRandomGeneratorDimensions(raw, 2),
            false => curandSetPseudoRandomGeneratorSeed(raw, 7),
        });
        done(curandGenerateSeeds(raw));
        done(curandGenerateNormal(raw, place(3), COUNT, 0.0, 1.0));
    }
}

fn check(kinds: &[curandRngType_t]) {
    let room = || upload(&[0_u32; 4 * COUNT]);
    let places = Vec::from_iter(kinds.iter().map(|kind| (*kind, room(), room())));
    let (blocked, other) = (stream(), stream());
    let gate = unsafe { Gate::close(blocked) };
    for &(kind, held, free) in &places {
        draw_all(kind, blocked, held);
        draw_all(kind, other, free);
        unsafe { cuStreamSynchronize(other) }.ok();
    }
    drop(gate);
    unsafe { cuStreamSynchronize(blocked) }.ok();
    for (kind, held, free) in places {
        let values = read::<u32>(held, 4 * COUNT);
        assert_eq!(values, read::<u32>(free, 4 * COUNT), "{kind:?}");
        let mean = |at: usize| values[at * COUNT..][..COUNT].iter().sum::<u32>() / COUNT as u32;
        assert!((2..=3).contains(&mean(1)) && (46..=53).contains(&mean(2)), "{kind:?}");
    }
}

#[test]
fn no_call_waits_for_a_blocked_stream() {
    in_context(|| check(&[XORWOW, MRG32K3A, SOBOL[1], PHILOX]));
}

#[test]
fn nor_does_mtgp32() {
    in_context(|| check(&[MTGP32]));
}

#[test]
fn nor_does_setting_up_mt19937_or_a_generator_on_the_cpu() {
    in_context(|| unsafe {
        let (blocked, place) = (stream(), upload(&[0_u32; COUNT]));
        // It never opens, as MT19937's kernels are too slow for the software GPU.
        std::mem::forget(Gate::close(blocked));
        let twister = Generator::new(CURAND_RNG_PSEUDO_MT19937, Side::Device).raw;
        done(curandSetStream(twister, blocked));
        done(curandGenerate(twister, place as _, COUNT));

        let (on_cpu, mut values) = (Generator::new(MTGP32, Side::Host), [0; COUNT]);
        done(curandGenerate(on_cpu.raw, values.as_mut_ptr(), COUNT));
        assert!(values.windows(2).all(|pair| pair[0] != pair[1]));
        cuStreamQuery(blocked).is(CUDA_ERROR_NOT_READY);
    });
}
