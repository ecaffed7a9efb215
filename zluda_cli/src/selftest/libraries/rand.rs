//! cuRAND. Each generator has its default seed.

use std::ptr::null_mut;

use anyhow::Result;
use cuda_math_sys::curand::{curandStatus_t as Status, *};
use cuda_math_sys::curand_functions;
use zluda_common::rocm::ROCRAND;

use super::matrix::Matrix;
use super::{Check, Library, Opened, RunsOn, call, signatures};

curand_functions!(signatures);

pub const LIBRARY: Library = Library {
    area: "curand",
    file: "libcurand.so",
    counterpart: ROCRAND,
    checks: &[
        Check { name: "curandGenerate with MTGP32", runs_on: RunsOn::Rocm, run: mtgp32 },
        Check { name: "curandGenerate with Philox", runs_on: RunsOn::AnyKernels, run: philox },
        Check { name: "curandGenerate with XORWOW", runs_on: RunsOn::AnyKernels, run: xorwow },
        Check { name: "curandGenerateNormal", runs_on: RunsOn::AnyKernels, run: normal },
    ],
};

const COUNT: usize = 10_000;

fn mtgp32(opened: &Opened) -> Result<()> {
    words(opened, CURAND_RNG_PSEUDO_MTGP32, &[])
}

fn philox(opened: &Opened) -> Result<()> {
    const PUBLISHED_START: [u32; 4] = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    words(opened, CURAND_RNG_PSEUDO_PHILOX4_32_10, &PUBLISHED_START)
}

fn xorwow(opened: &Opened) -> Result<()> {
    const NVIDIAS_START: [u32; 4] = [0xbd7f_03b6, 0xebc6_3fb7, 0x09fd_3f29, 0xf80d_f3fd];
    words(opened, CURAND_RNG_PSEUDO_XORWOW, &NVIDIAS_START)
}

/// A generator on the device and one on the host.
fn generators(opened: &Opened, kind: curandRngType_t) -> Result<[curandGenerator_t; 2]> {
    let (mut device, mut host) = (null_mut(), null_mut());
    // SAFETY: the pointers are to locals.
    unsafe {
        call!(opened, curandCreateGenerator(&mut device, kind));
        call!(opened, curandCreateGeneratorHost(&mut host, kind));
    }
    Ok([device, host])
}

/// The sequence has this start, and goes on as the host's does.
fn words(opened: &Opened, kind: curandRngType_t, start: &[u32]) -> Result<()> {
    let ([device, host], mut words) = (generators(opened, kind)?, vec![0_u32; COUNT]);
    let array = opened.driver.upload(&words)?;
    // SAFETY: both arrays have the size given.
    unsafe {
        call!(opened, curandGenerate(device, array as _, COUNT));
        call!(opened, curandGenerate(host, words.as_mut_ptr(), COUNT));
    }
    words[..start.len()].copy_from_slice(start);
    let expected = Matrix::new(COUNT, 1, |at, _| words[at].into());
    expected.expect_at::<u32>(opened.driver, array as _, 0.0, "the default seed")
}

fn normal(opened: &Opened) -> Result<()> {
    let [device, host] = generators(opened, CURAND_RNG_PSEUDO_XORWOW)?;
    let mut values = vec![f32::NAN; COUNT];
    let array = opened.driver.upload(&values)?;
    // SAFETY: both arrays have the size given.
    unsafe {
        call!(opened, curandGenerateNormal(device, array as _, COUNT, 3.0, 2.0));
        call!(opened, curandGenerateNormal(host, values.as_mut_ptr(), COUNT, 3.0, 2.0));
    }
    let inputs = "XORWOW's default seed, a mean of 3 and a deviation of 2";
    let expected = Matrix::new(COUNT, 1, |at, _| values[at].into());
    expected.expect_at::<f32>(opened.driver, array as _, 1e-3, inputs)
}
