//! Runs small C programs under the real dynamic loader, with `zluda_ld` beside libraries that
//! answer "ours" and another folder of libraries that answer "theirs".

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

const OPENER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    puts(library ? ((const char *(*)(void))dlsym(library, "owner"))() : "missing");
}"#;

const LINKED: &str = r#"
#include <stdio.h>
const char *owner(void);
int main(void) { puts(owner()); }"#;

const FORWARDER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
static char answer[64];
const char *owner(void) {
    const char *(*original)(void) = dlsym(dlopen(getenv("ORIGINAL"), RTLD_NOW), "owner");
    sprintf(answer, "ours around %s", original == owner ? "itself" : original());
    return answer;
}"#;

struct Machine {
    root: tempfile::TempDir,
    ours: PathBuf,
    theirs: PathBuf,
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let (ours, theirs) = (root.path().join("our install"), root.path().join("theirs"));
        fs::create_dir_all(ours.join("rtc")).unwrap();
        fs::create_dir(&theirs).unwrap();
        let built = std::env::current_exe().unwrap().with_file_name("libzluda_ld.so");
        fs::copy(built, ours.join("libzluda_ld.so")).unwrap();
        symlink("libzluda_ld.so", ours.join("zluda_ld")).unwrap();

        let machine = Self { root, ours, theirs };
        library(&machine.ours.join("libnvcuda.so"), "ours", &["-Wl,-soname,libcuda.so.1"]);
        machine.link("libnvcuda.so", &["libcuda.so", "libcuda.so.1"]);
        compile(OPENER, &machine.path("opener"), &["-ldl"]);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn link(&self, file: &str, links: &[&str]) {
        links.iter().for_each(|link| symlink(file, self.ours.join(link)).unwrap());
    }

    /// Adds a library of ours, as a later crate's `linux_symlinks` would.
    fn install(&self, file: &str, links: &[&str]) {
        library(&self.ours.join(file), "ours", &[]);
        self.link(file, links);
    }

    fn audited(&self, program: &str) -> Command {
        let mut command = Command::new(self.path(program));
        command.env("LD_AUDIT", self.ours.join("zluda_ld"));
        command
    }

    /// Whose library a program gets when it opens their file of this name by absolute path.
    fn owner_of(&self, name: &str) -> String {
        let template = self.path("template.so");
        if !template.exists() {
            library(&template, "theirs", &[]);
        }
        fs::copy(template, self.theirs.join(name)).unwrap();
        answer(self.audited("opener").arg(self.theirs.join(name)))
    }

    /// Builds a program that needs their library `soname`, and finds it through DT_RPATH.
    fn link_with_rpath(&self, soname: &str, library_flags: &[&str]) {
        let file = self.theirs.join(soname);
        library(&file, "theirs", &[&[&*format!("-Wl,-soname,{soname}")], library_flags].concat());
        let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", self.theirs.display());
        compile(LINKED, &self.path("linked"), &[file.to_str().unwrap(), &rpath]);
    }
}

fn compile(source: &str, output: &Path, flags: &[&str]) {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    let status = Command::new("cc").arg(file.path()).arg("-o").arg(output).args(flags).status();
    assert!(status.expect("cc is needed").success());
}

fn library(output: &Path, owner: &str, flags: &[&str]) {
    let source = format!("const char *owner(void) {{ return \"{owner}\"; }}");
    compile(&source, output, &[&["-shared", "-fPIC"], flags].concat());
}

