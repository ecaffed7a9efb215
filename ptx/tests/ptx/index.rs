use ptx::{FunctionKind, Linkage, Module, Pointee, Space, Variable, Version};

use crate::module;

fn variable<'a>(module: &'a Module, name: &str) -> &'a Variable {
    &module[module.variable(name).unwrap()]
}

#[test]
fn reads_the_header_and_stops_at_a_nul() {
    let module =
        Module::index("", "// c\n.version 3.2 .target sm_90a, debug .address_size 64\0junk")
            .unwrap();
    assert_eq!(module.version, Version { major: 3, minor: 2 });
    assert_eq!(
        (module.target.sm, module.target.suffix, module.target.debug),
        (90, Some('a'), true)
    );
}

#[test]
fn lays_out_parameters_as_cuda_does() {
    let module = module(
        ".visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 16 b, .param .u16 c,
                           .param .align 16 .b8 d[20], .param .f32 e)
         .maxntid 64, 2 .minnctapersm 3 .maxnreg 40 {}",
    );
    let (_, kernel) = module.kernels().next().unwrap();
    let layout: Vec<_> =
        kernel.signature.params.iter().map(|param| (param.offset, param.size)).collect();
    assert_eq!(layout, [(0, 1), (8, 8), (16, 2), (32, 20), (52, 4)]);
    assert_eq!(kernel.signature.param_bytes(), 56);
    assert_eq!(
        kernel.signature.params[1].pointee,
        Some(Pointee { space: Space::Global, align: 16 })
    );
    let tuning = kernel.tuning;
    assert_eq!(
        (tuning.maxntid, tuning.minnctapersm, tuning.maxnreg),
        (Some([64, 2, 1]), Some(3), Some(40))
    );
}

#[test]
fn skips_bodies_without_reading_them() {
    let body = "{ nonsense { /* } */ } // }\n .pragma \"} // {\"; 1 / 2 }";
    let module = module(&format!(".entry a {body} .entry b() {{}}"));
    let spans: Vec<_> = module.kernels().map(|(_, kernel)| kernel.body.unwrap()).collect();
    assert_eq!(&module.text()[spans[0].range()], body.as_bytes());
    assert_eq!(spans.len(), 2);
}

#[test]
fn merges_declarations_with_definitions() {
    let module = module(
        ".extern .func missing() .noreturn; .func f(.param .b32 x); .func other(.param .b32 x);
         .visible .func f(.param .b32 x) {} .alias other, f;
         .extern .global .u32 v[]; .visible .global .u32 v[3];",
    );
    let f = module.function("f").unwrap();
    assert_eq!(module.function("other"), Some(f));
    assert_eq!((module[f].kind, module[f].linkage), (FunctionKind::Device, Linkage::Visible));
    let missing = &module[module.function("missing").unwrap()];
    assert!(missing.linkage == Linkage::Extern && missing.signature.noreturn);
    assert_eq!((module.variables().len(), variable(&module, "v").size), (1, 12));
}

#[test]
fn reads_variables() {
    let module = module(
        ".global .attribute(.managed) .align 8 .u16 a[3][5], b; .const .v4 .f32 c;
         .extern .shared .align 16 .b8 d[]; .common .global .u64 e; .global .texref f;",
    );
    let facts: Vec<_> =
        module.variables().map(|(_, v)| (v.space, v.size, v.align, v.managed)).collect();
    let expected = [
        (Space::Global, 30, 8, true),
        (Space::Global, 2, 8, true),
        (Space::Const, 16, 16, false),
        (Space::Shared, 0, 16, false),
        (Space::Global, 8, 8, false),
        (Space::Global, 8, 8, false),
    ];
    assert_eq!(facts, expected);
    assert!(
        variable(&module, "e").linkage == Linkage::Common
            && variable(&module, "f").opaque.is_some()
    );
}

#[test]
fn evaluates_initialisers() {
    let module = module(
        ".global .s16 rows[][2] = {{-1}, {2 + 3 * 4, 0xff00(0x1234)}, {1}};
         .const .f32 weights[4] = {.5, -0f40000000};",
    );
    let rows = variable(&module, "rows");
    assert_eq!(
        (rows.size, &rows.initialiser.bytes[..]),
        (12, &[255, 255, 0, 0, 14, 0, 0x12, 0, 1, 0][..])
    );
    assert_eq!(
        variable(&module, "weights").initialiser.bytes,
        [0.5_f32, -2.0].map(f32::to_le_bytes).concat()
    );
}

#[test]
fn initialisers_hold_addresses() {
    let module = module(
        ".func f() {} .func g(); .global .u32 x[4];
         .global .u64 table[] = {g, generic(x) + 8};
         .global .u8 masked[2] = {0xff00(x + 0x100), 0xff(f)};
         .alias g, f;",
    );
    let (f, x) = (module.function("f").unwrap(), module.variable("x").unwrap());
    let relocated = |name| {
        let initialiser = &variable(&module, name).initialiser;
        assert_eq!(initialiser.functions, [f]);
        let mut bytes = initialiser.bytes.clone();
        for relocation in &initialiser.relocations {
            let is_function = relocation.item == ptx::Item::Function(f);
            assert!(is_function || relocation.item == ptx::Item::Variable(x));
            relocation.apply(&mut bytes, if is_function { 0x450 } else { 0x7000_1200 });
        }
        (bytes, initialiser.relocations.iter().any(|relocation| relocation.generic))
    };
    assert_eq!(relocated("table"), ([0x450, 0x7000_1208].map(u64::to_le_bytes).concat(), true));
    assert_eq!(relocated("masked"), (vec![0x13, 0x50], false));
}
