//! NVRTC's forwarder.

const INTERNAL_ERROR: u32 = 11;

/// A real architecture gives a cubin, unless the output is for link-time optimisation.
fn makes_cubin(options: &[&str]) -> bool {
    let is_real = |option: &&str| {
        let value = option.strip_prefix("arch").or(option.strip_prefix("gpu-architecture"));
        value.unwrap_or(option).trim_start_matches(['=', ' ']).starts_with("sm_")
    };
    options.iter().any(is_real)
        && !options.iter().any(|it| matches!(*it, "dlto" | "dlink-time-opt"))
}

zluda_rtc::forward! { makes_cubin, INTERNAL_ERROR; nvrtcCompileProgram }
