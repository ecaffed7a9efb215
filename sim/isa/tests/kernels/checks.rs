//! Faults, counters, and a planted bug for each check beside the same code without it.

use crate::harness::{Module, Setup, kernel, kernels};
use crate::llvm::assemble;
use std::collections::BTreeSet;
use zluda_sim_isa::{Access, Counters, Fault, FaultKind};

fn run(processor: &str, body: &str, setup: Setup) -> Result<Counters, Fault> {
    kernels(processor, false, &[source(body)]).run("k0", setup, &mut [0u32; 64])
}

/// `v1` is four times the work-item's number, `v2` is zero and `s3` is the wave's number.
fn source(body: &str) -> String {
    let prologue = "v_lshlrev_b32 v1, 2, v0; v_mov_b32 v2, 0; v_readfirstlane_b32 s3, v0; s_lshr_b32 s3, s3, 5";
    format!("{prologue}; {body}").replace("; ", "\n")
}

/// Each body has a choice `{bug|fix}`, and the words that the report of the bug must have.
fn catches(processor: &str, setup: Setup, cases: &[(&str, &str)]) {
    let bodies = cases.iter().flat_map(|(body, _)| {
        let [before, bug, fix, after] = body.split(['{', '|', '}']).collect::<Vec<_>>()[..] else {
            panic!("{body}")
        };
        [bug, fix].map(|choice| source(&format!("{before}{choice}{after}")))
    });
    let module = kernels(processor, false, &bodies.collect::<Vec<_>>());
    for (index, (body, words)) in cases.iter().enumerate() {
        for seed in 1..=3 {
            let setup = Setup { check_seed: Some(seed), ..setup };
            let [bug, fix] = [0, 1].map(|choice| {
                module.run(&format!("k{}", 2 * index + choice), setup, &mut [0u32; 64])
            });
            assert!(
                bug.as_ref().is_err_and(|fault| fault.to_string().contains(words)),
                "{body}: {bug:?}"
            );
            assert!(fix.is_ok(), "{body}: {fix:?}");
        }
    }
}

const TWO_WAVES: Setup = Setup::new(64, 64);

#[test]
#[rustfmt::skip]
fn missing_waits_are_reported() {
    catches("gfx1100", TWO_WAVES, &[
        ("global_load_b32 v4, v1, s[0:1]; global_load_b32 v5, v1, s[0:1]; s_waitcnt vmcnt(1); v_mov_b32 v6, {v5|v4}", "v5 is used without a wait for a vector memory load"),
        ("ds_load_b64 v[4:5], v2; s_waitcnt {vmcnt|lgkmcnt}(0); s_branch 0; v_mov_b32 v5, 0", "v5 is used without a wait for an LDS access"),
        ("s_load_b32 s8, s[0:1], 0; s_load_b32 s9, s[0:1], 0; s_waitcnt lgkmcnt({1|0}); s_mov_b32 s10, s8", "s8 is used without a wait for a scalar load"),
        ("s_sendmsg_rtn_b32 s8, 0x83; s_sendmsg_rtn_b32 s9, 0x83; s_waitcnt lgkmcnt(1); s_mov_b32 s10, {s9|s8}", "s9 is used without a wait for a message"),
        ("s_sendmsg_rtn_b32 s8, 0x83; s_load_b32 s9, s[0:1], 0; s_waitcnt lgkmcnt({1|0}); s_mov_b32 s10, s8", "s8 is used"),
        ("v_mov_b32 v4, s0; v_mov_b32 v5, s1; flat_load_b32 v6, v[4:5]; s_waitcnt vmcnt(0) {|lgkmcnt(0)}; v_mov_b32 v7, v6", "v6 is used"),
        ("global_load_b32 v4, v1, s[0:1]; {ds_load_b32 v4, v1|global_load_b32 v4, v1, s[0:1]}", "v4 is used"),
        ("global_load_d16_hi_b16 v4, v1, s[0:1]; v_mov_b16 v5.l, v4.{h|l}", "v4 is used"),
    ]);
    catches("gfx1030", TWO_WAVES, &[("global_load_dword v4, v1, s[0:1]; s_waitcnt vmcnt({16|0}); v_mov_b32 v5, v4", "v4 is used")]);
    catches("gfx1201", TWO_WAVES, &[
        ("s_load_b32 s8, s[0:1], 0; s_wait_{ds|km}cnt 0; s_mov_b32 s10, s8", "s8 is used"),
        ("global_load_b32 v4, v1, s[0:1]; s_wait_loadcnt_dscnt {0x100|1}; v_mov_b32 v5, v4", "v4 is used"),
    ]);
}

