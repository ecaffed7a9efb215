//! What it costs a kernel that some of its threads may wait.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use zluda_devkit::build::Gpu;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::process::Run;
use zluda_devkit::sandbox::Sandbox;

use super::counts::{self, Launch};
use super::{median, source};
use crate::corpus;
use crate::suite::{Context, Outcome};

pub const ABOUT: &str =
    "CUB's radix sort against lockstep, and a large kernel with and without a lock";

/// Under this, a kernel stays in lockstep whatever it waits for.
const LOCKSTEP: &[(&str, &str)] = &[("ZLUDA_SKIP_STEPS", "waits")];
const ROUNDS: usize = 15;
const THREADS: usize = 128;
const LIVE_VALUES: usize = 200;
const STAGES: usize = 64;

/// One side of a comparison: a file that holds a kernel, and how that kernel ran.
struct Side<'a> {
    file: &'a Path,
    variables: &'a [(&'a str, &'a str)],
    launch: Launch,
    stdout: String,
}

pub fn run(context: &mut Context) -> Result<()> {
    if context.gpu == Gpu::Real {
        context.case("all", |_| {
            Ok(Outcome::Skipped("it counts instructions, so set ZLUDA_SIM".into()))
        });
        return Ok(());
    }
    for kind in ["keys", "pairs", "wide-keys"] {
        context.case(&format!("sort-{kind}"), |sandbox| {
            let source = zluda_devkit::workspace().join("tests/programs/radix_sort.cu");
            let nvcc = |output| Toolkit::Cuda13.nvcc(output).options(["-arch=compute_80"]);
            // The compiler is given the object, as a program also has a module without PTX.
            let object = nvcc("radix_sort.o").source(source).options(["-c"]).build()?;
            let program = nvcc("radix_sort").options([&object]).build()?;
            let side = |variables| {
                Side::run(
                    sandbox,
                    sandbox.command(&program).arg(kind),
                    "Onesweep",
                    &object,
                    variables,
                )
            };
            compare(sandbox, &side(&[])?, &side(LOCKSTEP)?)
        });
    }
    for (name, has_barriers) in [("lock-then-barrier", true), ("lock-then-stores", false)] {
        context.case(name, |sandbox| {
            let program = Toolkit::Cuda13.nvcc("staged").source(source("staged.cu")).build()?;
            let locked = sandbox.write("locked.ptx", staged_kernel(true, has_barriers))?;
            let plain = sandbox.write("plain.ptx", staged_kernel(false, has_barriers))?;
            let side = |file| {
                let mut command = sandbox.command(&program);
                command.arg(file).args([THREADS, LIVE_VALUES].map(|it| it.to_string()));
                Side::run(sandbox, &mut command, "staged", file, &[])
            };
            compare(sandbox, &side(&locked)?, &side(&plain)?)
        });
    }
    Ok(())
}

impl<'a> Side<'a> {
    /// Takes the middle one of the launches whose kernel has this in its name.
    fn run(
        sandbox: &Sandbox,
        command: &mut Command,
        name: &str,
        file: &'a Path,
        variables: &'a [(&'a str, &'a str)],
    ) -> Result<Self> {
        let counters = tempfile::NamedTempFile::new_in(sandbox.folder())?;
        let stdout = command
            .envs(variables.iter().copied())
            .env("ZLUDA_SIM_COUNTERS", counters.path())
            .read()?;
        let mut launches = counts::launches(counters.path())?;
        launches.retain(|launch| launch.kernel.contains(name));
        launches.sort_by(|a, b| a.instructions.total_cmp(&b.instructions));
        let middle = launches.len() / 2;
        let launch =
            launches.into_iter().nth(middle).with_context(|| format!("no {name} kernel ran"))?;
        Ok(Self { file, variables, launch, stdout })
    }

    fn compile_seconds(&self, sandbox: &Sandbox) -> Result<f64> {
        let seconds = |kernel: &str| -> Result<f64> {
            let mut tool = corpus::tool("cost");
            tool.envs(self.variables.iter().copied()).arg("--install").arg(&sandbox.build.folder);
            let output = tool.args(["--kernel", kernel]).arg(self.file).read()?;
            Ok(output.split(' ').nth(1).context("no time was given")?.parse()?)
        };
        // Starting the compiler and reading the module would flatter the ratio.
        Ok(seconds(&self.launch.kernel)? - seconds("")?)
    }
}

