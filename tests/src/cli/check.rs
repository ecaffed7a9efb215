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
fn kernels_that_may_avoid_missing_hardware_are_listed_apart() -> Result<()> {
    let sandbox = sandbox()?;
    let kernel = ".entry maybe(.param .u32 n) { .reg .pred p; .reg .b32 r; ld.param.u32 r, [n]; \
                  setp.eq.u32 p, r, 0; @p wgmma.fence.sync.aligned; }";
    sandbox.write("a.ptx", module(&[kernel]))?;
    let file = &check(&sandbox, 0, "a.ptx")?["files"][0];
    assert_eq!(file["unsupported_kernels"], json!([]));
    assert_eq!(file["kernels_with_missing_hardware"][0]["kernel"], "maybe");
    let text = exits_with(0, &mut zluda(&sandbox, &["check", "a.ptx"])?)?;
    text.expect_stdout("only if a thread reaches")?.expect_stdout("maybe (a.ptx:4:").map(drop)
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

#[test]
fn linking_the_profiler_s_library_does_not_stop_a_program() -> Result<()> {
    let sandbox = sandbox()?;
    for (soname, status) in [("libcupti.so.12", 0), ("libnvjpeg.so.12", 1)] {
        cc(&sandbox, soname, "", &["-shared", &format!("-Wl,-soname,{soname}")])?;
        let options = ["-Wl,--no-as-needed", soname];
        let report = check(&sandbox, status, cc(&sandbox, "main", "int main() {}", &options)?)?;
        assert_eq!(report["files"][0]["libraries_not_replaced"], json!([soname]));
    }
    Ok(())
}

/// A module with this many kernels, of which the first `refused` cannot be compiled.
fn many_kernels(total: usize, refused: usize) -> String {
    let kernel = |index| match index < refused {
        true => REFUSED_KERNEL.replace("refused", &format!("refused{index}")),
        false => GOOD_KERNEL.replace("good", &format!("good{index}")),
    };
    module(&[&(0..total).map(kernel).collect::<String>()])
}

#[test]
fn a_large_module_fails_only_if_much_of_it_does() -> Result<()> {
    let sandbox = sandbox()?;
    sandbox.write("few.ptx", many_kernels(300, 6))?;
    let brief = exits_with(0, &mut zluda(&sandbox, &["check", "few.ptx"])?)?;
    assert!(
        brief.stdout.starts_with("Found nothing") && !brief.stdout.contains("wgmma"),
        "{brief}"
    );
    brief.expect_stdout("--all lists 1 lesser finding")?.expect_stdout("100 were tried")?;
    let whole = exits_with(0, &mut zluda(&sandbox, &["check", "--all", "few.ptx"])?)?;
    whole.expect_stdout("In 6 of 300 kernels tried")?.expect_stdout("refused5 (few.ptx:")?;

    sandbox.write("many.ptx", many_kernels(300, 60))?;
    let both = exits_with(1, &mut zluda(&sandbox, &["check", "few.ptx", "many.ptx"])?)?;
    assert!(
        both.stdout.starts_with("Likely to stop") && !both.stdout.contains("few.ptx"),
        "{both}"
    );
    Ok(())
}

const LIBRARY_WITHOUT_PTX: [&str; 3] =
    ["-gencode=arch=compute_80,code=sm_80", "-shared", "-Xcompiler=-fPIC"];

#[test]
fn a_plug_in_without_ptx_matters_if_it_is_the_only_one() -> Result<()> {
    let sandbox = sandbox()?;
    std::fs::copy(squares(&LIBRARY_WITHOUT_PTX)?, sandbox.folder().join("libplugin.so"))?;
    assert_eq!(check(&sandbox, 1, ".")?["findings"][0]["problem"], "no_ptx");
    sandbox.write("other.ptx", module(&[GOOD_KERNEL]))?;
    assert_eq!(check(&sandbox, 0, ".")?["findings"][0]["stops"], false);
    cc(&sandbox, "main", "", &["-Wl,--no-as-needed,-rpath,$ORIGIN", "libplugin.so"])?;
    assert_eq!(check(&sandbox, 1, ".")?["findings"][0]["stops"], true);
    Ok(())
}

#[test]
fn a_python_environment_is_taken_whole() -> Result<()> {
    let sandbox = sandbox()?;
    let packages = "venv/lib/python3.12/site-packages";
    for folder in ["venv/bin", &format!("{packages}/good"), &format!("{packages}/bad")] {
        std::fs::create_dir_all(sandbox.folder().join(folder))?;
    }
    let python = sandbox.folder().join("venv/bin/python");
    std::os::unix::fs::symlink("/bin/true", &python)?;
    sandbox.write("venv/pyvenv.cfg", "include-system-site-packages = false\n")?;
    sandbox.write("tool", format!("#!{}\n", python.display()))?;
    sandbox.write(&format!("{packages}/good/kernels.ptx"), module(&[GOOD_KERNEL]))?;
    // A binding to a library that zluda lacks, which the program need never import.
    cc(&sandbox, "libnvjpeg.so.12", "", &["-shared", "-Wl,-soname,libnvjpeg.so.12"])?;
    let options = ["-shared", "-Wl,--no-as-needed", "libnvjpeg.so.12"];
    cc(&sandbox, &format!("{packages}/jpeg.so"), "void PyInit_jpeg(void) {}", &options)?;
    let ways = ["venv", "venv/bin/python", "./tool"];
    for path in ways {
        assert_eq!(check(&sandbox, 0, path)?["files"][0]["kernels"], 1);
    }
    let library = sandbox.folder().join(packages).join("bad/libbad.so");
    std::fs::copy(squares(&LIBRARY_WITHOUT_PTX)?, library)?;
    for path in ways {
        let report = check(&sandbox, 1, path)?;
        assert!(
            report["findings"][0]["path"].as_str().unwrap().ends_with("/libbad.so"),
            "{report}"
        );
    }
    Ok(())
}
