use ptx::ir::*;
use ptx::{Space, Type};

use crate::{HEADER, bodies};

fn check(declarations: &str) -> Body {
    let checked = bodies(format!("{HEADER}{declarations}").as_bytes());
    checked.unwrap_or_else(|fault| panic!("{fault}")).pop().unwrap()
}

fn ops(body: &Body) -> Vec<Op> {
    body.instructions().map(|instruction| instruction.op.clone()).collect()
}

fn kernel_ops(statements: &str) -> Vec<Op> {
    ops(&check(&format!(".entry k() {{ .reg .b32 r; .reg .b64 d; {statements} }}")))
}

#[test]
fn modifiers_may_come_in_any_order() {
    for (usual, shuffled) in [
        ("fma.rz.ftz.sat.f32 r, r, r, r;", "fma.f32.sat.rz.ftz r, r, r, r;"),
        (
            "atom.acquire.sys.global.cas.b32 r, [d], 1, 2;",
            "atom.global.cas.sys.b32.acquire r, [d], 1, 2;",
        ),
        ("cvt.rzi.ftz.s64.f32 d, r;", "cvt.s64.ftz.f32 .rzi d, r;"),
    ] {
        assert_eq!(kernel_ops(usual), kernel_ops(shuffled));
    }
    let [Op::Fma { mode, .. }] = kernel_ops("fma.f32.sat.rz.ftz r, r, r, r;")[..] else { panic!() };
    let precision = Precision::Rounded(Rounding::Zero);
    assert_eq!(mode, FloatMode { precision, ftz: true, saturate: true, relu: false });
}

#[test]
fn constants_become_the_bits_of_their_operand() {
    for (statement, bits) in [
        ("mov.s32 r, -1;", 0xffff_ffff),
        ("mov.f32 r, 1.5e-1;", 0.15_f32.to_bits().into()),
        ("mov.f32 r, 0f7f800001;", 0x7f80_0001),
        ("mov.f64 d, 0f3f800000;", 1_f64.to_bits()),
        ("mov.u32 r, WARP_SZ << 1 | 017;", 79),
        ("mov.s64 d, -8 >> 1;", -4_i64 as u64),
        ("mov.u64 d, ~7 >> 60;", 15),
        ("mov.u32 r, 2.5 > 2.0 ? 7 % 4 : 9;", 3),
        ("mov.u32 r, -1 < 1U;", 0),
    ] {
        let [Op::Move { a, .. }] = kernel_ops(statement)[..] else { panic!() };
        assert_eq!(a.value, Value::Immediate(bits), "{statement}");
    }
}

#[test]
fn only_registers_that_are_used_exist() {
    let body = check(
        ".entry k() { .reg .b32 %r<2000000000>; .reg .v4 .f32 v;
           mov.b32 %r1999999999, v.z; { .reg .u64 %r<2>; cvt.u64.u32 %r1, %r1999999999; } mov.b32 %r1, v.b; }",
    );
    assert_eq!(body.registers, [Type::B32, Type::F32, Type::U64, Type::B32]);
}

#[test]
fn guarded_jumps_split_blocks() {
    let body = check(".entry k() { .reg .pred p; TOP: @!p bra TOP; @p exit; }");
    let successors = |block: &Block| match block.terminator {
        Terminator::Jump(target) => format!("jump {}", target.index()),
        Terminator::Branch { if_true, if_false, .. } => {
            format!("{} or {}", if_true.index(), if_false.index())
        }
        ref other => format!("{other:?}"),
    };
    let shape: Vec<_> = body.blocks.iter().map(successors).collect();
    assert_eq!(shape, ["jump 1", "2 or 1", "3 or 4", "Exit", "Return"]);
}

#[test]
fn a_variable_decides_the_space_of_its_access() {
    let body = check(
        ".shared .u32 s[4]; .entry k(.param .u32 x) { .reg .b32 r; .reg .b64 d; .param .b32 y;
           ld.u32 r, s[2]; ld.param.u32 r, [x]; ld.param.u32 r, [d+-4]; ld.param.u32 r, [y]; ld.u32 r, [d]; }",
    );
    let place = |op| match op {
        Op::Load { access, address, .. } => (access.space, address.offset),
        _ => panic!(),
    };
    let expected = [
        (Space::Shared, 8),
        (Space::KernelParam, 0),
        (Space::KernelParam, -4),
        (Space::Param, 0),
        (Space::Generic, 0),
    ];
    assert_eq!(ops(&body).into_iter().map(place).collect::<Vec<_>>(), expected);
}

#[test]
fn calling_a_function_does_not_take_its_address() {
    let body = check(
        ".func f() {} .func g() {} .entry k() { .reg .b64 d; call f; mov.u64 d, g; mov.u64 d, g; }",
    );
    assert_eq!(body.functions_taken.iter().map(|id| id.index()).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_later_ptx_may_have_unknown_instructions() {
    let checked =
        bodies(b".version 12.0 .target sm_200 .entry k() { .reg .b32 r; novel.b32 r, 1; }");
    assert_eq!(ops(&checked.unwrap()[0]), [Op::Unsupported { what: "novel.b32".into() }]);
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = ".version 7.0\n.target sm_80\n.entry k() {\n.reg .b32 r;\nmov.b32 r, 1;\nneg.s32 r, r;\n}\n";
    let untidy = [
        "\u{feff}// größe\r\n.version 7.0\r\n.target sm_80, debug\r\n".as_bytes(),
        b"/* \xff */ .file 1 \"C:\\{\xe9}\\\", 1700000000, 512\r\n.entry k() .pragma \"nounroll\"; {\r\n",
        b".reg .b32 r;\r\n.loc 1 2 3\r\nmov.b32 r, 1;\r\n$L__tmp0:\r\n",
        b".loc 1 4 5, function_name $L__info_string0+2, inlined_at 1 2 3\r\nneg.s32 r, r;\r\n}\r\n",
        b"@@DWARF .byte 1\r\n.section .debug_str { $L__info_string0: .b8 0 .b64 $L__tmp0 }",
    ];
    assert_eq!(
        ops(&bodies(&untidy.concat()).unwrap()[0]),
        ops(&bodies(clean.as_bytes()).unwrap()[0])
    );
}
