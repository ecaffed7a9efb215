//! Which opcode means which instruction in each generation.

use crate::Generation;
use std::sync::OnceLock;

/// Flat and scratch instructions share the opcodes of `Global`.
#[derive(Clone, Copy)]
pub enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Global,
    Buffer,
    Image,
    /// Before RDNA 4, these are among `Image`.
    Sample,
}

const ENCODINGS: [&str; 16] = [
    "sop2", "sopk", "sop1", "sopc", "sopp", "smem", "vop2", "vop1", "vopc", "vop3", "vop3p", "ds",
    "global", "buffer", "image", "sample",
];

#[derive(Debug)]
pub struct Opcode {
    /// As LLVM spells it for this generation.
    pub mnemonic: &'static str,
    /// As RDNA 3 spells it, less the first word: the key to its semantics.
    pub name: String,
}

type Table = [Vec<Option<Opcode>>; ENCODINGS.len()];

pub fn find(generation: Generation, encoding: Encoding, opcode: u32) -> Option<&'static Opcode> {
    static TABLES: [OnceLock<Table>; 4] = [const { OnceLock::new() }; 4];
    let table = TABLES[generation as usize].get_or_init(|| parse(generation));
    table[encoding as usize].get(opcode as usize)?.as_ref()
}

fn parse(generation: Generation) -> Table {
    let mut table = Table::default();
    for line in include_str!("opcodes.txt").lines() {
        let mut words = line.split(' ');
        let (encoding, mnemonic) = (words.next(), words.next());
        let encoding = ENCODINGS.iter().position(|&name| Some(name) == encoding);
        let opcode = words.nth(generation as usize).and_then(|word| word.parse::<usize>().ok());
        if let (Some(encoding), Some(mnemonic), Some(opcode)) = (encoding, mnemonic, opcode) {
            let row = &mut table[encoding];
            row.resize_with(row.len().max(opcode + 1), || None);
            row[opcode] = Some(Opcode { mnemonic, name: common_name(generation, mnemonic) });
        }
    }
    table
}

fn common_name(generation: Generation, mnemonic: &str) -> String {
    let renames = match generation {
        Generation::Rdna2 => RDNA2_RENAMES,
        Generation::Rdna3 | Generation::Rdna35 => &[],
        Generation::Rdna4 => RDNA4_RENAMES,
    };
    let mut name = format!("^{mnemonic}$");
    for (from, to) in renames {
        if name.contains(from) {
            name = name.replace(from, to);
        }
    }
    name.trim_end_matches('$').split_once('_').map_or("", |(_, rest)| rest).to_owned()
}

/// Applied in order. `^` and `$` are the ends of the mnemonic.
#[rustfmt::skip]
const RDNA2_RENAMES: &[(&str, &str)] = &[
    ("andn1", "and_not0"), ("andn2", "and_not1"), ("orn1", "or_not0"), ("orn2", "or_not1"),
    ("ff1", "ctz"), ("flbit_i32_b", "clz_i32_u"), ("flbit", "cls"),
    ("ffbh_u32", "clz_i32_u32"), ("ffbh", "cls"), ("ffbl", "ctz_i32"),
    ("inst_prefetch", "set_inst_prefetch_distance"), ("pkrtz", "pk_rtz"), ("pknorm", "pk_norm"),
    ("dot2c", "dot2acc"), ("dot4c", "dot4acc"), ("legacy", "dx9_zero"), ("_flr", "_floor"),
    ("_rpi", "_nearest"), ("_tru_", "_t_"),
    ("ds_read", "ds_load"), ("ds_write", "ds_store"), ("wrxchg", "storexchg"),
    ("2st64", "_2addr_stride64"), ("load2", "load_2addr"), ("store2", "store_2addr"),
    ("xchg2", "xchg_2addr"), ("cmpst", "cmpstore"),
    ("dword_addtid", "addtid_b32"), ("dwordx16", "b512"), ("dwordx8", "b256"),
    ("dwordx4", "b128"), ("dwordx3", "b96"), ("dwordx2", "b64"), ("dword", "b32"),
    ("d_ubyte", "d_u8"), ("d_sbyte", "d_i8"), ("e_byte", "e_b8"),
    ("_ushort", "_u16"), ("_sshort", "_i16"), ("_short", "_b16"),
    // Atomics gain their type.
    ("c_smin", "c_min_i32"), ("c_smax", "c_max_i32"), ("c_umin", "c_min_u32"),
    ("c_umax", "c_max_u32"), ("c_fmin", "c_min_f32"), ("c_fmax", "c_max_f32"),
    ("atomic_swap", "atomic_swap_b32"), ("atomic_cmpswap", "atomic_cmpswap_b32"),
    ("c_fcmpswap", "c_cmpswap_f32"), ("atomic_add", "atomic_add_u32"),
    ("atomic_sub", "atomic_sub_u32"), ("atomic_csub", "atomic_csub_u32"),
    ("atomic_and", "atomic_and_b32"), ("atomic_or", "atomic_or_b32"),
    ("atomic_xor", "atomic_xor_b32"), ("atomic_inc", "atomic_inc_u32"),
    ("atomic_dec", "atomic_dec_u32"), ("32_x2$", "64"),
];

#[rustfmt::skip]
const RDNA4_RENAMES: &[(&str, &str)] = &[
    ("s_add_co_ci", "s_addc"), ("s_sub_co_ci", "s_subb"), ("s_add_co", "s_add"),
    ("s_sub_co", "s_sub"), ("s_addk_co", "s_addk"), ("v_mad_co", "v_mad"),
    ("sub_clamp", "csub"),
    // These set SCC on a tie as well.
    ("^s_max_i32", "s_max_ge_i32"), ("^s_max_u32", "s_max_ge_u32"),
];