/// What the program printed. Neither it nor the loader may complain.
fn answer(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn bare_names_paths_and_full_versions_get_ours() {
    let machine = Machine::new();
    machine.install("libcublas.so", &["libcublas.so.12", "libcublas.so.13"]);
    for name in ["libcuda.so", "libcuda.so.1", "libcublas.so", "libcublas.so.13"] {
        assert_eq!(answer(machine.audited("opener").arg(name)), "ours", "{name}");
        assert_eq!(machine.owner_of(name), "ours", "{name}");
    }
    for name in ["libcuda.so.1.1", "libcuda.so.580.65.06", "libcublas.so.12.9.1.4"] {
        assert_eq!(machine.owner_of(name), "ours", "{name}");
    }
}

#[test]
fn nothing_else_is_redirected() {
    let machine = Machine::new();
    machine.install("libcublas.so", &["libcublas.so.12"]);
    machine.install("libnvml.so", &["libnvidia-ml.so", "libnvidia-ml.so.1"]);
    machine.link("libdeleted.so", &["libcufft.so.11"]);
    for name in [
        "libcudart.so.12",
        "libcudadebugger.so.1",
        "libicuda.so.1",
        "libcuda.so.2",
        "libcuda.so.1.bak",
        "libcuda.so.",
        "libcuda.so1",
        "libcublas.so.10",
        "libcublas.so.10.2.1",
        "libcublas.so.120.1",
        "libcublasLt.so.12",
        "libcufft.so.11",
        "libnvml.so",
    ] {
        assert_eq!(machine.owner_of(name), "theirs", "{name}");
    }
    fs::create_dir(machine.theirs.join("libcuda.so.1")).unwrap();
    assert_eq!(machine.owner_of("libcuda.so.1/plugin.so"), "theirs");
    assert_eq!(answer(machine.audited("opener").arg("libabsent.so.1")), "missing");
}

#[test]
fn it_wins_over_rpath_where_the_library_path_loses() {
    let machine = Machine::new();
    machine.link_with_rpath("libcuda.so.1", &[]);
    let mut plain = Command::new(machine.path("linked"));
    assert_eq!(answer(plain.env("LD_LIBRARY_PATH", &machine.ours)), "theirs");
    assert_eq!(answer(&mut machine.audited("linked")), "ours");
}

#[test]
fn a_versioned_import_binds_although_our_soname_differs() {
    let machine = Machine::new();
    fs::write(machine.path("versions"), "libcublas.so.12 { global: owner; };").unwrap();
    let script = format!("-Wl,--version-script={}", machine.path("versions").display());
    machine.link_with_rpath("libcublas.so.12", &[&script]);
    library(&machine.ours.join("libcublas.so"), "ours", &[&script, "-Wl,-soname,libcublas.so.13"]);
    machine.link("libcublas.so", &["libcublas.so.12"]);
    assert_eq!(answer(&mut machine.audited("linked")), "ours");
}

#[test]
fn it_finds_its_install_through_a_relative_link_elsewhere() {
    let machine = Machine::new();
    symlink(machine.ours.join("zluda_ld"), machine.path("alias")).unwrap();
    let mut command = machine.audited("opener");
    command.current_dir(machine.root.path()).env("LD_AUDIT", "./alias").arg("libcuda.so.1");
    assert_eq!(answer(&mut command), "ours");
}

#[test]
fn a_forwarder_can_open_the_library_that_it_replaces() {
    let machine = Machine::new();
    let original = machine.theirs.join("libnvrtc.so.12");
    library(&original, "theirs", &[]);
    compile(FORWARDER, &machine.ours.join("rtc/libnvrtc.so.12"), &["-shared", "-fPIC", "-ldl"]);
    // The loader files the forwarder under the very string that the program asked for.
    let respelled = machine.theirs.join("./libnvrtc.so.12");
    let mut command = machine.audited("opener");
    assert_eq!(answer(command.arg(&original).env("ORIGINAL", respelled)), "ours around theirs");
}

#[test]
fn a_forwarder_gets_the_programs_own_copy_as_its_original() {
    let machine = Machine::new();
    machine.link_with_rpath("libnvrtc.so.12", &[]);
    let (original, stand_in) = (machine.theirs.join("libnvrtc.so.12"), machine.path("stand_in.so"));
    library(&stand_in, "nobody", &["-Wl,-soname,libnvrtc.so.12.original"]);
    let flags = ["-shared", "-fPIC", "-ldl", "-Wl,-soname,libnvrtc.so.12,--no-as-needed"];
    let flags = [&flags[..], &[stand_in.to_str().unwrap()]].concat();
    compile(FORWARDER, &machine.ours.join("rtc/libnvrtc.so.12"), &flags);
    symlink(&original, machine.theirs.join("libnvrtc.so")).unwrap();
    let mut unversioned = machine.audited("opener");
    unversioned.arg("libnvrtc.so").env("LD_LIBRARY_PATH", &machine.theirs);
    let mut by_path = machine.audited("opener");
    by_path.arg(original);
    for mut command in [machine.audited("linked"), by_path, unversioned] {
        assert_eq!(
            answer(command.env("ORIGINAL", "libnvrtc.so.12.original")),
            "ours around theirs"
        );
    }
}
