//! Compares the decoder's view of instructions with LLVM's disassembly of them.

use crate::llvm::{assemble, llvm, target};
use std::collections::BTreeSet;
use std::fmt::Write;
use zluda_sim_isa::{Description, Processor};

/// LLVM's text and size for the instruction at the start of each encoding, if it knows one.
pub fn disassemble(processor: Processor, encodings: &[&[u8]]) -> Vec<Option<(String, usize)>> {
    let mut source = String::new();
    for (index, bytes) in encodings.iter().enumerate() {
        // Disassembly starts afresh at each symbol. The padding shows if LLVM would read further.
        write!(source, "i{index}: .long ").unwrap();
        bytes
            .as_chunks()
            .0
            .iter()
            .for_each(|word| write!(source, "{},", u32::from_le_bytes(*word)).unwrap());
        source += "0xbf800000\n";
    }
    let object = assemble(processor.name(), false, &source);
    let [cpu, features] = target(processor.name(), false);
    let text =
        String::from_utf8(llvm("llvm-objdump", &["-dz", &cpu, &features, "-"], &object)).unwrap();
    let firsts = text.split(">:\n").skip(1).map(|rest| {
        let (instruction, comment) = rest.lines().next()?.split_once("//")?;
        let words = comment
            .split(' ')
            .filter(|word| word.len() == 8 && u32::from_str_radix(word, 16).is_ok());
        let instruction = instruction.trim();
        (!instruction.starts_with('.')).then(|| (instruction.to_owned(), 4 * words.count()))
    });
    let results: Vec<_> = firsts.collect();
    assert_eq!(results.len(), encodings.len());
    results
}

pub fn mnemonic(text: &str) -> String {
    let halves = text.split(" :: ").map(|half| {
        let word = half.split(' ').next().unwrap_or_default();
        ["_dpp", "_sdwa", "_e32", "_e64"]
            .iter()
            .fold(word, |word, suffix| word.trim_end_matches(suffix))
    });
    halves.collect::<Vec<_>>().join(" :: ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '|', '(', ')']).filter(|word| !word.is_empty())
}

/// The registers that one operand names, as `Description` would.
fn named_registers(word: &str) -> Vec<String> {
    let word = word.trim_start_matches(['-', '[']);
    let (file, base, numbers) = match word {
        "vcc_lo" | "vcc_hi" | "vcc" => ('s', 106, word),
        "exec_lo" | "exec_hi" | "exec" => ('s', 126, word),
        "m0" => ('s', 125, "0"),
        _ if word.starts_with("ttmp") => ('s', 108, &word[4..]),
        _ if word.starts_with(['s', 'v']) => (word.as_bytes()[0].into(), 0, &word[1..]),
        _ => return Vec::new(),
    };
    let (numbers, half) = numbers.split_at(numbers.find('.').unwrap_or(numbers.len()));
    let numbers = match numbers.rsplit('_').next() {
        Some("lo") => "0",
        Some("hi") => "1",
        Some("vcc" | "exec") => "0:1",
        _ => numbers.trim_matches(['[', ']']),
    };
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse()) else { return Vec::new() };
    (first..=last).map(|number| format!("{file}{}{half}", base + number)).collect()
}

fn whole(register: &str) -> &str {
    register.split('.').next().unwrap_or_default()
}

fn compare_registers(ours: &[String], text: &str) -> Result<(), String> {
    let theirs: BTreeSet<_> = words(text).skip(1).flat_map(named_registers).collect();
    let missing =
        theirs.iter().find(|&name| !ours.iter().any(|our| our == name || whole(our) == name));
    // VCC, M0 and EXEC may be implicit.
    let implicit = |name: &str| matches!(name, "s106" | "s125" | "s126");
    // LLVM often names a whole register where its low half is meant, but never beside a half.
    let names_halves = theirs.iter().any(|name| name.contains('.')) && text.starts_with("v_");
    let covers = |name: &String, our: &String| {
        name == our || name == whole(our) || !names_halves && whole(name) == whole(our)
    };
    let extra =
        ours.iter().find(|our| !implicit(our) && !theirs.iter().any(|name| covers(name, our)));
    let lacks_half = |name: &&String| {
        name.starts_with('v')
            && whole(name) == *name
            && [".l", ".h"].iter().any(|half| !ours.contains(&format!("{name}{half}")))
    };
    let missing = missing.or(theirs.iter().filter(|_| names_halves).find(lacks_half));
    match (missing, extra) {
        (Some(name), _) => Err(format!("{name} is not used")),
        (_, Some(name)) => Err(format!("{name} is used")),
        _ => Ok(()),
    }
}

fn number(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |hex| i64::from_str_radix(hex, 16));
    Some(sign * magnitude.ok()?)
}

/// The value of a modifier such as `offset:8`, or of `op_sel:[0,1]` as bits.
fn modifier(text: &str, name: &str) -> Option<i64> {
    let value = text.split_once(&format!(" {name}:"))?.1.split(' ').next()?;
    let Some(list) = value.strip_prefix('[') else { return number(value) };
    Some(
        list.bytes()
            .step_by(2)
            .enumerate()
            .map(|(index, digit)| i64::from(digit == b'1') << index)
            .sum(),
    )
}

