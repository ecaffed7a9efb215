//! The table of contents of a compressed bundle of code objects.
//!
//! HIP unpacks a whole bundle to look at it, which for RCCL is more than a gigabyte.

use std::io::Read;

/// Below this, asking HIP costs little.
const LARGE: u64 = 64 << 20;
const ZSTD: u16 = 1;
const MOST_TARGETS: u64 = 256;

/// Whether a large bundle has code for the processor, if its table alone settles that.
pub fn settles(bundle: &[u8], processor: &str) -> Option<bool> {
    let targets = targets(bundle)?;
    // HIP knows which processors fit a family, a feature or a portable form.
    let is_plain = |target: &String| target.starts_with("gfx") && !target.contains(['-', ':']);
    let is_listed = targets.iter().any(|target| target == processor);
    (is_listed || targets.iter().all(is_plain)).then_some(is_listed)
}

fn targets(bundle: &[u8]) -> Option<Vec<String>> {
    let (&[a, b, c, d], mut rest) = bundle.strip_prefix(b"CCOB")?.split_first_chunk()?;
    // Its size, the unpacked size and a hash come before the data.
    let (size, more) = match u16::from_le_bytes([a, b]) {
        2 => (u32::from_le_bytes(take(&mut rest)?).into(), 12),
        3 => (u64::from_le_bytes(take(&mut rest)?), 16),
        _ => return None,
    };
    if u16::from_le_bytes([c, d]) != ZSTD || size < LARGE {
        return None;
    }
    let mut table = zstd::Decoder::with_buffer(rest.get(more..)?).ok()?;
    table.window_log_max(31).ok()?;
    (take(&mut table)? == *b"__CLANG_OFFLOAD_BUNDLE__").then_some(())?;
    let count = Some(u64::from_le_bytes(take(&mut table)?)).filter(|it| *it <= MOST_TARGETS)?;
    let mut targets = Vec::new();
    for _ in 0..count {
        let (_offset_and_size, length) = (take::<16>(&mut table)?, take(&mut table)?);
        let mut name = String::new();
        table.by_ref().take(u64::from_le_bytes(length)).read_to_string(&mut name).ok()?;
        if !name.starts_with("host-") {
            targets.push(name.split_once("--").map_or(&*name, |(_, target)| target).to_owned());
        }
    }
    Some(targets)
}

fn take<const N: usize>(source: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).ok().map(|()| bytes)
}

#[test]
fn only_plain_names_settle_that_code_is_missing() {
    let bundle = |size: u64, target: &str| {
        let mut table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &2_u64.to_le_bytes()].concat();
        for name in
            ["host-x86_64-unknown-linux-gnu-", &format!("hipv4-amdgcn-amd-amdhsa--{target}")]
        {
            table.extend([&[0; 16][..], &name.len().to_le_bytes(), name.as_bytes()].concat());
        }
        let packed = zstd::encode_all(&*table, 1).unwrap();
        [&b"CCOB\x03\0\x01\0"[..], &size.to_le_bytes(), &[0; 16], &packed].concat()
    };
    assert_eq!(settles(&bundle(LARGE, "gfx1100"), "gfx1100"), Some(true));
    assert_eq!(settles(&bundle(LARGE, "gfx1100"), "gfx1150"), Some(false));
    assert_eq!(settles(&bundle(LARGE, "gfx11-generic"), "gfx1150"), None);
    assert_eq!(settles(&bundle(LARGE - 1, "gfx1100"), "gfx1100"), None);
}
