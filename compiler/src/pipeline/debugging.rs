//! The variables with which a developer looks into the pipeline.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use zluda_protocol::{DUMP_IR_VARIABLE, SKIP_STEPS_VARIABLE};

use super::{STEPS, Step};
use crate::llvm::Ir;

/// Mangled names outgrow what a file's name can hold.
const LONGEST_NAME: usize = 200;

pub struct Debugging {
    skipped: Vec<String>,
    dump_folder: Option<PathBuf>,
}

impl Debugging {
    pub fn get() -> Result<&'static Self, String> {
        static SETTINGS: LazyLock<Result<Debugging, String>> = LazyLock::new(Debugging::from_env);
        SETTINGS.as_ref().map_err(String::clone)
    }

    fn from_env() -> Result<Self, String> {
        let list = env::var_os(SKIP_STEPS_VARIABLE).unwrap_or_default();
        let list = list.to_string_lossy();
        let names = list.split([',', ' ']).filter(|name| !name.is_empty());
        let skipped = Vec::from_iter(names.map(str::to_owned));
        let known = Vec::from_iter(STEPS.iter().map(|step| step.name));
        if let Some(name) = skipped.iter().find(|name| !known.contains(&name.as_str())) {
            let known = known.join(", ");
            return Err(format!("{SKIP_STEPS_VARIABLE}: there is no step {name}, only {known}"));
        }
        let dump_folder = env::var_os(DUMP_IR_VARIABLE).filter(|folder| !folder.is_empty());
        Ok(Self { skipped, dump_folder: dump_folder.map(PathBuf::from) })
    }

    pub fn skips(&self, step: &Step) -> bool {
        self.skipped.iter().any(|name| name == step.name)
    }

    /// Writes the IR that a step has left, if that is wanted, and makes sure that it is legal.
    pub fn dump(&self, ir: &Ir, name: &str, number: u32, step: &str) -> Result<(), String> {
        let Some(folder) = &self.dump_folder else { return Ok(()) };
        let path = folder.join(format!("{name:.LONGEST_NAME$}.{number:02}-{step}.ll"));
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, ir.to_text())).map_err(
            |error| format!("{DUMP_IR_VARIABLE}: cannot write {}: {error}", path.display()),
        )?;
        ir.verify().map_err(|cause| format!("after the step {step}: {cause}"))
    }
}