fn compare_fields(ours: &Description, text: &str) -> Result<(), String> {
    let field = |name| ours.fields.iter().find(|field| field.0 == name).map_or(0, |field| field.1);
    let operands: Vec<&str> =
        text.split_once(' ').map_or("", |(_, rest)| rest).split(", ").collect();
    let negated = |operand: &str| {
        operand.starts_with("neg(")
            || operand.strip_prefix('-').is_some_and(|rest| !rest.starts_with(char::is_numeric))
    };
    let count = |test: &dyn Fn(&str) -> bool| {
        operands.iter().filter(|operand| test(operand)).count() as i64
    };
    let name = ours.mnemonic.as_str();
    let mut pairs = Vec::new();
    if ["v_pk_", "v_wmma", "v_dot2_f32", "v_dot2_i32", "v_dot2_u32", "v_dot4", "v_dot8"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        && ours.size > 4
        && !name.contains("fmac")
        && !name.contains("dot4c")
    {
        let used = if name.starts_with("v_pk_") && operands.len() == 3 { 3 } else { 7 };
        pairs.push(("neg_lo", field("neg"), modifier(text, "neg_lo").unwrap_or(0)));
        pairs.push(("neg_hi", field("abs"), modifier(text, "neg_hi").unwrap_or(0)));
        pairs.push(("op_sel", field("op_sel"), modifier(text, "op_sel").unwrap_or(0)));
        if name.starts_with("v_pk_") {
            pairs.push((
                "op_sel_hi",
                field("op_sel_hi") & used,
                modifier(text, "op_sel_hi").unwrap_or(used),
            ));
        }
    } else if name.starts_with("v_") {
        pairs.push(("negations", field("neg").count_ones().into(), count(&negated)));
        pairs.push((
            "magnitudes",
            field("abs").count_ones().into(),
            count(&|operand| operand.contains('|')),
        ));
        let omod = ["mul:2", "mul:4", "div:2"].iter().position(|word| text.contains(word));
        pairs.push(("omod", field("omod"), omod.map_or(0, |index| index as i64 + 1)));
    } else if name.starts_with("s_") {
        let last = operands.last().and_then(|operand| number(operand.split(' ').next()?));
        if name.contains("load_") && !name.contains("wait") {
            pairs.push(("offset", field("offset"), modifier(text, "offset").or(last).unwrap_or(0)));
        }
    } else if name.starts_with("image_") {
        let dimension = words(text).find_map(|word| word.strip_prefix("dim:SQ_RSRC_IMG_"));
        let dimensions = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY"];
        let dimension = dimensions.iter().position(|&known| Some(known) == dimension);
        pairs.push(("dim", field("dim"), dimension.map_or(-1, |index| index as i64)));
        pairs.push(("dmask", field("dmask"), modifier(text, "dmask").unwrap_or(0)));
        for flag in ["unorm", "a16"] {
            pairs.push((flag, field(flag), words(text).any(|word| word == flag).into()));
        }
    } else if !name.contains("swizzle") {
        let part = |name| modifier(text, name).unwrap_or(0);
        pairs.push((
            "offset",
            field("offset"),
            part("offset") + part("offset0") + 256 * part("offset1"),
        ));
    }
    pairs.push(("clamp", field("clamp"), text.contains(" clamp").into()));
    if let Some((name, ours, theirs)) = pairs.into_iter().find(|(_, ours, theirs)| ours != theirs) {
        return Err(format!("{name} is {ours}, not {theirs}"));
    }
    // LLVM prints a literal that equals an inline float as that float, and trims a 16-bit one.
    let shown = |value: i64| {
        words(text).any(|word| match number(word) {
            Some(shown) => [shown, -shown].iter().any(|&shown| {
                shown as u32 == value as u32
                    || shown as u16 as i64 == value & 0xffff && name.contains("16")
            }),
            None => word.parse::<f64>().is_ok(),
        })
    };
    match ours
        .fields
        .iter()
        .find(|&&(name, value)| matches!(name, "integer" | "literal") && !shown(value))
    {
        Some((name, value)) => Err(format!("LLVM has no {name} {value:#x}")),
        None => Ok(()),
    }
}

/// Whether both see the same mnemonic, size, registers, constants, offsets and modifiers.
pub fn compare(ours: &Description, text: &str, size: usize) -> Result<(), String> {
    if (ours.mnemonic.as_str(), ours.size) != (mnemonic(text).as_str(), size) {
        return Err(format!("decoded as {} bytes of {}", ours.size, ours.mnemonic));
    }
    let Some(registers) = &ours.registers else { return Ok(()) };
    // These are hints, whose operands do not change any result.
    if ["prefetch", "atc_probe", "sleep"].iter().any(|part| text.contains(part)) {
        return Ok(());
    }
    compare_registers(registers, text)?;
    compare_fields(ours, text)
}
