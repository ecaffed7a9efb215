use serde_json::json;

use super::*;

fn check(sandbox: &Sandbox, code: i32, path: impl AsRef<OsStr>) -> Result<Value> {
    report(code, zluda(sandbox, &["check"])?.arg(path).env_remove("ZLUDA_SIM"))
}

#[test]
fn a_program_that_works_is_ready() -> Result<()> {
    let sandbox = sandbox()?;
    for linkage in ["-cudart=static", "-cudart=shared"] {
        let report = check(&sandbox, 0, squares(&[linkage])?)?;
        assert_eq!(
            (&report["verdict"], &report["files"][0]["kernels"]),
            (&json!("ready"), &json!(2))
        );
    }
    assert_eq!(check(&sandbox, 0, "/bin/true")?["verdict"], "no_cuda");
    assert!(!sandbox.folder().join("kernel-cache").exists());
    Ok(())
}

#[test]
fn kernels_without_ptx_are_named() -> Result<()> {
    let report = check(&sandbox()?, 1, squares(&["-gencode=arch=compute_80,code=sm_80"])?)?;
    assert_eq!(report["files"][0]["kernels_without_ptx"], json!(["count", "square"]));
    Ok(())
}

#[test]
fn separately_compiled_modules_are_checked_together() -> Result<()> {
    let sandbox = sandbox()?;
    let alone = squares(&["-rdc=true"])?;
    assert_eq!(check(&sandbox, 0, &alone)?["files"][0]["kernels"], 2);
    run_squares(&mut sandbox.command(alone))?;

    let nvcc = Toolkit::Cuda13.nvcc("linked").options(["-rdc=true"]);
    let linked = nvcc.source(source("squares.cu")).source(source("second_module.cu")).build()?;
    assert_eq!(check(&sandbox, 0, &linked)?["files"][0]["kernels"], 3);
    run_squares(&mut sandbox.command(linked)).map(drop)
}

#[test]
fn unsupported_instructions_are_given_by_kernel() -> Result<()> {
    let sandbox = sandbox()?;
    sandbox.write("a.ptx", module(&[REFUSED_KERNEL, GOOD_KERNEL]))?;
    let report = check(&sandbox, 1, "a.ptx")?;
    let [refused] = &report["files"][0]["unsupported_kernels"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(refused["kernel"], "refused");
    let text = exits_with(1, &mut zluda(&sandbox, &["check", "a.ptx"])?)?;
    text.expect_stdout("wgmma")?.expect_stdout("refused (a.ptx:4:")?;
    Ok(())
}

#[test]
fn imports_are_checked_in_linked_libraries_without_running_anything() -> Result<()> {
    let sandbox = sandbox()?;
    let library = |soname: &str, code: &str, options: &[&str]| {
        let soname_option = format!("-Wl,-soname,{soname}");
        cc(&sandbox, soname, code, &[&["-shared", "-fPIC", &soname_option], options].concat())
    };
    // Stand-ins to link against. VDPAU needs NVIDIA's video driver, so it stays unimplemented.
    let functions = ["cuInit", "cuVDPAUGetDevice", "cuFromTheFuture", "nvjpegCreate"];
    let define = |names: &[&str]| {
        names.iter().map(|name| format!("void {name}(void) {{}}")).collect::<String>()
    };
    library("libcuda.so.1", &define(&functions[..3]), &[])?;
    library("libnvjpeg.so.12", &define(&functions[3..]), &[])?;
    let calls = functions.map(|name| format!("void {name}(void); {name}();")).concat();
    let plugin =
        format!("__attribute__((constructor)) void go(void) {{ {calls} __builtin_trap(); }}");
    library("libplugin.so", &plugin, &["libcuda.so.1", "libnvjpeg.so.12"])?;
    let main = "void go(void); int main(void) { go(); }";
    let program = cc(&sandbox, "main", main, &["libplugin.so", "-Wl,-rpath,$ORIGIN"])?;

    let report = check(&sandbox, 1, program)?;
    let file = &report["files"][0];
    assert!(file["path"].as_str().unwrap().ends_with("/libplugin.so"), "{report}");
    assert_eq!(file["libraries_not_replaced"], json!(["libnvjpeg.so.12"]));
    assert_eq!(file["unimplemented_imports"], json!(["cuVDPAUGetDevice"]));
    assert_eq!(file["unknown_imports"], json!(["cuFromTheFuture"]));
    Ok(())
}
