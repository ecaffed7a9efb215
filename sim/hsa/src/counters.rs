//! The file of `ZLUDA_SIM_COUNTERS`: one line of JSON for each kernel that completes.

use crate::agent::Gpu;
use serde_json::{Map, Value, json};
use std::sync::Once;
use std::{fs::File, io::Write, path::Path};
use zluda_sim_isa::{Counters, Dispatch};

pub struct CounterLog(File);

impl CounterLog {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::options().create(true).append(true).open(path);
        file.map(Self).map_err(|error| {
            format!("ZLUDA_SIM_COUNTERS names {}, which cannot be written: {error}", path.display())
        })
    }

    pub fn append(&self, kernel: &str, gpu: Gpu, dispatch: &Dispatch, counters: &Counters) {
        let counters: Map<String, Value> =
            counters.entries().map(|(name, count)| (name.into(), count.into())).collect();
        let record = json!({
            "kernel": kernel,
            "device": gpu.index,
            "target": gpu.model.name,
            "grid_size": dispatch.grid_size,
            "workgroup_size": dispatch.workgroup_size,
            "lds_bytes": dispatch.group_segment_size,
            "scratch_bytes": dispatch.private_segment_size,
            "counters": counters,
        });
        // One write for each line, so that processes can share the file.
        if let Err(error) = (&self.0).write_all(format!("{record}\n").as_bytes()) {
            static REPORTED: Once = Once::new();
            REPORTED.call_once(|| report!("cannot write to ZLUDA_SIM_COUNTERS: {error}"));
        }
    }
}
