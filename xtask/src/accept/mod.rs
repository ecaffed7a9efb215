//! `cargo xtask accept`: real programs, and checks too long for `cargo xtask test`.

mod blas;
mod blaslt;
mod blender;
mod cudart;
mod cupy;
mod differential;
mod driver;
mod fft;
mod fuzz;
pub mod ggml;
pub mod llama;
mod machine;
pub mod mumax3;
mod numba;
mod nvml;
mod ollama;
mod packaging;
mod ptx;
mod rand;
mod rocm;
mod rtc;
mod samples;
pub mod sim;
mod sonames;
mod sparse;
mod synchronisation;

crate::suite::suites! {
    blas,
    blaslt,
    blender,
    cudart,
    cupy,
    differential,
    driver,
    fft,
    fuzz,
    ggml,
    llama,
    machine,
    mumax3,
    numba,
    nvml,
    ollama,
    packaging,
    ptx,
    rand,
    rocm,
    rtc,
    samples,
    sim,
    sonames,
    sparse,
    synchronisation,
}
