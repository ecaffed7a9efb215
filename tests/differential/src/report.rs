//! A finding for a reader: what went wrong and where, above a program that shows it.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::blame::blame;
use crate::interface::Source;
use crate::producer::{Complaint, Producer};
use crate::reduce::Finding;
use crate::standalone;
use crate::subject::{Subject, Symptom, Verdict};
use crate::trial::{Compiled, Machine};

impl Finding {
    /// What went wrong, in one line.
    pub fn summary(&self) -> String {
        let Self { subject, failure, producer, machine } = self;
        let signature = &subject.interface().cases[failure.case];
        let mut text = format!("{} on {}: {}", producer.name(), machine.target, failure.symptom);
        if let (Symptom::Wrong(actual), Some(expected)) = (&failure.symptom, failure.expected) {
            let [expected, actual] =
                [expected, *actual].map(|bits| signature.result.describe(bits));
            text += &format!(", expected {expected}, got {actual}");
        }
        if let Subject::Generated(kernel) = subject
            && let case = &kernel.cases[failure.case]
            && case.body.children.is_empty()
            && (kernel.cases.len() == 1 || matches!(failure.symptom, Symptom::Wrong(_)))
        {
            text += &format!(", for {}", case.result);
        }
        text
    }

    /// Returns the program, and writes it and its PTX to `stem` with their extensions.
    pub fn report(
        &self,
        stem: &Path,
        producers: &[Producer],
        machines: &[Machine],
    ) -> Result<String> {
        let subjects = std::slice::from_ref(&self.subject);
        let compiled = Compiled::new(subjects, self.producer, true)?;
        let task = compiled.tasks[0].as_ref().map_err(|Complaint(it)| anyhow::anyhow!("{it}"))?;
        let name = stem.file_name().unwrap_or_default().display();
        let mut lines =
            vec![self.summary(), format!("Build: {}", self.machine.build.folder.display())];
        lines.extend(self.inputs());
        let blame = blame(&self.machine, task, &self.failure.symptom, compiled.folder.path())?;
        lines.push(format!("To blame: {blame}"));

        let mut by_producer = Vec::new();
        let is_generated = matches!(self.subject, Subject::Generated(_));
        for &producer in producers.iter().filter(|producer| is_generated || producer.is_clang()) {
            let verdicts =
                self.machine.run(subjects, &Compiled::new(subjects, producer, false)?)?;
            by_producer.push(format!("{} {}", producer.name(), outcome(&verdicts)));
        }
        lines.push(format!("By producer: {}", by_producer.join(", ")));
        for same_build in machines.chunk_by(|a, b| a.build.folder == b.build.folder) {
            let run = |it: &Machine| {
                let it = Machine { patience: self.machine.patience, ..it.clone() };
                Ok(format!("{} {}", it.target, outcome(&it.run(subjects, &compiled)?)))
            };
            let by_target = same_build.iter().map(run).collect::<Result<Vec<_>>>()?;
            lines.push(format!(
                "With {}: {}",
                same_build[0].build.folder.display(),
                by_target.join(", ")
            ));
        }

        let options = self.producer.options().join(" ");
        let run = format!("ZLUDA_SIM={} zluda run -- ./a.out", self.machine.target);
        let (extension, program) = match &self.subject {
            Subject::Generated(kernel) => {
                lines.push(match self.producer.is_clang() {
                    true => format!("nvcc -arch=compute_80 {name}.cu && {run} {name}.ptx"),
                    false => format!("nvcc {options} {name}.cu && {run}"),
                });
                ("cu", standalone::program(kernel, &self.failure, self.producer.is_clang()))
            }
            Subject::Csmith(program) => {
                lines.push(format!(
                    "{name}.ptx has it as the kernel k0: see tests/differential/include/csmith.h"
                ));
                ("c", program.text.clone())
            }
        };
        let text = lines.iter().map(|line| format!("// {line}\n")).collect::<String>() + &program;
        fs::write(stem.with_added_extension(extension), &text)?;
        fs::copy(&task.ptx, stem.with_added_extension("ptx"))?;
        Ok(text)
    }

    /// The operands' values in the lane that fails.
    fn inputs(&self) -> Vec<String> {
        let (interface, failure) = (self.subject.interface(), &self.failure);
        let (case, slots) =
            (&interface.cases[failure.case], &interface.layout().cases[failure.case]);
        let mut lines = Vec::new();
        for ((operand, slot), values) in
            case.operands.iter().zip(&slots.operands).zip(case.inputs(failure.round))
        {
            let value = operand.ty.describe(values[operand.index(failure.lane)]);
            let origin = match operand.source {
                Source::Lane => format!("{value}, in lane {}", failure.lane),
                Source::Parameter => format!("{value}, a kernel parameter"),
                Source::Load(_) => format!("{value}, which all lanes load"),
                Source::Table if failure.unread.contains(slot) => {
                    "a pointer that no lane follows".into()
                }
                Source::Table => "a table".into(),
            };
            lines.push(format!("  {} = {origin}", operand.name));
        }
        lines
    }
}

fn outcome(verdicts: &[Vec<Verdict>]) -> &'static str {
    let mut verdicts = verdicts.iter().flatten();
    match verdicts.clone().any(|verdict| verdict.failure().is_some()) {
        true => "FAILS",
        false if verdicts.any(|verdict| matches!(verdict, Verdict::Agreed { .. })) => "agrees",
        false => "did not run",
    }
}
