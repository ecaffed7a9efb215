//! Our interface is made from RCCL's header. This holds it against NVIDIA's library and header.

use std::process::Command;

use anyhow::Result;
use zluda_devkit::cuda::Toolkit;
use zluda_devkit::cuda_math::wheel_libraries;
use zluda_devkit::process::Run;

use super::prelude::*;
use crate::harness::sandbox;

macro_rules! offsets {
    ($($type:ident { $($field:ident)* })*) => {
        [$($(format!(
            "offsetof({}, {}) == {}",
            stringify!($type), stringify!($field), std::mem::offset_of!($type, $field)
        )),*),*]
    };
}

#[test]
#[ignore = "downloads NVIDIA's library"]
fn it_is_that_of_nvidias_newest_release() -> Result<()> {
    let (sandbox, nvidias) = (sandbox()?, wheel_libraries(&["nvidia-nccl-cu13==2.32.7"])?);
    let symbols = |library| Command::new("nm").args(["-Dj", "--defined-only"]).arg(library).read();
    let ours = symbols(sandbox.build.file("libnccl.so.2")?)?;
    let theirs = symbols(nvidias.join("lib/stubs/libnccl.so.2"))?;
    let missing = Vec::from_iter(theirs.lines().filter(|name| !ours.lines().any(|it| it == *name)));
    assert!(theirs.lines().count() > 150 && missing.is_empty(), "{missing:?}");

    let mut facts = Vec::from(offsets! {
        ncclConfig_t { magic version blocking maxCTAs netName commName CTAPolicy nvlsCTAs }
        ncclCollConfig_t { magic algSelection forceAlgSelection launchCompletionEvent }
        ncclSimInfo_t { magic estimatedTime }
    });
    let types = ncclDataType_t::VALUES.iter().map(|(value, name)| (value.0, name));
    let operators = ncclRedOp_t::VALUES.iter().map(|(value, name)| (value.0, name));
    let statuses = ncclResult_t::VALUES.iter().map(|(value, name)| (value.0, name));
    let values = types.chain(operators).chain(statuses.filter(|it| it.0 != ncclNumResults.0));
    facts.extend(values.map(|(value, name)| format!("{} == {value}", name.trim_end_matches('\0'))));
    let facts: String = facts.iter().map(|fact| format!("static_assert({fact});\n")).collect();
    let source =
        sandbox.write("facts.cpp", format!("#include <stddef.h>\n#include <nccl.h>\n{facts}"))?;
    let mut compiler = sandbox.command("c++");
    for prefix in [nvidias, Toolkit::Cuda13.prefix()?] {
        compiler.arg("-I").arg(prefix.join("include"));
    }
    compiler.args(["-std=c++17", "-fsyntax-only"]).arg(source).read().map(drop)
}
