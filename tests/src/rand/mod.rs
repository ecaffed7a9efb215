//! cuRAND's host API.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

mod discrete;
mod errors;
mod nvidia;
mod recorded;
mod sequences;
mod sobol;
mod statistics;
mod streams;

mod prelude {
    use std::ffi::*;

    pub use cuda_math_sys::curand::*;

    pub use crate::driver::prelude::*;

    macro_rules! declare {
        ($($table:tt)*) => {
            crate::driver::math_library!(c"libcurand.so.10" curandStatus_t $($table)*);
        };
    }
    cuda_math_sys::curand_functions!(declare);

    pub const PHILOX: curandRngType_t = CURAND_RNG_PSEUDO_PHILOX4_32_10;
    pub const XORWOW: curandRngType_t = CURAND_RNG_PSEUDO_XORWOW;
    pub const MRG32K3A: curandRngType_t = CURAND_RNG_PSEUDO_MRG32K3A;
    pub const MTGP32: curandRngType_t = CURAND_RNG_PSEUDO_MTGP32;
    pub const SOBOL: [curandRngType_t; 4] = [
        CURAND_RNG_QUASI_SOBOL32,
        CURAND_RNG_QUASI_SCRAMBLED_SOBOL32,
        CURAND_RNG_QUASI_SOBOL64,
        CURAND_RNG_QUASI_SCRAMBLED_SOBOL64,
    ];

    pub fn is_wide(kind: curandRngType_t) -> bool {
        SOBOL[2..].contains(&kind)
    }

    #[track_caller]
    pub fn done(status: curandStatus_t) {
        assert_eq!(status, CURAND_STATUS_SUCCESS);
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Side {
        Device,
        Host,
    }

    #[derive(Clone, Copy)]
    pub struct Generator {
        pub raw: curandGenerator_t,
        side: Side,
    }

    impl Generator {
        #[track_caller]
        pub fn new(kind: curandRngType_t, side: Side) -> Self {
            let mut raw = null_mut();
            done(match side {
                Side::Device => unsafe { curandCreateGenerator(&mut raw, kind) },
                Side::Host => unsafe { curandCreateGeneratorHost(&mut raw, kind) },
            });
            Self { raw, side }
        }

        /// What `generate` writes. It must leave the value after them alone.
        #[track_caller]
        pub fn draw<T: Copy + Default + PartialEq>(
            self,
            count: usize,
            generate: impl FnOnce(curandGenerator_t, *mut T, usize) -> curandStatus_t,
        ) -> Vec<T> {
            let mut values = vec![T::default(); count + 1];
            if self.side == Side::Host {
                done(generate(self.raw, values.as_mut_ptr(), count));
            } else {
                let address = upload(&values);
                done(generate(self.raw, address as _, count));
                values = read(address, count + 1);
                unsafe { cuMemFree_v2(address) }.ok();
            }
            assert!(values.pop() == Some(T::default()), "it wrote past the end");
            values
        }

        #[track_caller]
        pub fn words(self, count: usize) -> Vec<u32> {
            self.draw(count, |raw, to, count| unsafe { curandGenerate(raw, to, count) })
        }
    }

    unsafe extern "C" {
        safe fn erfc(x: f64) -> f64;
        safe fn lgamma(x: f64) -> f64;
    }

    pub fn normal_cdf(x: f64) -> f64 {
        erfc(-x / 2.0_f64.sqrt()) / 2.0
    }

    /// Kolmogorov's statistic exceeds this for one true sample in 10,000.
    pub const KOLMOGOROV_LIMIT: f64 = 2.23;

    #[track_caller]
    pub fn check_poisson(mut values: Vec<u32>, lambda: f64) {
        values.sort_unstable();
        let (count, spread) = (values.len() as f64, 8.0 * lambda.sqrt() + 8.0);
        let outcomes = (lambda - spread) as u32..=(lambda + spread) as u32;
        assert!(outcomes.contains(&values[0]) && outcomes.contains(values.last().unwrap()));
        let mut expected = 0.0;
        for outcome in outcomes {
            let k = f64::from(outcome);
            expected += (k * lambda.ln() - lambda - lgamma(k + 1.0)).exp();
            let seen = values.partition_point(|value| *value <= outcome) as f64 / count;
            let distance = (seen - expected).abs() * count.sqrt();
            assert!(distance < KOLMOGOROV_LIMIT, "lambda {lambda}: {distance} at {outcome}");
        }
    }
}
