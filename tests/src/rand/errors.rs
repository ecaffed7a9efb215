//! Bad input. `nvidia.rs` compares what it can of this with NVIDIA's library.

use super::prelude::*;

#[test]
fn a_destroyed_generator_is_not_initialised() {
    Scenario::ours().in_context(|| unsafe {
        let (destroyed, to) = (Generator::new(PHILOX, Side::Device).raw, allocate(64));
        done(curandDestroyGenerator(destroyed));
        for bad in [destroyed, null_mut(), stream().cast()] {
            let statuses = [
                curandDestroyGenerator(bad),
                curandSetStream(bad, LEGACY),
                curandSetPseudoRandomGeneratorSeed(bad, 1),
                curandSetGeneratorOffset(bad, 1),
                curandSetGeneratorOrdering(bad, CURAND_ORDERING_PSEUDO_BEST),
                curandSetQuasiRandomGeneratorDimensions(bad, 1),
                curandGenerateSeeds(bad),
                curandGenerate(bad, to as _, 2),
                curandGenerateNormal(bad, to as _, 2, 0.0, 1.0),
                curandGeneratePoisson(bad, to as _, 2, 1.0),
                curandDestroyDistribution(bad.cast()),
            ];
            assert_eq!(statuses, [CURAND_STATUS_NOT_INITIALIZED; 11]);
        }
    });
}

#[test]
fn bad_arguments_are_refused_and_cost_no_numbers() {
    in_context(|| unsafe {
        let (it, to) = (Generator::new(PHILOX, Side::Device), allocate(64));
        let (sobol, xorwow) = (SOBOL[2], CURAND_RNG_PSEUDO_XORWOW);
        let [sobol, xorwow, twister] = [sobol, xorwow, CURAND_RNG_PSEUDO_MT19937]
            .map(|kind| Generator::new(kind, Side::Device).raw);
        let wrong_type = [
            curandCreateGenerator(ignored(), curandRngType(7)),
            curandCreateGeneratorHost(ignored(), curandRngType(7)),
            curandSetPseudoRandomGeneratorSeed(sobol, 1),
            curandSetQuasiRandomGeneratorDimensions(it.raw, 1),
            curandSetGeneratorOffset(twister, 1),
            curandGenerate(sobol, to as _, 2),
            curandGenerateLongLong(it.raw, to as _, 2),
        ];
        assert_eq!(wrong_type, [CURAND_STATUS_TYPE_ERROR; 7]);
        let out_of_range = [
            curandSetQuasiRandomGeneratorDimensions(sobol, 0),
            curandSetQuasiRandomGeneratorDimensions(sobol, 20_001),
            curandSetGeneratorOrdering(sobol, CURAND_ORDERING_PSEUDO_BEST),
            curandSetGeneratorOrdering(it.raw, CURAND_ORDERING_QUASI_DEFAULT),
            curandGeneratePoisson(it.raw, to as _, 2, 0.0),
            curandGeneratePoisson(it.raw, to as _, 2, f64::NAN),
            curandGeneratePoisson(it.raw, to as _, 2, 400_001.0),
            curandCreatePoissonDistribution(-1.0, ignored()),
            curandGetDirectionVectors32(ignored(), CURAND_DIRECTION_VECTORS_64_JOEKUO6),
            curandGetDirectionVectors64(ignored(), CURAND_DIRECTION_VECTORS_32_JOEKUO6),
            curandGetProperty(libraryPropertyType(9), ignored()),
        ];
        assert_eq!(out_of_range, [CURAND_STATUS_OUT_OF_RANGE; 11]);
        done(curandSetQuasiRandomGeneratorDimensions(sobol, 3));
        let lengths = [
            curandGenerateUniform(sobol, to as _, 4),
            curandGenerateNormal(xorwow, to as _, 3, 0.0, 1.0),
            curandGenerateLogNormalDouble(xorwow, to as _, 3, 0.0, 1.0),
        ];
        assert_eq!(lengths, [CURAND_STATUS_LENGTH_NOT_MULTIPLE; 3]);
        assert_eq!(curandCreatePoissonDistribution(1.0, null_mut()), CURAND_STATUS_NOT_INITIALIZED);
        assert_eq!(it.words(4), Generator::new(PHILOX, Side::Host).words(4));
    });
}

/// The manual has no status for these.
#[test]
fn so_are_bad_pointers_and_streams() {
    Scenario::ours().in_context(|| unsafe {
        let (it, to) = (Generator::new(PHILOX, Side::Device), allocate(64));
        let out_of_range = [
            curandGetVersion(null_mut()),
            curandGetScrambleConstants32(null_mut()),
            curandCreateGenerator(null_mut(), PHILOX),
            curandGenerate(Generator::new(PHILOX, Side::Host).raw, null_mut(), 2),
            curandGenerate(it.raw, null_mut(), 2),
            curandGenerate(it.raw, ignored(), 1),
            curandGenerate(it.raw, (to + 1) as _, 2),
            curandGenerate(it.raw, to as _, 1 << 30),
            curandGenerate(it.raw, to as _, usize::MAX),
        ];
        assert_eq!(out_of_range, [CURAND_STATUS_OUT_OF_RANGE; 9]);

        let destroyed = stream();
        done(curandSetStream(it.raw, destroyed));
        cuStreamDestroy_v2(destroyed).ok();
        assert_eq!(curandGenerate(it.raw, to as _, 2), CURAND_STATUS_LAUNCH_FAILURE);
        done(curandSetStream(it.raw, LEGACY));
        done(curandGenerate(it.raw, null_mut(), 0));
        assert_eq!(it.words(4), Generator::new(PHILOX, Side::Host).words(4));
    });
}

#[test]
fn an_earlier_fault_is_reported() {
    Scenario::ours().in_context(|| unsafe {
        let (it, to) = (Generator::new(PHILOX, Side::Device), allocate(64));
        launch(kernel(c"give_up"), LEGACY, &[]).ok();
        assert_ne!(cuCtxSynchronize(), CUDA_SUCCESS);
        assert_eq!(curandGenerate(it.raw, to as _, 2), CURAND_STATUS_PREEXISTING_FAILURE);
        done(curandDestroyGenerator(it.raw));
    });
}

#[test]
fn without_a_gpu_only_the_version_is_known() {
    Scenario::ours().with("CUDA_VISIBLE_DEVICES", "").run(|| unsafe {
        assert_eq!(curandCreateGenerator(ignored(), PHILOX), CURAND_STATUS_INITIALIZATION_FAILED);
        let (mut version, mut minor) = (0, 0);
        done(curandGetVersion(&mut version));
        done(curandGetProperty(MINOR_VERSION, &mut minor));
        assert_eq!((version, minor), (10402, 4));
    });
}