#[test]
#[rustfmt::skip]
fn lds_races_are_reported() {
    catches("gfx1100", TWO_WAVES, &[
        ("ds_store_b32 v1, v0; s_waitcnt 0; {s_nop 0|s_barrier}; v_xor_b32 v1, 128, v1; ds_load_b32 v4, v1", "with no barrier between"),
        ("ds_load_b32 v4, v2; s_waitcnt 0; {s_nop 0|s_barrier}; ds_store_b32 v1, v0", "LDS byte 0"),
        // Waves may store one value to one place, and different values to the bytes of one dword.
        ("v_mov_b32 v4, {s3|7}; ds_store_b32 v2, v4", "writes LDS byte 0"),
        ("v_mov_b32 v4, s3; ds_store_b{16|8} v4, v0", "writes LDS byte 1"),
    ]);
}

#[test]
#[rustfmt::skip]
fn scalar_loads_of_what_the_dispatch_wrote_are_reported() {
    const STALE: &str = "the scalar cache may hold the old value";
    // Wave 1 writes, and wave 0 loads.
    let across = |write: &str, between: &str, load: &str| format!(
        "s_cmp_eq_u32 s3, 0; s_cbranch_scc1 1f; {write}; s_waitcnt 0; s_barrier; s_endpgm; 1: {between}; {load}"
    );
    let store = "global_store_b32 v2, v0, s[0:1] offset:64";
    let load = "s_load_b32 s8, s[0:1], 64";
    let cases = [
        format!("{store}; s_load_b32 s8, s[0:1], {{64|68}}"),
        format!("{store}; s_load_b128 s[8:11], s[0:1], {{52|48}}"),
        format!("{store}; {load} {{|glc}}"),
        format!("{store}; {{s_nop 0|s_mov_b32 exec_lo, 0}}; {load}"),
        format!("s_barrier; {{{store}; s_nop 0|s_nop 0}}; {load}; s_waitcnt 0; s_barrier; {store}"),
        format!("global_store_b8 v2, v0, s[0:1] offset:{{67|68}}; {load}"),
        "v_and_b32 v1, 124, v1; global_store_b32 v1, v0, s[0:1] offset:4; s_load_b32 s8, s[0:1], {128|132}".into(),
        "v_and_b32 v1, 120, v1; global_store_b32 v1, v0, s[0:1]; s_load_b32 s8, s[0:1], {64|68}".into(),
        "s_mov_b32 s2, 256; s_mov_b32 s3, 0x31016000; buffer_store_b32 v0, off, s[0:3], 0 offset:64; s_buffer_load_b32 s8, s[0:3], {64|60}".into(),
        across(store, "s_barrier; buffer_gl0_inv; buffer_gl1_inv", "s_load_b32 s8, s[0:1], {64|60}"),
        across(store, "{s_dcache_inv; s_barrier|s_barrier; s_dcache_inv}; s_waitcnt 0", load),
        across("global_atomic_{add_u32 v2, v0|cmpswap_b32 v2, v[0:1]}, s[0:1] offset:64", "s_barrier", load),
        // Until the wave has seen a flag, it could as well have come first.
        across(store, "s_mov_b32 s9, 2000; 2: s_sub_u32 s9, s9, 1; s_cbranch_scc0 2b; global_load_b32 v4, v2, s[0:1] {glc|}", load),
    ];
    catches("gfx1100", TWO_WAVES, &cases.each_ref().map(|body| (body.as_str(), STALE)));
    catches("gfx1030", TWO_WAVES, &[("global_store_dword v2, v0, s[0:1]; s_load_dword s8, s[0:1], 0 {|glc dlc}", STALE)]);
    catches("gfx1201", TWO_WAVES, &[
        (&format!("{store}; {load} {{|scope:SCOPE_DEV}}"), STALE),
        (&format!("{store}; s_load_u8 s8, s[0:1], {{67|63}}"), STALE),
    ]);
}

#[test]
fn a_stale_scalar_load_names_the_byte_that_another_work_group_wrote() {
    let body = "s_cmp_eq_u32 s2, 0; s_cbranch_scc0 1f; global_store_b8 v2, v0, s[0:1] offset:6; s_endpgm; \
                1: buffer_gl1_inv; s_load_b64 s[8:9], s[0:1], 0";
    let mut memory = [0u32; 2];
    let module = kernels("gfx1100", false, &[source(body)]);
    let fault = module.run("k0", Setup::new(64, 32).checked(), &mut memory).unwrap_err();
    let address = format!("address {:#x},", memory.as_ptr().addr() + 6);
    assert!(fault.to_string().contains(&address) && fault.workgroup == [1, 0, 0], "{fault}");
}

