//! Each container that nvcc writes gives back the PTX that went in.

use std::fs;

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_jit::{ErrorKind, Image};

use crate::harness::source;

fn image(toolkit: Toolkit, options: &[&str]) -> Result<Vec<u8>> {
    let nvcc = toolkit.nvcc("image").source(source("squares.cu"));
    Ok(fs::read(nvcc.options(options).build()?)?)
}

fn ptx(bytes: &[u8], capability: u32) -> zluda_jit::Result<String> {
    // SAFETY: nvcc wrote the whole image.
    let image = unsafe { Image::from_ptr(bytes.as_ptr().cast())? };
    Ok(String::from_utf8_lossy(&image.ptx(capability)?).into_owned())
}

fn assert_whole(ptx: &str, target: &str) {
    assert!(ptx.contains(&format!(".target {target}\n")), "{ptx}");
    assert!(ptx.contains(".entry count(") && ptx.contains(".entry square("), "{ptx}");
    assert!(ptx.trim_end().ends_with('}'), "{ptx}");
}

#[test]
fn every_compression_is_read() -> Result<()> {
    for (toolkit, mode) in [
        (Toolkit::Cuda12_9, "--compress-mode=default"),
        (Toolkit::Cuda13, "--compress-mode=default"),
        (Toolkit::Cuda13, "--compress-mode=none"),
    ] {
        assert_whole(&ptx(&image(toolkit, &["-fatbin", mode])?, 80)?, "sm_80");
    }
    Ok(())
}

#[test]
fn a_group_gives_the_member_for_the_capability() -> Result<()> {
    let targets =
        ["90a", "75", "86"].map(|sm| format!("-gencode=arch=compute_{sm},code=compute_{sm}"));
    let group =
        image(Toolkit::Cuda13, &["-fatbin", "-concat", &targets[0], &targets[1], &targets[2]])?;
    assert_whole(&ptx(&group, 80)?, "sm_75");
    assert_whole(&ptx(&group, 90)?, "sm_86");
    Ok(())
}

#[test]
fn a_cubin_has_ptx_only_with_line_information() -> Result<()> {
    let debuggable = ptx(&image(Toolkit::Cuda13, &["-cubin", "-lineinfo"])?, 80)?;
    assert!(debuggable.contains("\n.target sm_80\n") && debuggable.contains(".entry square("));

    let plain = image(Toolkit::Cuda13, &["-cubin"])?;
    assert_eq!(ptx(&plain, 80).unwrap_err().kind, ErrorKind::NoPtx);
    let mut kernels = Image::from_bytes(&plain)?.machine_code_kernels(80)?;
    kernels.sort();
    assert_eq!(kernels, ["count", "square"]);
    Ok(())
}

#[test]
fn randomly_damaged_images_never_panic() -> Result<()> {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    for options in [&["-cubin", "-lineinfo"][..], &["-fatbin", "--compress-mode=default"]] {
        let intact = image(Toolkit::Cuda13, options)?;
        let refused = (0..20_000).filter(|_| {
            let mut damaged = intact.clone();
            for _ in 0..4 {
                damaged[random() % intact.len()] = [0, 0xff, random() as u8][random() % 3];
            }
            let read = |image: Image| image.ptx(80).and(image.machine_code_kernels(80));
            Image::from_bytes(&damaged).and_then(read).is_err()
        });
        assert!((1..20_000).contains(&refused.count()));
    }
    Ok(())
}