fn compare(sandbox: &Sandbox, ours: &Side, baseline: &Side) -> Result<String> {
    ensure!(ours.stdout == baseline.stdout, "it gives {} and not {}", ours.stdout, baseline.stdout);
    // A machine's speed drifts within seconds, so each ratio is of runs that came back to back.
    let round = |_| Ok((ours.compile_seconds(sandbox)?, baseline.compile_seconds(sandbox)?));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    let time_ratio = median(rounds.iter().map(|(ours, baseline)| ours / baseline).collect())?;
    let seconds = median(rounds.iter().map(|(ours, _)| *ours).collect())?;
    let each = |side: &Side| {
        [side.launch.instructions, side.launch.scratch_accesses].map(|it| it / side.launch.waves)
    };
    let ([instructions, scratch], [baseline_instructions, baseline_scratch]) =
        (each(ours), each(baseline));
    Ok(format!(
        "{:.2} of the instructions ({instructions:.0} a wave), scratch accesses {scratch:.0} : \
         {baseline_scratch:.0}, {time_ratio:.2} of the compile time ({seconds:.2} s)",
        instructions / baseline_instructions
    ))
}

/// Many loops with many live values, after which thread 0 tries for a lock, once or until it has
/// it, and all store their values. The backward pass of memory-efficient attention has this shape.
fn staged_kernel(waits: bool, has_barriers: bool) -> String {
    let each_value = |line: &dyn Fn(usize, usize) -> String| -> String {
        (0..LIVE_VALUES).map(|value| line(value, 4 * THREADS * value)).collect()
    };
    let loads =
        each_value(&|value, offset| format!("ld.global.f32 %s{value}, [%data+{offset}];\n"));
    let stores =
        each_value(&|value, offset| format!("st.global.f32 [%data+{offset}], %s{value};\n"));
    let stage = |stage: usize| {
        let product = |value| format!("fma.rn.f32 %s{value}, %s{value}, %v, %v;\n");
        let products: String = (stage % 2..LIVE_VALUES).step_by(2).map(product).collect();
        format!(
            "mov.u32 %i, 0;
            STAGE{stage}: st.shared.f32 [%own], %s{stage}; bar.sync 0; ld.shared.f32 %v, [%other];
            {products}bar.sync 0; add.u32 %i, %i, 1; setp.lt.u32 %p, %i, %n; @%p bra STAGE{stage};\n"
        )
    };
    let stages: String = (0..STAGES).map(stage).collect();
    let retry = if waits { "setp.ne.u32 %p, %old, 0; @%p bra TRY;" } else { "" };
    let barrier = if has_barriers { "bar.sync 0;" } else { "" };
    format!(
        ".version 8.0 .target sm_80 .address_size 64
        .visible .entry staged(.param .u64 data, .param .u64 gate, .param .u32 rounds) {{
        .reg .f32 %s<{LIVE_VALUES}>, %v; .reg .b32 %t, %n, %i, %old, %own, %other;
        .reg .b64 %data, %gate; .reg .pred %p; .shared .align 8 .f32 tile[{THREADS}];
        ld.param.u64 %data, [data]; ld.param.u64 %gate, [gate]; ld.param.u32 %n, [rounds];
        mov.u32 %t, %tid.x; mad.wide.u32 %data, %t, 4, %data;
        mov.u32 %own, tile; mad.lo.u32 %own, %t, 4, %own; xor.b32 %other, %own, 4;
        {loads}{stages}setp.ne.u32 %p, %t, 0; @%p bra HELD;
        TRY: atom.global.cas.b32 %old, [%gate], 0, 1; {retry}
        HELD: {barrier}
        {stores}{barrier}
        setp.eq.u32 %p, %t, 0; @%p atom.global.exch.b32 %old, [%gate], 0;
        ret;
        }}"
    )
}