#[test]
#[rustfmt::skip]
fn the_descriptor_is_the_limit() {
    catches("gfx1100", TWO_WAVES, &[
        ("v_mov_b32 v{48|47}, 0", "uses v48, but the kernel has 48 VGPRs"),
        ("s_mov_b32 m0, {8|7}; v_movreld_b32 v40, 0", "M0 indexes register 48"),
        ("ds_store_b32 v1, v0 offset:{772|768}", "of the 1024 bytes of LDS"),
        ("scratch_store_b64 off, v[0:1], off offset:{60|56}", "64 bytes of scratch"),
        ("global_atomic_add_u32 v1, v0, s[0:1] offset:{2|0}", "misaligned"),
    ]);
}

#[test]
#[rustfmt::skip]
fn deadlocked_barriers_are_reported() {
    // Wave 0 spins on a flag that wave 1 sets on the far side of the barrier, or the near side.
    catches("gfx1100", TWO_WAVES, &[(
        "ds_store_b32 v2, v2; s_waitcnt 0; s_barrier; s_cmp_eq_u32 s3, 0; s_cbranch_scc1 1f; {s_barrier|s_nop 0}; ds_add_u32 v2, v0; s_endpgm; \
         1: ds_add_rtn_u32 v4, v2, v2; s_waitcnt 0; v_cmp_eq_u32 vcc_lo, 0, v4; s_cbranch_vccnz 1b",
        "deadlock: 1 of 2 waves wait at a barrier",
    )]);
    catches("gfx1201", TWO_WAVES, &[("s_cmp_eq_u32 s3, {0|2}; s_cbranch_scc1 1; s_barrier_signal -1; s_barrier_wait -1", "deadlock: 2 of 2")]);
    let long_wait = "s_mul_i32 s8, s3, 2000000; 1: s_sub_u32 s8, s8, 1; s_cbranch_scc0 1b; s_barrier";
    run("gfx1100", long_wait, TWO_WAVES.checked()).unwrap();
}

#[test]
fn atomics_that_pcie_lacks_are_reported() {
    let cases = [
        ("global_atomic_{max|add}_u32 v1, v0, s[0:1]", "PCIe"),
        ("global_atomic_{add_f32|swap_b32} v1, v0, s[0:1]", "PCIe"),
    ];
    catches("gfx1100", Setup { across_pcie: true, ..TWO_WAVES }, &cases);
    let at_device_scope = [("global_atomic_{max|add}_u32 v1, v0, s[0:1] scope:SCOPE_DEV", "PCIe")];
    catches("gfx1201", Setup { across_pcie: true, ..TWO_WAVES }, &at_device_scope);
    run("gfx1100", "global_atomic_max_u32 v1, v0, s[0:1]", TWO_WAVES.checked()).unwrap();
}

#[test]
fn unreplicated_wmma_inputs_are_reported() {
    let body = "v_and_b32 v4, {31|15}, v0; v_mov_b32 v5, 0; v_wmma_i32_16x16x16_iu4 v[8:15], v[4:5], v[4:5], 0";
    catches("gfx1100", TWO_WAVES, &[(body, "lanes 16 to 31 of WMMA matrix A")]);
}

#[test]
fn the_seed_decides_the_order_of_waves() {
    let body = "s_mov_b32 exec_lo, 1; v_mov_b32 v4, 1; global_atomic_add_u32 v4, v2, v4, s[0:1] glc; s_waitcnt 0; \
                v_lshlrev_b32 v4, 2, v4; global_store_b32 v4, v0, s[0:1] offset:4";
    let module = kernels("gfx1100", false, &[source(body)]);
    let order = |seed| {
        let mut memory = [0u32; 9];
        module
            .run("k0", Setup { check_seed: Some(seed), ..Setup::new(256, 256) }, &mut memory)
            .unwrap();
        memory
    };
    assert_eq!(order(4), order(4));
    assert!((0..8).map(order).collect::<BTreeSet<_>>().len() > 4);
}

