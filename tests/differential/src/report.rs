//! A finding for a reader: what went wrong and where, above a program that shows it.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::blame::blame;
use crate::interface::{LANES, Operand, Source, unread_table};
use crate::kernel::Kernel;
use crate::producer::{self, Complaint, Producer};
use crate::reduce::Finding;
use crate::subject::{Subject, Symptom, Verdict};
use crate::tree::indent;
use crate::trial::{Compiled, Machine};
use crate::types::Type;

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
                ("cu", self.standalone(kernel))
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
        let interface = self.subject.interface();
        let (case, failure) = (&interface.cases[self.failure.case], &self.failure);
        let operands = case
            .operands
            .iter()
            .zip(&interface.layout().cases[failure.case].operands)
            .map(|(operand, slot)| (operand, *slot))
            .collect::<Vec<_>>();
        let describe = |((operand, slot), values): ((&Operand, usize), Vec<u128>)| {
            let value = operand.ty.describe(values[operand.index(failure.lane)]);
            let origin = match operand.source {
                Source::Lane => format!("{value}, in lane {}", failure.lane),
                Source::Parameter => format!("{value}, a kernel parameter"),
                Source::Load(_) => format!("{value}, which all lanes load"),
                Source::Table if failure.unread.contains(&slot) => {
                    "a pointer that no lane follows".into()
                }
                Source::Table => "a table".into(),
            };
            format!("  {} = {origin}", operand.name)
        };
        operands.into_iter().zip(case.inputs(failure.round)).map(describe).collect()
    }

    /// A CUDA program that runs the round that fails, and exits with 0 if the result is right.
    fn standalone(&self, kernel: &Kernel) -> String {
        let (failure, interface) = (&self.failure, kernel.interface());
        let layout = interface.layout();
        let mut main = format!(
            "int main(int argc, char **argv) {{\nchar *in, *out;\n\
             if (cudaMallocManaged(&in, {}) || cudaMallocManaged(&out, {})) return 2;\n",
            layout.input_size, layout.output_size
        );
        let mut arguments = vec!["&in".to_owned(), "&out".to_owned()];
        for (case, slots) in interface.cases.iter().zip(&layout.cases) {
            let operands = case.operands.iter().zip(&slots.operands);
            for ((operand, slot), mut values) in operands.zip(case.inputs(failure.round)) {
                let (bits, name) = (Type::unsigned(operand.ty.bits()), &operand.name);
                if values.iter().all(|value| *value == values[0]) {
                    values.truncate(1);
                }
                let values: Vec<_> = values.iter().map(|value| bits.literal(*value)).collect();
                if !failure.unread.contains(slot) {
                    main += &format!(
                        "fill<{bits}>(in + {slot}, {{{}}}); // {name}\n",
                        values.join(", ")
                    );
                }
                match operand.source {
                    Source::Lane | Source::Load(_) => {}
                    Source::Parameter => arguments.push(format!("in + {slot}")),
                    Source::Table => {
                        let address = match failure.unread.contains(slot) {
                            true => format!("(char *){:#x}", unread_table(failure.round)),
                            false => format!("in + {slot}"),
                        };
                        main += &format!("char *table_{slot} = {address};\n");
                        arguments.push(format!("&table_{slot}"));
                    }
                }
            }
        }
        main +=
            &format!("void *kernel = (void *)k0, *arguments[] = {{{}}};\n", arguments.join(", "));
        if self.producer.is_clang() {
            main += "cudaLibrary_t ptx;\n\
                     if (argc > 1 && (cudaLibraryLoadFromFile(&ptx, argv[1], 0, 0, 0, 0, 0, 0) || \
                     cudaLibraryGetKernel((cudaKernel_t *)&kernel, ptx, \"k0\"))) return 2;\n";
        }
        main += &format!(
            "if (cudaLaunchKernel(kernel, 1, {LANES}, arguments) || cudaDeviceSynchronize()) return 1;\n"
        );
        if let Some(expected) = failure.expected {
            let ty = interface.cases[failure.case].result;
            let (bits, slot) = (Type::unsigned(ty.bits()), layout.cases[failure.case].result);
            let (format, halves) = match ty.bits() {
                128 => ("%#llx%016llx", "(u64)(got >> 64), (u64)got"),
                _ => ("%#llx", "(u64)got"),
            };
            let test = match ty {
                Type::Float(format) if ty.is_nan(expected) => {
                    format!("({bits})(got << 1) >> 1 <= {:#x}", format.encode(f64::INFINITY))
                }
                _ => format!("got != {}", bits.literal(expected)),
            };
            main += &format!(
                "{bits} got = (({bits} *)(out + {slot}))[{}];\n\
                 printf(\"expected {}, got {format}\\n\", {halves});\nreturn {test};\n",
                failure.lane,
                ty.describe(expected),
            );
        }
        let code = kernel.device_source("k0");
        let fill = format!(
            "template <class T> void fill(char *slot, std::vector<T> values) {{\n\
             for (int lane = 0; lane < {LANES}; lane++) ((T *)slot)[lane] = values[lane % values.size()];\n}}"
        );
        let preamble = producer::nvcc_preamble(&code);
        indent(&format!(
            "#include <cstdio>\n#include <vector>\n{preamble}\n{code}\n{fill}\n{main}}}\n"
        ))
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
