//! What linking refuses. The conformance cases run what it accepts.

use ptx::Module;

use crate::{HEADER, bodies};

fn linked(first: &str, second: &str) -> Vec<u8> {
    let [first, second] = [first, second].map(|text| format!("\u{feff}{HEADER}{text}"));
    ptx::link([("a.ptx", first.as_bytes()), ("b.ptx", second.as_bytes())])
}

#[test]
fn modules_that_disagree_are_refused() {
    let (twice, differs) =
        ("`x` is defined in another module too", "another module declares `x` differently");
    for (first, second, cause) in [
        (".visible .func x() {}", ".visible .func x() {}", twice),
        (".visible .global .u32 x;", ".visible .global .u32 x;", twice),
        (".common .global .u32 x[2];", ".common .global .u32 x = 1;", twice),
        (".visible .func x() {}", ".extern .func x(.param .b32 a);", differs),
        (".visible .entry x() {}", ".extern .global .u32 x;", differs),
        (".visible .const .u32 x;", ".extern .global .u32 x;", differs),
        (".visible .global .u32 x;", ".common .global .u64 x;", differs),
        (".visible .func x() {}", ".entry k() { call x; }", "`x` is not declared"),
    ] {
        let fault = bodies(&linked(first, second)).expect_err(second);
        assert_eq!((fault.module.as_str(), fault.line, fault.cause.as_str()), ("b.ptx", 4, cause));
    }
}

#[test]
fn a_linked_text_can_be_linked_again() {
    let inner = linked(".entry k() {} // no newline", ".entry k() {} .extern .func f();");
    let last = format!("{HEADER}.visible .func f() {{}} .visible .entry k() {{}}");
    let module =
        Module::index("", ptx::link([("ab", &*inner), ("c.ptx", last.as_bytes())])).unwrap();
    assert!(module[module.function("f").unwrap()].body.is_some());
    let kernels: Vec<_> = module.kernels().map(|(_, kernel)| kernel.name.as_str()).collect();
    assert_eq!(kernels, ["k..0", "k..1", "k"]);
}
