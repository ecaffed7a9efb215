//! Every size of load and store in every address space, over the patterns of addresses and active
//! lanes that the interpreter treats specially.

use crate::harness::{Setup, kernels};
use crate::llvm::Random;

const AREA: usize = 1024;

#[repr(C)]
#[derive(Clone, Debug, PartialEq)]
struct Memory {
    /// Stands in for the LDS, when that is what is tested.
    area: [u8; AREA],
    data: [[u8; 16]; 32],
    offsets: [u32; 32],
    mask: u32,
}

/// Each load or store, with its size and whether it extends a sign.
#[rustfmt::skip]
const FORMS: [(&str, usize, bool); 14] = [
    ("load_u8", 1, false), ("load_i8", 1, true), ("load_u16", 2, false), ("load_i16", 2, true),
    ("load_b32", 4, false), ("load_b64", 8, false), ("load_b96", 12, false), ("load_b128", 16, false),
    ("store_b8", 1, false), ("store_b16", 2, false), ("store_b32", 4, false), ("store_b64", 8, false),
    ("store_b96", 12, false), ("store_b128", 16, false),
];

/// The prefix, the operands before and after the data, and whether it reaches LDS.
const SPACES: [(&str, &str, &str, bool); 6] = [
    ("global", "v2", ", s[0:1]", false),
    ("global", "v[12:13]", ", off", false),
    ("flat", "v[12:13]", "", false),
    ("flat", "v[2:3]", "", true),
    ("ds", "v2", "", true),
    ("buffer", "v2", ", s[4:7], null offen", false),
];

fn body(
    (prefix, address, rest, in_lds): (&str, &str, &str, bool),
    (form, size, _): (&str, usize, bool),
) -> String {
    let data = format!("v[4:{}]", 3 + size.div_ceil(4));
    let operands = if form.starts_with("load") || prefix == "buffer" {
        [&data, address]
    } else {
        [address, &data]
    };
    let (fill, drain) = match in_lds {
        true => (
            "global_load_b128 v[16:19], v1, s[0:1]\nglobal_load_b128 v[20:23], v1, s[0:1] offset:512
            s_waitcnt 0\nds_store_b128 v1, v[16:19]\nds_store_b128 v1, v[20:23] offset:512",
            "ds_load_b128 v[16:19], v1\nds_load_b128 v[20:23], v1 offset:512\ns_waitcnt 0
            global_store_b128 v1, v[16:19], s[0:1]\nglobal_store_b128 v1, v[20:23], s[0:1] offset:512",
        ),
        false => ("", ""),
    };
    format!(
        "v_lshlrev_b32 v1, 4, v0\nv_lshlrev_b32 v2, 2, v0\n{fill}
        global_load_b128 v[4:7], v1, s[0:1] offset:1024\nglobal_load_b32 v2, v2, s[0:1] offset:1536
        s_load_b32 s8, s[0:1], 1664\ns_mov_b64 s[10:11], src_shared_base\nv_mov_b32 v3, s11
        s_mov_b64 s[4:5], s[0:1]\ns_mov_b32 s6, {AREA}\ns_mov_b32 s7, 0x31004000\ns_waitcnt 0
        v_add_co_u32 v12, vcc_lo, s0, v2\nv_add_co_ci_u32 v13, null, s1, 0, vcc_lo
        s_mov_b32 exec_lo, s8\n{prefix}_{form} {}{rest} offset:4\ns_waitcnt 0\ns_mov_b32 exec_lo, -1
        global_store_b128 v1, v[4:7], s[0:1] offset:1024\n{drain}",
        operands.join(", ")
    )
}

fn expected(mut memory: Memory, (form, size, signed): (&str, usize, bool)) -> Memory {
    for lane in (0..32).filter(|lane| memory.mask >> lane & 1 != 0) {
        let (bytes, data) =
            (&mut memory.area[memory.offsets[lane] as usize + 4..][..size], &mut memory.data[lane]);
        if form.starts_with("store") {
            bytes.copy_from_slice(&data[..size]);
        } else {
            data[..4].fill(if signed && bytes[size - 1] > 127 { 255 } else { 0 });
            data[..size].copy_from_slice(bytes);
        }
    }
    memory
}

#[test]
fn loads_and_stores_match_the_host() {
    let cases: Vec<_> =
        SPACES.into_iter().flat_map(|space| FORMS.map(|form| (space, form))).collect();
    let module = kernels(
        "gfx1100",
        false,
        &cases.iter().map(|&(space, form)| body(space, form)).collect::<Vec<_>>(),
    );
    let mut random = Random(9);
    for (index, (space, form)) in cases.into_iter().enumerate() {
        let last = AREA - 4 - form.1;
        for (pattern, mask) in
            (0..4).flat_map(|pattern| [!0, 0, 1 << 9, 0xfff0_f0fe].map(|mask| (pattern, mask)))
        {
            let offsets = std::array::from_fn(|lane| match pattern {
                // An inactive lane's address may be anything.
                _ if mask >> lane & 1 == 0 => random.next() as u32,
                0 => (last - form.1 * (31 - lane)) as u32,
                1 => last as u32,
                2 => (4 * lane) as u32,
                _ => (random.next() as usize % (last + 1)) as u32,
            });
            let area = std::array::from_fn(|_| random.next() as u8);
            let data = std::array::from_fn(|_| std::array::from_fn(|_| random.next() as u8));
            let before = Memory { area, data, offsets, mask };
            let after = [expected(before.clone(), form)];
            for setup in
                Setup::new(32, 32).both_ways().into_iter().chain([Setup::new(32, 32).checked()])
            {
                let mut memory = [before.clone()];
                module.run(&format!("k{index}"), setup, &mut memory).unwrap();
                assert!(
                    memory == after,
                    "{space:?} {form:?}, pattern {pattern}, lanes {mask:#x}, {setup:?}"
                );
            }
        }
    }
}