#[test]
fn faults_name_their_cause() {
    let fault = |body| run("gfx1100", body, TWO_WAVES).unwrap_err();
    let past_the_end = fault("global_store_b32 v1, v0, s[0:1] offset:1");
    assert!(matches!(past_the_end.kind, FaultKind::Memory { access: Access::Write, .. }));
    assert_eq!(past_the_end.wave, 1);
    let into_code = fault("s_getpc_b64 s[8:9]; global_store_b32 v2, v0, s[8:9]");
    assert_eq!(into_code.kind, FaultKind::Memory { address: into_code.pc, access: Access::Write });
    let nowhere = FaultKind::Memory { address: 16, access: Access::Execute };
    assert_eq!(fault("s_mov_b64 s[8:9], 16; s_setpc_b64 s[8:9]").kind, nowhere);
    assert_eq!(fault("s_trap 2").kind, FaultKind::Trap(2));
    assert!(fault(".long 0xffffffff").to_string().starts_with("ffffffff "));
    assert!(
        fault("s_sethalt 1")
            .to_string()
            .starts_with("s_sethalt (bf820001) is not simulated for gfx1100")
    );
    let too_large = run("gfx1100", "", Setup::new(2048, 2048)).unwrap_err();
    assert!(matches!(too_large.kind, FaultKind::Dispatch(_)));
}

#[test]
#[rustfmt::skip]
fn one_byte_outside_an_allocation_faults() {
    let known = "global_load_b32 v3, v2, s[0:1]; s_waitcnt 0";
    let cases = [
        "global_load_b32 v4, v1, s[0:1] offset:{1|0}", "global_load_b32 v4, v1, s[0:1] offset:{-1|0}",
        "global_load_u16 v4, v1, s[0:1] offset:{3|2}", "global_store_b8 v1, v0, s[0:1] offset:{4|3}",
        "global_load_b128 v[4:7], v2, s[0:1] offset:{241|240}", "s_load_b64 s[8:9], s[0:1], {252|248}",
    ].map(|body| format!("{known}; {body}"));
    catches("gfx1100", TWO_WAVES, &cases.each_ref().map(|body| (body.as_str(), "the GPU may not")));
}

#[test]
fn a_load_beyond_the_lds_gives_zero_or_when_checked_garbage() {
    let body = "v_mov_b32 v4, 7; ds_store_b32 v1, v4 offset:1020; ds_load_b32 v5, v1 offset:1020; s_waitcnt 0; global_store_b32 v1, v5, s[0:1]";
    let mut memory = [1u32; 32];
    kernels("gfx1100", false, &[source(body)]).run("k0", Setup::new(32, 32), &mut memory).unwrap();
    assert_eq!(memory[..3], [7, 0, 0]);
    let checked = source(&body.replace("ds_store_b32 v1", "ds_store_b32 v2"));
    kernels("gfx1100", false, &[checked])
        .run("k0", Setup::new(32, 32).checked(), &mut memory)
        .unwrap();
    assert!(memory[0] == 7 && f32::from_bits(memory[1]).is_nan());
}

#[test]
fn a_work_group_must_fit_in_the_registers() {
    let text = kernel("gfx1030", false, "wide", "").replace("free_vgpr 48", "free_vgpr 129");
    let module = Module::link("gfx1030", &assemble("gfx1030", false, &text));
    module.run("wide", Setup::new(896, 896), &mut [0u32]).unwrap();
    let fault = module.run("wide", Setup::new(897, 897), &mut [0u32]).unwrap_err();
    assert!(fault.to_string().starts_with("only 28 waves"), "{fault}");
}

#[test]
fn storage_starts_as_garbage() {
    let body = "ds_load_b32 v4, v2; scratch_load_b32 v5, off, off; v_mov_b32 v6, s20; s_waitcnt 0; global_store_b128 v2, v[4:7], s[0:1]";
    let mut memory = [0f32; 4];
    kernels("gfx1100", false, &[source(body)]).run("k0", TWO_WAVES, &mut memory).unwrap();
    assert!(memory.iter().all(|value| value.is_nan()), "{memory:?}");
}

#[test]
fn counters_count_each_kind() {
    let body = "v_rcp_f32 v4, v0; v_cvt_f64_u32 v[6:7], v0; ds_store_b32 v1, v0; s_barrier; \
                scratch_store_b32 off, v0, off; v_and_b32 v1, 4, v1; v_lshlrev_b32 v1, 5, v1; \
                global_load_b32 v8, v1, s[0:1]; global_store_b32 v2, v0, s[0:1]; global_atomic_add_u32 v2, v0, s[0:1]";
    let counters = run("gfx1100", body, Setup { count: true, ..TWO_WAVES }).unwrap();
    #[rustfmt::skip]
    let for_each_wave = Counters {
        waves: 1, instructions: 17, salu: 1, smem: 1, valu: 5, valu_f64: 1, valu_transcendental: 1,
        wmma: 0, lds: 1, vmem: 3, scratch: 1, branch: 1, barrier: 1, wait: 1,
        load_transactions: 2, store_transactions: 1, atomic_transactions: 1,
    };
    let mut expected = for_each_wave;
    expected += for_each_wave;
    assert_eq!(counters, expected);
}
