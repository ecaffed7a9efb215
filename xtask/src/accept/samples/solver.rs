//! The sample of cuSOLVER's dense API, with each of its methods. It only prints its residual.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use zluda_devkit::cache;
use zluda_devkit::process::Run;
use zluda_devkit::registry::debian::{Archive, Suite};
use zluda_devkit::sandbox::Sandbox;

use super::list::sample;
use super::{EXAMPLES, TIME_LIMIT};
use crate::suite::{Context, Outcome};

const FOLDER: &str = "4_CUDA_Libraries/cuSolverDn_LinearSolver";
const MATRIX: &str = "gr_900_900_crg.mtx";

pub fn run(context: &mut Context, root: &Path) {
    for method in ["chol", "lu", "qr"] {
        let name = format!("cuSolverDn_LinearSolver-{method}");
        context.case(&name, |sandbox| check(root, sandbox, method));
    }
}

fn check(root: &Path, sandbox: &Sandbox, method: &str) -> Result<Outcome> {
    let matrices = cache::folder("cuda-samples-matrices", |root| {
        Archive::open(Suite::Sid)?.unpack_matching("nvidia-cuda-samples", &["*.mtx"], root)
    })?;
    let matrix = matrices.join(EXAMPLES).join("Samples").join(FOLDER).join(MATRIX);
    let built = sample(FOLDER, 0, &[]).build(root, sandbox)?;
    let mut command = sandbox.command(sandbox.build.file("zluda")?);
    command.args(["run", "--"]).arg(&built.program);
    command.args([format!("-R={method}"), format!("-file={}", matrix.display())]);
    let finished = command.finish_within(TIME_LIMIT)?.success()?;
    let residual = finished.stdout.lines().find_map(|it| it.strip_prefix("|b - A*x|/(|A|*|x|) = "));
    let residual: f64 = residual.context("it printed no residual")?.trim().parse()?;
    // Its norm passes over NaN, and then gives zero.
    ensure!(residual > 0.0 && residual < 1e-14, "{finished}");
    Ok(format!("ran for {:.1?}; relative residual: {residual:.1e}", finished.elapsed).into())
}
