//! LLVM's command-line tools, which the tests take as the truth about encodings.

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// One processor of each generation.
pub const PROCESSORS: [&str; 4] = ["gfx1030", "gfx1100", "gfx1150", "gfx1201"];

/// Runs one of LLVM's tools on `input`, and gives what it printed.
pub fn llvm(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let output = attempt(tool, arguments, input);
    assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn attempt(tool: &str, arguments: &[&str], input: &[u8]) -> Output {
    let spawn = |name: &str| {
        let mut command = Command::new(name);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let of_release = |major: u32| {
        let prefix = std::env::var(format!("LLVM_SYS_{major}1_PREFIX"));
        let prefix = prefix.unwrap_or(format!("/usr/lib/llvm-{major}"));
        spawn(&format!("{prefix}/bin/{tool}")).or_else(|_| spawn(&format!("{tool}-{major}")))
    };
    let child = of_release(22).or_else(|_| of_release(23)).or_else(|_| spawn(tool));
    let mut child = child.unwrap_or_else(|error| panic!("LLVM's {tool} is needed: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

/// The options that pick a processor and a wave size, with 16-bit registers where there are any.
pub fn target(processor: &str, wave64: bool) -> [String; 2] {
    let halves = if processor < "gfx11" { "" } else { ",+real-true16" };
    [
        format!("--mcpu={processor}"),
        format!("--mattr=+wavefrontsize{}{halves}", if wave64 { 64 } else { 32 }),
    ]
}

pub const TRIPLE: &str = "-triple=amdgcn-amd-amdhsa";

pub fn assemble(processor: &str, wave64: bool, text: &str) -> Vec<u8> {
    let [cpu, features] = target(processor, wave64);
    llvm("llvm-mc", &[TRIPLE, "-filetype=obj", &cpu, &features], text.as_bytes())
}

/// Repeatable random bits.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(29)
    }
}
