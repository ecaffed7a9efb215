//! ollama's search for GPUs, which opens libcuda and NVML itself.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::cache;
use zluda_devkit::registry::conda::{self, Package};
use zluda_devkit::sandbox::Sandbox;

use crate::suite::{Context, Outcome};

pub const ABOUT: &str =
    "ollama 0.12.1 finds the GPU, and without one uses the CPU (800 MB download)";

const TIME_LIMIT: Duration = Duration::from_secs(120);

const OLLAMA: Package = Package {
    path: "linux-64/ollama-0.12.1-cuda_129h63bc95c_0.conda",
    sha256: "c85bd857b465f38a26f92f2ff5a20aff2f6b9c3f2239aa6dd9f74b853ea44a03",
};

/// ollama needs a newer one than Debian 12 has.
const LIBSTDCXX: Package = Package {
    path: "linux-64/libstdcxx-16.2.0-h934c35e_7.conda",
    sha256: "fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745",
};

pub fn run(context: &mut Context) -> Result<()> {
    context.case("gpu", |sandbox| {
        let mut ollama = sandbox.command(program()?);
        let device = chosen_device(sandbox, ollama.env("ZLUDA_SIM", "gfx1100"))?;
        let expected =
            ["library=cuda", "compute=8.0", "driver=13.5", "gfx1100", r#"total="8.0 GiB""#];
        ensure!(expected.iter().all(|part| device.contains(part)), "it chose {device}");
        let available =
            device.split_once("available=\"").and_then(|(_, rest)| rest.split_once(" GiB"));
        let available: f64 = available.context("it shows no free memory")?.0.parse()?;
        ensure!((7.5..=8.0).contains(&available), "it chose {device}");
        Ok(device)
    });
    context.case("cpu", |sandbox| {
        if Gpu::machine_has_one() {
            return Ok(Outcome::Skipped("this machine has a GPU".into()));
        }
        let device = chosen_device(sandbox, sandbox.command(program()?).env_remove("ZLUDA_SIM"))?;
        ensure!(device.contains("library=cpu"), "it chose {device}");
        let log = fs::read_to_string(sandbox.folder().join("log"))?;
        ensure!(log.contains("zluda: "), "it never asked our driver:\n{log}");
        Ok(().into())
    });
    Ok(())
}

fn program() -> Result<PathBuf> {
    let folder = cache::folder(&format!("ollama-{}", cache::key([OLLAMA, LIBSTDCXX])), |folder| {
        conda::unpack(&[LIBSTDCXX], folder)?;
        conda::unpack_files(&[OLLAMA], &["bin/ollama"], folder)
    })?;
    Ok(folder.join("bin/ollama"))
}

/// Starts the server, and returns the line in which it names the device that it will use.
fn chosen_device(sandbox: &Sandbox, ollama: &mut Command) -> Result<String> {
    let log = sandbox.folder().join("log");
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OLLAMA_"))
    {
        ollama.env_remove(name);
    }
    ollama
        .env("OLLAMA_HOST", "127.0.0.1:0")
        .env("HOME", sandbox.folder())
        .env("TMPDIR", sandbox.folder());
    ollama.arg("serve").stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let mut server = ollama.spawn()?;
    let start = Instant::now();
    let mut wait = || loop {
        std::thread::sleep(Duration::from_millis(200));
        let text = fs::read_to_string(&log)?;
        ensure!(server.try_wait()?.is_none(), "the server ended:\n{text}");
        let found = text.split_once(r#"msg="inference compute" "#);
        if let Some((device, _)) = found.and_then(|(_, rest)| rest.split_once('\n')) {
            return Ok(device.to_owned());
        }
        ensure!(start.elapsed() < TIME_LIMIT, "the server named no device:\n{text}");
    };
    let device = wait();
    server.kill()?;
    server.wait()?;
    device
}
