//! A kernel that runs several instructions, each on inputs of its own.
//!
//! The buffer has a column of 64-bit cells for each operand, with one cell for each thread.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::{Form, Operand, Role, inputs};
use crate::driver::{Driver, Launch};
use crate::reference::{self, Kind};
use crate::report::Report;

const BLOCK: u32 = 256;
/// What an output cell holds until the kernel writes it.
const UNWRITTEN: u64 = 0xa5a5_a5a5_a5a5_a5a5;

#[derive(Clone)]
pub struct Trial<'a> {
    form: &'a Form,
    seed: u64,
    /// The inputs whose values the compiler can see.
    constants: Vec<Option<u64>>,
}

impl<'a> Trial<'a> {
    /// A form gets the same inputs whichever other cases are selected.
    pub fn new(form: &'a Form, seed: u64, with_constants: bool) -> Self {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let mut rng = Rng::with_seed(form.name.bytes().fold(seed, mix));
        let mut constant =
            |input| (with_constants && rng.u8(..3) == 0).then(|| inputs::constant(input, &mut rng));
        Self { form, constants: form.inputs.iter().map(&mut constant).collect(), seed: rng.u64(..) }
    }

    fn columns(&self, rows: usize) -> Vec<Vec<u64>> {
        let mut columns = inputs::columns(&self.form.inputs, rows, &mut Rng::with_seed(self.seed));
        for (column, constant) in columns.iter_mut().zip(&self.constants) {
            constant.inspect(|&value| column.fill(value));
        }
        columns.extend(self.form.outputs.iter().map(|_| vec![UNWRITTEN; rows]));
        columns
    }

    /// `offsets` gives the place of each operand's column.
    fn ptx(&self, offsets: &mut impl Iterator<Item = usize>) -> String {
        let Form { opcode, inputs, outputs, .. } = self.form;
        let subtracts = opcode.starts_with("sub");
        let (mut before, mut after) = (String::new(), String::new());
        let (mut sources, mut destinations) = (Vec::new(), Vec::new());
        for (index, (input, offset)) in inputs.iter().zip(&mut *offsets).enumerate() {
            let (name, bits) = (format!("a{index}"), storage_bits(input));
            before += &format!(".reg .b{bits} {name}; ");
            before += &match self.constants[index] {
                Some(value) => format!("mov.b{bits} {name}, {value:#x};\n"),
                None => format!("ld.global.b{bits} {name}, [cell+{offset}];\n"),
            };
            match (input.role, input.ty.kind) {
                (Role::Literal(value), _) => sources.push(format!("{value:#x}")),
                (Role::Carry, _) if subtracts => {
                    before += &format!("sub.cc.u32 {name}, 0, {name};\n")
                }
                (Role::Carry, _) => before += &format!("add.cc.u32 {name}, {name}, -1;\n"),
                (role, Kind::Predicate) => {
                    before += &format!(".reg .pred p{name}; setp.ne.b32 p{name}, {name}, 0;\n");
                    sources
                        .push(format!("{}p{name}", if role == Role::Negated { "!" } else { "" }));
                }
                _ => sources.push(name),
            }
        }
        for (index, (output, offset)) in outputs.iter().zip(offsets).enumerate() {
            let (name, bits) = (format!("d{index}"), storage_bits(output));
            before += &format!(".reg .b{bits} {name};\n");
            match (output.role, output.ty.kind) {
                (Role::Carry, _) if subtracts => {
                    after += &format!("subc.u32 {name}, 0, 0; neg.s32 {name}, {name};\n");
                }
                (Role::Carry, _) => after += &format!("addc.u32 {name}, 0, 0;\n"),
                (_, Kind::Predicate) => {
                    before += &format!(".reg .pred p{name};\n");
                    after += &format!("selp.b32 {name}, 1, 0, p{name};\n");
                    destinations.push(format!("p{name}"));
                }
                _ => destinations.push(name.clone()),
            }
            after += &format!("st.global.b{bits} [cell+{offset}], {name};\n");
        }
        format!(
            "{{\n{before}{opcode} {}, {};\n{after}}}\n",
            destinations.join("|"),
            sources.join(", ")
        )
    }

