//! Instructions that plain arithmetic does not compile to, with results worked out from the manuals.

use crate::harness::{Setup, kernels};

/// Code that leaves a result in `v1`, and that result for each lane. It starts with the lane's
/// number in `v0`, `KEPT` in `v1`, 100 plus the lane in `v2`, and four times the lane in `v3`.
/// `s[4:7]` is a raw buffer of 40 bytes, in which each byte is 128 plus its offset.
type Case = (&'static str, fn(u32) -> u32);

const KEPT: u32 = 0xaaaa_bbbb;

fn bytes_from(offset: u32) -> u32 {
    0x8382_8180 + 0x0101_0101 * offset
}

fn check(processor: &str, wave64: bool, cases: &[Case]) {
    let store = if processor < "gfx11" { "global_store_dword" } else { "global_store_b32" };
    let (exec, lanes) = if wave64 { ("b64 exec", 64) } else { ("b32 exec_lo", 32) };
    let wrap = |(body, _): &Case| {
        format!(
            "v_mov_b32 v1, {KEPT}\nv_add_nc_u32 v2, 100, v0\nv_lshlrev_b32 v3, 2, v0
            s_mov_b64 s[4:5], s[0:1]\ns_mov_b32 s6, 40\ns_mov_b32 s7, 0x31004000
            {}\ns_waitcnt 0\ns_mov_{exec}, -1\nv_lshlrev_b32 v3, 2, v0\n{store} v3, v1, s[0:1] offset:256",
            body.replace("; ", "\n")
        )
    };
    let module = kernels(processor, wave64, &cases.iter().map(wrap).collect::<Vec<_>>());
    let mut failures = Vec::new();
    for (index, (body, expected)) in cases.iter().enumerate() {
        for setup in Setup::new(lanes, lanes as u16).both_ways() {
            let mut memory: Vec<u32> =
                (0..128).map(|index| if index < 32 { bytes_from(4 * index) } else { 0 }).collect();
            let outcome = module.run(&format!("k{index}"), setup, &mut memory).map(drop);
            let wrong = (0..lanes).find(|&lane| memory[64 + lane as usize] != expected(lane));
            if let Some(lane) = wrong.or(outcome.is_err().then_some(0)) {
                let (got, wanted) = (memory[64 + lane as usize], expected(lane));
                failures
                    .push(format!("{body}: {outcome:?}, lane {lane} is {got:#x}, not {wanted:#x}"));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{processor}:\n{}", failures.join("\n"));
}

#[rustfmt::skip]
const ACROSS_LANES: &[Case] = &[
    ("v_mov_b32 v1, v2 quad_perm:[3,3,0,1]", |i| 100 + (i & !3) + [3, 3, 0, 1][i as usize % 4]),
    ("v_mov_b32 v1, v2 row_shl:3", |i| if i % 16 < 13 { 103 + i } else { KEPT }),
    ("v_add_nc_u32 v1, v2, v0 row_shr:2 bound_ctrl:1", |i| if i % 16 < 2 { i } else { 98 + 2 * i }),
    ("v_mov_b32 v1, v2 row_ror:5 row_mask:0x6 bank_mask:0x5", |i| if (16..48).contains(&i) && i & 4 == 0 { 100 + (i & !15) + (i + 11) % 16 } else { KEPT }),
    ("v_mov_b32 v1, v2 row_mirror; v_mov_b32 v1, v1 row_half_mirror", |i| 100 + (i ^ 8)),
    ("v_mov_b32 v1, v2 row_share:7", |i| 107 + (i & !15)),
    ("s_mov_b32 exec_lo, 0xfffffffd; v_mov_b32 v1, v2 row_xmask:1", |i| if i < 2 { KEPT } else { 100 + (i ^ 1) }),
    ("s_mov_b32 exec_lo, 0xfffffffd; v_mov_b32 v1, v2 row_xmask:1 fi:1", |i| if i == 1 { KEPT } else { 100 + (i ^ 1) }),
    ("s_mov_b32 exec_lo, 0xffffff7f; v_mov_b32 v1, v2 dpp8:[7,6,5,4,3,2,1,0]", |i| match i { 0 => 0, 7 => KEPT, _ => 100 + (i ^ 7) }),
    ("s_mov_b32 s8, 0x87654321; s_mov_b32 s9, 0x0fedcba9; v_permlane16_b32 v1, v2, s8, s9", |i| 100 + (i & !15) + (i + 1) % 16),
    ("v_permlanex16_b32 v1, v2, 0, -1", |i| 100 + (i & !15 ^ 16) + if i % 16 < 8 { 0 } else { 15 }),
    ("s_mov_b32 exec_lo, 0xfffffff7; v_xor_b32 v4, 8, v3; ds_bpermute_b32 v1, v4, v2 offset:4", |i| match i { 0 => 0, 3 => KEPT, _ => 100 + (i & 32) + ((i ^ 2) + 1) % 32 }),
    ("v_and_b32 v4, 12, v3; ds_permute_b32 v1, v4, v2", |i| if i % 32 < 4 { 128 + i } else { 0 }),
    ("ds_swizzle_b32 v1, v2 offset:swizzle(SWAP,4)", |i| 100 + (i ^ 4)),
    ("ds_swizzle_b32 v1, v2 offset:swizzle(BROADCAST,8,3)", |i| 103 + (i & !7)),
    ("ds_swizzle_b32 v1, v2 offset:swizzle(QUAD_PERM,1,0,3,2)", |i| 100 + (i ^ 1)),
    ("ds_swizzle_b32 v1, v2 offset:0xc020", |i| 100 + (i & 32) + (i + 1) % 32),
    ("v_readlane_b32 s8, v2, 19; v_writelane_b32 v1, s8, 4", |i| if i == 4 { 119 } else { KEPT }),
    ("s_mov_b32 exec_lo, 0xffffffe0; v_readfirstlane_b32 s8, v2; v_mov_b32 v1, s8", |i| if i < 5 { KEPT } else { 105 }),
    ("v_mbcnt_lo_u32_b32 v1, 0x55555555, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |i| if i < 32 { i.div_ceil(2) } else { i - 16 }),
    ("s_mov_b32 m0, 2; v_movreld_b32 v4, v2; v_movrels_b32 v1, v4", |i| 100 + i),
    ("v_swap_b32 v1, v2", |i| 100 + i),
    ("s_mov_b32 m0, 2; s_movreld_b32 s8, 9; s_movrels_b32 s12, s8; v_mov_b32 v1, s12", |_| 9),
    ("v_cmpx_gt_u32 3, v0; v_mov_b32 v1, 0", |i| if i < 3 { 0 } else { KEPT }),
];

#[test]
fn values_cross_lanes() {
    for (processor, wave64) in
        [("gfx1030", false), ("gfx1100", false), ("gfx1100", true), ("gfx1201", false)]
    {
        check(processor, wave64, ACROSS_LANES);
    }
}

#[test]
#[rustfmt::skip]
fn wave64_has_two_halves() {
    check("gfx1201", true, &[
        ("s_bitset0_b32 exec_hi, 1; v_xor_b32 v4, 128, v3; ds_bpermute_b32 v1, v4, v2", |i| match i { 1 => 0, 33 => KEPT, _ => 100 + (i ^ 32) }),
        ("ds_permute_b32 v1, v3, v2 offset:8", |i| 100 + (i + 62) % 64),
    ]);
    check("gfx1100", true, &[
        ("v_permlane64_b32 v2, v2; v_mov_b32 v1, v2", |i| 100 + (i ^ 32)),
        ("v_readlane_b32 s8, v2, 51; v_writelane_b32 v1, s8, 40", |i| if i == 40 { 151 } else { KEPT }),
        ("s_mov_b32 s8, -40; v_add_co_u32 v4, s[8:9], s8, v0; v_add_co_ci_u32 v1, null, 0, v4, s[8:9]", |i| i.wrapping_sub(40) + u32::from(i >= 40)),
        ("v_cmp_lt_u32 vcc, 35, v0; s_and_saveexec_b64 s[8:9], vcc; s_cbranch_execz 1; v_mov_b32 v1, 7", |i| if i > 35 { 7 } else { KEPT }),
    ]);
}

#[rustfmt::skip]
const RDNA3: &[Case] = &[
    ("v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1; v_sub_nc_u32 v1, v1, v2", |i| (100 + i).wrapping_sub(KEPT)),
    ("v_mov_b32 v4, 2.0; v_dual_fmamk_f32 v1, 4.0, 0x40400000, v4 :: v_dual_add_nc_u32 v4, v1, v3", |_| 14f32.to_bits()),
    ("v_mov_b16 v1.h, v2.l", |i| (100 + i) << 16 | 0xbbbb),
    ("v_add_nc_u16 v1.l, v1.h, v2.l", |i| 0xaaaa_aaaa + 100 + i),
    ("v_mov_b32 v1, 0x40003c00; v_fmac_f16 v1.h, 2.0, v1.l", |_| 0x4400_3c00),
    ("v_mov_b32 v1, 0x40003c00; v_fmac_f16_e64 v1.h, -v1.l, 0.5", |_| 0x3e00_3c00),
    ("v_alignbit_b32 v1, v2, 0, v1.h", |i| (100 + i) << 22),
    ("v_swap_b16 v1.l, v1.h", |_| 0xbbbb_aaaa),
    ("v_mov_b32 v4, 0x40003c00; v_pk_fma_f16 v1, v4, v4, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0] neg_hi:[1,0,0]", |_| 0xc200_4200),
    ("v_mov_b32 v4, 0x40003c00; v_fma_mixhi_f16 v1, -v4, 4.0, v4 op_sel:[1,0,0] op_sel_hi:[1,0,1]", |_| 0xc700_bbbb),
    ("v_mov_b32 v4, 0x42004000; v_dot2_f32_f16 v1, v4, v4, 0.5 neg_hi:[0,1,0]", |_| (-4.5f32).to_bits()),
    ("v_mov_b32 v4, 0x40404000; v_dot2_f32_bf16 v1, v4, v4, 1.0", |_| 14f32.to_bits()),
    ("v_mov_b32 v4, 0xff0102fe; v_dot4_i32_iu8 v1, v4, v4, v0 neg_lo:[1,0,0]", |i| i.wrapping_sub(255 + 508 - 5)),
    ("v_dot8_u32_u4 v1, -1, v0, -16 clamp", |i| if i % 16 + i / 16 > 1 { u32::MAX } else { u32::MAX - 15 + 15 * (i % 16 + i / 16) }),
    ("v_perm_b32 v1, v1, v2, 0x0b0c0400", |i| 0xff00_bb00 + 100 + i),
    ("v_bfe_i32 v1, v1, 4, v0", |i| if i == 0 { 0 } else { ((0xfaaa_abbb_u32 << (32 - i)) as i32 >> (32 - i)) as u32 }),
    ("v_maxmin_u32 v1, v0, 5, 9", |i| i.clamp(5, 9)),
    ("v_sad_u8 v1, v1, v0, 1", |i| 0xaa * 2 + 0xbb * 2 - i + 1),
    ("v_cvt_f32_u32 v4, v0; v_fma_f32 v1, v4, 0.5, -1.0 clamp", |i| (i as f32 / 2.0 - 1.0).clamp(0.0, 1.0).to_bits()),
    ("s_bfe_i32 s8, 48, 0x20004; s_cselect_b32 s9, s8, 5; v_mov_b32 v1, s9", |_| u32::MAX),
    ("s_mov_b32 s8, 0xff00; s_and_not1_saveexec_b32 s8, s8; s_cselect_b32 exec_lo, 0, s8; v_mov_b32 v1, s8", |_| u32::MAX),
    ("s_call_b64 s[8:9], 1; s_branch 2; v_mov_b32 v1, 3; s_setpc_b64 s[8:9]", |_| 3),
    ("s_mov_b32 s8, 5; s_setreg_b32 hwreg(HW_REG_MODE, 1, 3), s8; s_getreg_b32 s9, hwreg(HW_REG_MODE, 0, 8); v_mov_b32 v1, s9", |_| 0xfa),
    ("s_sendmsg_rtn_b64 s[8:9], sendmsg(MSG_RTN_GET_REALTIME); s_sendmsg_rtn_b32 s10, sendmsg(MSG_RTN_GET_REALTIME); s_waitcnt 0; s_sub_u32 s8, s10, s8; v_mov_b32 v1, s8", |_| 1),
    // Memory.
    ("global_load_i8 v1, v0, s[0:1] offset:2", |i| 0xffff_ff82 + i),
    ("global_load_d16_hi_u8 v1, v0, s[0:1]", |i| (128 + i) << 16 | 0xbbbb),
    ("v_add_nc_u32 v4, 9, v0; global_load_b96 v[4:6], v4, s[0:1] offset:-8; s_waitcnt 0; v_mov_b32 v1, v6", |i| bytes_from(i + 9)),
    ("buffer_load_b128 v[4:7], v3, s[4:7], null offen offset:4; s_waitcnt 0; v_mov_b32 v1, v6", |i| if i < 7 { bytes_from(4 * i + 12) } else { 0 }),
    ("s_mov_b32 s8, 16; buffer_load_b32 v1, v3, s[4:7], s8 offen", |i| if i < 6 { bytes_from(4 * i + 16) } else { 0 }),
    ("buffer_store_b32 v2, v3, s[4:7], null offen; global_load_b32 v1, v3, s[0:1]", |i| if i < 10 { 100 + i } else { bytes_from(4 * i) }),
    ("s_buffer_load_b64 s[8:9], s[4:7], 36; s_waitcnt 0; s_add_u32 s8, s8, s9; v_mov_b32 v1, s8", |_| bytes_from(36)),
    ("ds_store_2addr_stride64_b32 v3, v2, v0 offset1:2; ds_load_2addr_b32 v[3:4], v3 offset0:128; s_waitcnt 0; v_mul_lo_u32 v1, v3, v4", |i| i * (100 + i)),
    ("ds_store_b32 v3, v2; ds_store_b8_d16_hi v3, v1 offset:1; ds_load_u16_d16 v1, v3", |i| 0xaaaa_aa00 + 100 + i),
    ("v_mov_b32 v4, 0; ds_store_b32 v4, v4; ds_add_rtn_u32 v1, v4, v0", |i| i * i.saturating_sub(1) / 2),
    ("v_mov_b32 v4, 107; ds_store_b32 v3, v2; ds_cmpstore_b32 v3, v0, v4; ds_load_b32 v1, v3", |i| if i == 7 { 7 } else { 100 + i }),
    ("v_mov_b32 v4, 5; ds_store_b32 v3, v0; ds_dec_u32 v3, v4; ds_load_b32 v1, v3", |i| if (1..=5).contains(&i) { i - 1 } else { 5 }),
    
    ("s_mov_b32 s8, 4; scratch_store_b64 off, v[1:2], s8 offset:4; v_and_b32 v4, 4, v3; scratch_load_b32 v1, v4, s8 offset:4", |i| if i % 2 == 0 { KEPT } else { 100 + i }),
];

#[test]
fn rdna3_instructions() {
    check("gfx1100", false, RDNA3);
}

#[test]
#[rustfmt::skip]
fn rdna4_instructions() {
    check("gfx1201", false, RDNA3);
    check("gfx1201", false, &[
        ("s_load_i16 s8, s[0:1], 2; s_wait_kmcnt 0; v_mov_b32 v1, s8", |_| 0xffff_8382),
        ("s_mov_b32 s8, 2.0; s_fmamk_f32 s9, s8, 0x40400000, s8; v_s_rcp_f32 s9, s9; v_mov_b32 v1, s9", |_| 0.125f32.to_bits()),
        ("v_mov_b32 v4, 0x43e00000; v_cvt_pk_fp8_f32 v1.h, v4, -0.5", |_| 0xb07e_bbbb),
        ("v_mov_b32 v4, 0x01000000; v_cvt_f32_fp8_e64 v1, v4 byte_sel:3", |_| (1.0f32 / 512.0).to_bits()),
        ("v_xor_b32 v4, 5, v0; v_permlanex16_var_b32 v1, v2, v4", |i| 100 + (i ^ 21)),
        ("v_mul_f32_e64 v1, 2.0, 4.0 div:2", |_| 4f32.to_bits()),
    ]);
}

#[test]
#[rustfmt::skip]
fn rdna2_instructions() {
    check("gfx1030", false, &[
        ("v_add_nc_u32_sdwa v1, sext(v1), v0 dst_sel:DWORD src0_sel:BYTE_3 src1_sel:DWORD", |i| 0xffff_ffaa + i),
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", |i| 0xaaaa_00bb | (100 + i) << 8),
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_2 dst_unused:UNUSED_SEXT", |i| (i32::from((100 + i) as i8) << 16) as u32),
        ("v_mov_b32 v4, 0x40003c00; v_add_f16_sdwa v1, -v4, v4 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_0", |_| 0xbc00_0000),
        ("v_mov_b32 v4, 0x500; v_cmp_eq_u32_sdwa s8, v4, v0 src0_sel:BYTE_1 src1_sel:DWORD; v_mov_b32 v1, s8", |_| 1 << 5),
        ("v_mov_b32 v4, 107; ds_write_b32 v3, v2; ds_cmpst_b32 v3, v4, v0; ds_read_b32 v1, v3", |i| if i == 7 { 7 } else { 100 + i }),
        ("v_mov_b32 v1, 10; v_mov_b32 v4, 0xff0102fe; v_dot4c_i32_i8 v1, v4, v4", |_| 20),
        ("s_mov_b32 m0, 3; v_add_nc_u32 v1, m0, v0; s_add_u32 null, m0, m0; v_add_nc_u32 v1, null, v1", |i| i + 3),
        ("buffer_load_ushort v1, v3, s[4:7], 0 offen", |i| if i < 10 { bytes_from(4 * i) & 0xffff } else { 0 }),
    ]);
}
