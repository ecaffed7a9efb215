//! Checks the decoder against LLVM's disassembler, on every opcode.

mod agreement;
#[path = "../llvm/mod.rs"]
mod llvm;

use agreement::{compare, disassemble, mnemonic};
use llvm::{PROCESSORS, Random, TRIPLE, attempt, target};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use zluda_sim_isa::{Generation, Processor, describe};

/// An opcode of an encoding, in words whose operands might suit it.
struct Probe {
    encoding: &'static str,
    opcode: u32,
    words: [u32; 3],
}

impl Probe {
    fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

fn probes(generation: Generation) -> Vec<Probe> {
    let (rdna2, rdna4) = (generation == Generation::Rdna2, generation == Generation::Rdna4);
    let null = if rdna2 { 125 } else { 124 };
    let sources = [256 | 256 << 9 | 256 << 18, 256 | 256 << 9, 256, 0];
    let mut probes = Vec::new();
    let mut add = |encoding, opcodes: std::ops::Range<u32>, shift: u32, forms: &[[u32; 2]]| {
        for (opcode, form) in
            opcodes.flat_map(|opcode| forms.iter().map(move |form| (opcode, form)))
        {
            probes.push(Probe { encoding, opcode, words: [form[0] | opcode << shift, form[1], 0] });
        }
    };
    add("sop2", 0..96, 23, &[[0x8000_0000, 0]]);
    add("sopk", 0..29, 23, &[[0xb000_0000, 0], [0xb000_0000 | null << 16, 0]]);
    add("sop1", 0..256, 8, &[[0xbe80_0000, 0], [0xbe80_00c1, 0]]);
    add("sopc", 0..128, 16, &[[0xbf00_0000, 0]]);
    add("sopp", 0..128, 16, &[[0xbf80_0000, 0]]);
    add("smem", 0..64, if rdna4 { 13 } else { 18 }, &[[0xf400_0000, 0], [0xf400_0000, null << 25]]);
    add("vop2", 0..62, 25, &[[256, 0]]);
    add("vop1", 0..128, 9, &[[0x7e00_0100, 0], [0x7e00_0000, 0]]);
    add("vopc", 0..256, 17, &[[0x7c00_0100, 0]]);
    for own_opcodes in [320..384, 512..1024] {
        add("vop3", own_opcodes, 16, &sources.map(|sources| [0xd400_0000, sources]));
    }
    add("vop3p", 0..128, 16, &sources.map(|sources| [0xcc00_4000, sources | 3 << 27]));
    add("ds", 0..256, 18, &[[0xd800_0000, 0], [0xd802_0000, 0]]);
    if rdna4 {
        add("global", 0..128, 14, &[[0xee00_0000, 0], [0xee00_0000, 1 << 20], [0xee00_007c, 0]]);
        add("buffer", 0..128, 14, &[[0xc400_0000, 1 << 23], [0xc400_0000, 9 << 20]]);
        let masks = [0xd040_0001, 0xd0c0_0001, 0xd3c0_0001];
        add("image", 0..256, 14, &masks.map(|word| [word, 0]));
        add("sample", 0..256, 14, &[[0xe440_0001, 0]]);
    } else {
        let global = if rdna2 { [0xdc00_8000, 0xdc01_8000] } else { [0xdc02_0000, 0xdc02_4000] };
        add("global", 0..128, 18, &global.map(|word| [word, 0]));
        add("buffer", 0..128, 18, &[[0xe000_0000, 0], [0xe000_4000, 0]]);
        let plane = if rdna2 { 0xf000_0008 } else { 0xf000_0004 };
        add("image", 0..128, 18, &[[plane | 0x100, 0], [plane | 0x300, 0]]);
        if rdna2 {
            // The opcode's top bit is the word's lowest.
            add("image", 128..256, 18, &[[plane | 0x101, 0]]);
        }
    }
    probes
}

fn processors() -> impl Iterator<Item = Processor> {
    PROCESSORS.into_iter().filter_map(Processor::from_name)
}

/// The first probe of each opcode that LLVM knows, with its mnemonic.
fn known_opcodes(processor: Processor) -> Vec<(Probe, String)> {
    let probes = probes(processor.generation());
    let bytes: Vec<_> = probes.iter().map(Probe::bytes).collect();
    let texts = disassemble(processor, &bytes.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let mut known: Vec<_> = probes
        .into_iter()
        .zip(texts)
        .filter_map(|(probe, text)| Some((probe, mnemonic(&text?.0))))
        .collect();
    known.dedup_by_key(|(probe, _)| (probe.encoding, probe.opcode));
    known
}

#[test]
fn opcode_table_is_fresh() {
    let mut rows = BTreeMap::<_, [Option<u32>; 4]>::new();
    for (column, processor) in processors().enumerate() {
        for (probe, mnemonic) in known_opcodes(processor) {
            rows.entry((probe.encoding, mnemonic)).or_default()[column] = Some(probe.opcode);
        }
    }
    let mut table = String::from(
        "# Generated from LLVM's disassembler by: UPDATE_OPCODES=1 cargo test -p zluda_sim_isa opcode_table\n\
         # encoding, mnemonic, then the opcode in RDNA 2, 3, 3.5 and 4\n",
    );
    for ((encoding, mnemonic), opcodes) in rows {
        let opcodes = opcodes.map(|opcode| opcode.map_or("-".into(), |opcode| opcode.to_string()));
        writeln!(table, "{encoding} {mnemonic} {}", opcodes.join(" ")).unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/decode/opcodes.txt");
    if std::env::var_os("UPDATE_OPCODES").is_some() {
        std::fs::write(path, &table).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == table, "{path} is stale: see its first line");
}

/// Parts of the mnemonics that are refused: graphics, debugging, and what no compiler of ours emits.
#[rustfmt::skip]
const NOT_SIMULATED: &[&str] = &[
    "d16_format",
    "d16_hi_format",
    "format_d16",
    "interp",
    "bvh",
    "gws",
    "gs_reg",
    "ordered",
    "mullit",
    "_rfe",
    "halt",
    "kill",
    "code_end",
    "endpgm_",
    "subvector",
    "ds_append",
    "ds_consume",
    "condxchg",
    "mqsad_u32",
    "swmmac",
    "_tr_",
    "_block",
    "cvt_sr",
    "alloc_vgpr",
    "barrier_init",
    "barrier_join",
    "barrier_leave",
    "barrier_state",
"export", "illegal", "param_load", "direct_load",
];

/// The image instructions that are simulated, each also with `_o` and `_g16`.
const IMAGES: &[&str] =
    &["load", "load_mip", "store", "store_mip", "sample_lz", "sample_l", "sample_d", "gather4_lz"];

/// Valid instructions with their encodings. Flipping a few bits of each opcode's probe reaches
/// every field, and the assembler drops or tidies what only the disassembler accepts.
fn samples(processor: Processor) -> Vec<(String, Vec<u8>)> {
    let mut random = Random(7);
    let mut encodings = Vec::new();
    for (probe, _) in known_opcodes(processor) {
        for flips in 0..24u32 {
            let mut bytes = probe.bytes();
            for _ in 0..flips.div_ceil(5) {
                let bit = random.next() % 80;
                bytes[bit as usize / 8] ^= 1 << (bit % 8);
            }
            encodings.push(bytes);
        }
    }
    let texts = disassemble(processor, &encodings.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let source: String = texts
        .into_iter()
        .flatten()
        .map(|(text, _)| text + "\n")
        .filter(|text| !text.contains("/*"))
        .collect();
    let [cpu, features] = target(processor.name(), false);
    let listing = attempt(
        "llvm-mc",
        &[TRIPLE, "-show-encoding", &cpu, &features],
        (source + RARE_FORMS).as_bytes(),
    );
    let complaints = String::from_utf8_lossy(&listing.stderr);
    assert!(
        listing.status.code().is_some(),
        "{}",
        &complaints[complaints.len().saturating_sub(900)..]
    );
    let sample = |line: &str| {
        let (text, bytes) = line.split_once("; encoding: [")?;
        let bytes = bytes
            .trim_end_matches(']')
            .split(',')
            .map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok());
        Some((text.trim().to_owned(), bytes.collect::<Option<_>>()?))
    };
    String::from_utf8(listing.stdout).unwrap().lines().filter_map(sample).collect()
}

/// What a few flipped bits seldom reach. The assembler drops those that a generation lacks.
const RARE_FORMS: &str = "
    v_readlane_b32 s1, v2, m0
    v_writelane_b32 v1, s2, 3
    v_permlane16_b32 v1, v2, s3, s4
    v_permlanex16_b32 v1, v2, s3, s4
    v_cndmask_b16 v1.h, v2.l, -v3.h, s4
    v_add_f32 v1, -v2, |v3| row_shr:1
    v_add_f16 v1.h, v2.h, v3.l dpp8:[1,2,3,4,5,6,7,0]
    v_fma_f32 v1, -v2, v3, |v4| clamp row_ror:2
    v_add_f32_sdwa v1, -s2, |v3| clamp dst_sel:DWORD src0_sel:WORD_1 src1_sel:BYTE_0
    v_cmp_lt_i32_sdwa s5, v2, 7 src0_sel:WORD_1 src1_sel:BYTE_0
    s_getreg_b32 s1, hwreg(1)
    s_setreg_b32 hwreg(1), s1
    s_setreg_imm32_b32 hwreg(1), 0x123
    s_sendmsg 1
    s_waitcnt_vscnt null, 1
    s_waitcnt_vmcnt null, 1
    s_waitcnt_expcnt null, 1
    s_waitcnt_lgkmcnt null, 1
    s_sendmsg_rtn_b32 s2, 0x83
    s_sendmsg_rtn_b64 s[2:3], 0x83
    s_barrier_signal -1
    s_barrier_signal_isfirst -1
    s_barrier_wait -1
    image_sample_d_o v[1:3], v[4:13], s[8:15], s[4:7] dmask:0xd dim:SQ_RSRC_IMG_3D
    image_sample_d v1, [v9, v8, v7, v6, v5, v4], s[8:15], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D
    image_sample_d v1, [v9, v8, v7, v6, v[2:3]], s[8:15], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D
    image_sample_d v1, [v9, v8, v7, v[2:4]], s[8:15], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D
    image_sample_d_g16 v1, [v9, v7, v5], s[8:15], s[4:7] dmask:0x2 dim:SQ_RSRC_IMG_2D a16
    image_sample_l v[1:2], [v9, v7, v5, v3], s[8:15], s[4:7] dmask:0x3 dim:SQ_RSRC_IMG_CUBE
    image_gather4_lz v[0:3], [v9, v7, v5], s[8:15], s[4:7] dmask:0x4 dim:SQ_RSRC_IMG_2D_ARRAY unorm
    image_store_mip v[0:3], [v9, v7, v5], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_1D_ARRAY
";

#[test]
fn every_compute_opcode_is_simulated_and_agrees_with_llvm() {
    let mut failures = BTreeMap::new();
    for processor in processors() {
        let samples = samples(processor);
        assert!(samples.len() > 5000, "only {} encodings were valid", samples.len());
        let mut missing: BTreeSet<_> = samples.iter().map(|(text, _)| mnemonic(text)).collect();
        missing.retain(|name| {
            !name.contains("::")
                && name != "exp"
                && !name.starts_with("tbuffer")
                && name.strip_prefix("image_").is_none_or(|rest| {
                    IMAGES.contains(&rest.trim_end_matches("_g16").trim_end_matches("_o"))
                })
                && !NOT_SIMULATED.iter().any(|part| name.contains(part))
        });
        for (text, bytes) in &samples {
            let Some(ours) = describe(processor, bytes) else { continue };
            if ours.registers.is_some() {
                missing.remove(&ours.mnemonic);
            }
            if let Err(difference) = compare(&ours, text, bytes.len()) {
                failures
                    .insert(ours.mnemonic, format!("{} {text}: {difference}", processor.name()));
            }
        }
        failures.extend(
            missing
                .into_iter()
                .map(|name| (name.clone(), format!("{} lacks {name}", processor.name()))),
        );
    }
    assert!(failures.is_empty(), "{}", failures.into_values().collect::<Vec<_>>().join("\n"));
}

#[test]
fn random_bytes_never_panic() {
    let mut random = Random(3);
    for processor in processors() {
        let mut simulated = 0;
        for _ in 0..50_000 {
            let bytes = [random.next().to_le_bytes(), random.next().to_le_bytes()].concat();
            let description = describe(processor, &bytes[..4 + random.next() as usize % 13]);
            simulated += usize::from(description.is_some_and(|known| known.registers.is_some()));
        }
        assert!(simulated > 10_000);
    }
}
