use ptx::DiagnosticKind::{self, Invalid, Unsupported};

use crate::{HEADER, bodies};

#[test]
fn a_fault_in_a_body_shows_its_place_function_and_line() {
    let text = format!(
        "{HEADER}.entry gemm() {{\r\n\t.reg .f32 %f<2>;\r\n\tadd.f32\t%f0, %f1, %f2;\r\n}}"
    );
    assert_eq!(
        bodies(text.as_bytes()).unwrap_err().to_string(),
        "test.ptx:6:20: in \"gemm\": `%f2` is not declared\n    add.f32 %f0, %f1, %f2;"
    );
}

#[test]
fn an_empty_text_has_no_line_to_show() {
    assert_eq!(
        bodies(b"").unwrap_err().to_string(),
        "test.ptx:1:1: expected `.version`, but the text ends"
    );
}

#[test]
fn a_long_line_is_cut_around_the_fault() {
    let text = format!("{HEADER}.global .u8 x[] = {{{}oops}};", "1, ".repeat(10_000));
    let excerpt = bodies(text.as_bytes()).unwrap_err().excerpt;
    assert!(excerpt.len() < 400 && excerpt.contains("oops"), "{excerpt}");
}

#[track_caller]
fn expect(text: &str, kind: DiagnosticKind, cause: &str) {
    let fault = bodies(text.as_bytes()).expect_err(text);
    assert_eq!((fault.kind, fault.cause.as_str()), (kind, cause), "{text}");
}

#[test]
fn faults_in_the_header() {
    expect(".version 8 .target sm_80", Invalid, "expected a version such as 8.0");
    expect(".version 8.0 .target gfx1100", Invalid, "`gfx1100` is not a target");
    expect(".version 1.4 .target sm_13", Unsupported, "PTX version 1.4 is not supported");
    expect(
        ".version 8.0 .target sm_80 .address_size 32",
        Unsupported,
        "32-bit addressing is not supported",
    );
}

#[test]
fn faults_in_declarations() {
    for (text, cause) in [
        (".entry k() { ret;", "this `{` is never closed"),
        ("/* .entry k() {}", "this comment is never closed"),
        ("é", "unexpected character `\\xc3`"),
        (".entry k() {} .entry k() {}", "`k` is already defined"),
        (".func f(.param .b32 a); .func f() {}", "`f` was declared differently before"),
        (
            ".entry k(.param .b8 a[40000]) {}",
            "the parameters take 40000 bytes, and the limit is 32764",
        ),
        (".global .align 3 .u32 x;", "an alignment must be a power of two"),
        (".global .u32 x[2] = {1, 2, 3};", "too many values for the array"),
        (".global .u32 x = 1 / 0;", "`/` is not defined for these values"),
        (".global .u64 x = y;", "`y` is not a function or a global or const variable"),
        (".global .u8 x[1 << 40][1 << 40];", "`x` is too large"),
        (".local .u32 x;", "a .local variable must be inside a function"),
        (".shared .u32 x = 1;", "a shared or extern variable cannot have an initialiser"),
    ] {
        expect(&format!("{HEADER}{text}"), Invalid, cause);
    }
}

#[test]
fn legal_declarations_that_are_refused() {
    for (text, what) in [
        (".entry k() { .global .u32 x<5000>; }", "so long a range outside .reg"),
        (".entry k() .reqnctapercluster 2 {}", "a kernel that needs clusters"),
        (".global .u8 x[2][1 << 40] = {{1}, {1}};", "an initialiser this large and sparse"),
    ] {
        expect(&format!("{HEADER}{text}"), Unsupported, &format!("{what} is not supported"));
    }
}