    fn check(&self, columns: &[&[u64]]) -> Result<()> {
        let (inputs, outputs) = columns.split_at(self.form.inputs.len());
        let (mut wrong, mut examples) = (0, String::new());
        let instruction = reference::Instruction::new(self.form);
        for row in 0..outputs[0].len() {
            let values: Vec<_> = inputs.iter().map(|column| column[row]).collect();
            let expected = instruction.evaluate(&values).context("the reference lacks it")?;
            for ((expected, column), output) in expected.iter().zip(outputs).zip(&self.form.outputs)
            {
                let got = reference::low_bits(column[row], storage_bits(output));
                if !expected.allows(got) {
                    wrong += 1;
                    if wrong <= 3 {
                        write!(examples, "\n    {values:x?} gave {got:x}, not {expected}")?;
                    }
                }
            }
        }
        let constants: Vec<_> =
            (0..inputs.len()).filter(|&n| self.constants[n].is_some()).collect();
        let remark = if constants.is_empty() {
            String::new()
        } else {
            format!(", with inputs {constants:?} constant")
        };
        ensure!(wrong == 0, "{wrong} of {} are wrong{remark}{examples}", outputs[0].len());
        Ok(())
    }
}

/// The width of the register that carries an operand to and from memory.
fn storage_bits(operand: &Operand) -> u32 {
    if operand.ty.kind == Kind::Predicate { 32 } else { operand.ty.register_bits() }
}

pub struct Batch<'a> {
    pub trials: Vec<Trial<'a>>,
    pub blocks: u32,
}

impl Batch<'_> {
    fn rows(&self) -> usize {
        (self.blocks * BLOCK) as usize
    }

    pub fn ptx(&self) -> String {
        let sm = self.trials.iter().map(|trial| trial.form.sm).max().unwrap_or(crate::DEFAULT_SM);
        let mut offsets = (0..).step_by(self.rows() * 8);
        let trials: String = self.trials.iter().map(|trial| trial.ptx(&mut offsets)).collect();
        format!(
            "{}.visible .entry test(.param .u64 buffer) {{\n\
             .reg .b32 block, row; .reg .b64 cell;\n\
             mov.u32 block, %ctaid.x; mov.u32 row, %tid.x; mad.lo.u32 row, block, {BLOCK}, row;\n\
             ld.param.u64 cell, [buffer]; cvta.to.global.u64 cell, cell;\n\
             mad.wide.u32 cell, row, 8, cell;\n\
             {trials}ret;\n}}\n",
            crate::module_header(sm),
        )
    }

    /// Fails only if the driver can run nothing more.
    pub fn run(&self, driver: &Driver, report: &mut Report) -> Result<()> {
        let columns = self.trials.iter().flat_map(|trial| trial.columns(self.rows()));
        let mut buffer: Vec<_> = columns.flatten().map(u64::to_le_bytes).collect();
        let launch =
            Launch { grid: [self.blocks, 1, 1], block: [BLOCK, 1, 1], ..Launch::default() };
        if let Err(error) = driver.run(&self.ptx(), &launch, buffer.as_flattened_mut()) {
            let first = &self.trials[0].form.name;
            driver
                .ensure_usable()
                .with_context(|| format!("the batch of `{first}` broke the context"))?;
            if self.trials.len() == 1 {
                report.record(first, Err(error));
                return Ok(());
            }
            return self.bisect(error, driver, report);
        }
        let cells: Vec<_> = buffer.into_iter().map(u64::from_le_bytes).collect();
        let mut columns = cells.chunks(self.rows());
        for trial in &self.trials {
            let count = trial.form.inputs.len() + trial.form.outputs.len();
            let own: Vec<_> = columns.by_ref().take(count).collect();
            report.record(&trial.form.name, trial.check(&own));
        }
        Ok(())
    }

    /// Finds the instructions that keep the kernel from running.
    fn bisect(&self, error: anyhow::Error, driver: &Driver, report: &mut Report) -> Result<()> {
        let failures = report.failures_recorded();
        for half in self.trials.chunks(self.trials.len().div_ceil(2)) {
            Self { trials: half.to_vec(), blocks: self.blocks }.run(driver, report)?;
        }
        if report.failures_recorded() == failures {
            let names: Vec<_> =
                self.trials.iter().map(|trial| trial.form.opcode.as_str()).collect();
            report.record(&names.join(" with "), Err(error));
        }
        Ok(())
    }
}
