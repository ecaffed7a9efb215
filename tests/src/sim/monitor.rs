//! The kernel driver's files, as another process sees them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use zluda_devkit::hip;
use zluda_devkit::process::Run;

use super::Machine;
use crate::harness::{TIME_LIMIT, source};

const HELD: u64 = 256 << 20;
const DEVICE: &str = "class/drm/renderD128/device";

impl Machine {
    fn monitor(&self) -> Result<Command> {
        self.command(&hip::program(&source("sim/sysfs_root.cpp"), &[], &[])?)
    }

    fn sys(&self) -> Result<PathBuf> {
        Ok(PathBuf::from(self.monitor()?.read()?.trim()).join("sys"))
    }

    fn number(&self, name: &str) -> Result<u64> {
        Ok(fs::read_to_string(self.sys()?.join(DEVICE).join(name))?.trim().parse()?)
    }

    fn processes(&self) -> Result<Vec<u32>> {
        let entries = fs::read_dir(self.sys()?.join("class/kfd/kfd/proc"))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().parse()?)).collect()
    }

    fn wait_until(&self, condition: impl Fn(&Self) -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !condition(self)? {
            ensure!(start.elapsed() < TIME_LIMIT, "it never happened");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// A process that holds memory and keeps the GPU busy.
struct Holder(Child);

impl Holder {
    fn start(machine: &Machine) -> Result<Self> {
        let mut holder = Self(machine.cases("runtime", &["hold"])?.stdout(Stdio::piped()).spawn()?);
        let mut lines =
            holder.0.stdout.take().into_iter().flat_map(|it| BufReader::new(it).lines());
        assert_eq!(lines.next().transpose()?.as_deref(), Some("holding"));
        Ok(holder)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn use_rises_with_a_process_and_ends_with_its_death() -> Result<()> {
    let machine = Machine::with("gfx1100")?;
    assert_eq!(machine.number("mem_info_vram_used")?, 0);
    assert_eq!(machine.number("gpu_busy_percent")?, 0);
    let (mut first, second) = (Holder::start(&machine)?, Holder::start(&machine)?);
    assert_eq!(machine.number("mem_info_vram_used")? / HELD, 2);
    machine.wait_until(|it| Ok(it.number("gpu_busy_percent")? > 0))?;

    // Nobody has waited for it, so it is still in the process table.
    first.0.kill()?;
    machine.wait_until(|it| Ok(it.processes()? == [second.0.id()]))?;
    assert_eq!(machine.number("mem_info_vram_used")? / HELD, 1);

    drop(second);
    assert_eq!(machine.processes()?, [0; 0]);
    assert_eq!(machine.number("mem_info_vram_used")?, 0);
    Ok(())
}

#[test]
fn an_integrated_gpu_allocates_from_gtt() -> Result<()> {
    let machine = Machine::with("gfx1150")?;
    let _holder = Holder::start(&machine)?;
    assert_eq!(machine.number("mem_info_vram_total")?, 512 << 20);
    assert_eq!(machine.number("mem_info_vram_used")?, 0);
    assert_eq!(machine.number("mem_info_gtt_total")?, 7 << 30);
    assert_eq!(machine.number("mem_info_gtt_used")? / HELD, 1);
    Ok(())
}

#[test]
fn the_files_agree_with_hip() -> Result<()> {
    let machine = Machine::with("gfx1201,gfx1030")?;
    let finished = machine.pass("runtime", &["describe"])?;
    let sys = machine.sys()?;
    for node in [1, 2] {
        let folder = sys.join(format!("class/kfd/kfd/topology/nodes/{node}"));
        let property = |file: &str, name: &str| -> Result<u64> {
            let text = fs::read_to_string(folder.join(file))?;
            let value = text.lines().find_map(|line| line.strip_prefix(&format!("{name} ")));
            Ok(value.unwrap_or_default().parse()?)
        };
        let minor = property("properties", "drm_render_minor")?;
        let name =
            fs::read_to_string(sys.join(format!("class/drm/renderD{minor}/device/product_name")))?;
        let bus = property("properties", "location_id")? >> 8;
        let mebibytes = property("mem_banks/0/properties", "size_in_bytes")? >> 20;
        finished.expect_stdout(&format!("{}, bus {bus}, {mebibytes} MiB", name.trim()))?;
    }
    Ok(())
}

#[test]
fn a_folder_that_others_can_write_is_not_used() -> Result<()> {
    let machine = Machine::with("gfx1100")?;
    let user = machine.sandbox.folder().metadata()?.uid();
    let folder = machine.sandbox.folder().join(format!("zluda-sim-{user}"));
    fs::create_dir(&folder)?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777))?;
    let monitor = machine.monitor()?.finish_within(TIME_LIMIT)?;
    assert_eq!(monitor.status.code(), Some(1));
    monitor.expect_stderr("not a private folder")?;
    let program = machine.cases("runtime", &["exhaustion"])?.finish_within(TIME_LIMIT)?;
    program.success()?.expect_stderr("monitors will not see this process")?;
    assert_eq!(fs::read_dir(folder)?.count(), 0);
    Ok(())
}
