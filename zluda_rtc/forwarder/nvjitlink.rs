//! nvJitLink's forwarder.

const INTERNAL_ERROR: u32 = 6;

fn makes_cubin(options: &[&str]) -> bool {
    !options.contains(&"ptx")
}

// NVIDIA's header calls the function by a name that holds the toolkit's version.
zluda_rtc::forward! { makes_cubin, INTERNAL_ERROR;
    nvJitLinkCreate
    __nvJitLinkCreate_12_0 __nvJitLinkCreate_12_1 __nvJitLinkCreate_12_2 __nvJitLinkCreate_12_3
    __nvJitLinkCreate_12_4 __nvJitLinkCreate_12_5 __nvJitLinkCreate_12_6 __nvJitLinkCreate_12_7
    __nvJitLinkCreate_12_8 __nvJitLinkCreate_12_9
    __nvJitLinkCreate_13_0 __nvJitLinkCreate_13_1 __nvJitLinkCreate_13_2 __nvJitLinkCreate_13_3
    __nvJitLinkCreate_13_4 __nvJitLinkCreate_13_5 __nvJitLinkCreate_13_6 __nvJitLinkCreate_13_7
    __nvJitLinkCreate_13_8 __nvJitLinkCreate_13_9
}
