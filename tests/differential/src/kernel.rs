//! Generated expressions and programs, and the C++ of the kernels that hold them.

use std::collections::HashMap;

use crate::interface::{Interface, LANES, Operand, Signature, Source};
use crate::tree::{Kind, Node, words};
use crate::types::Type;

/// One function of some operands. An expression has only a result.
#[derive(Clone, Debug)]
pub struct Case {
    pub operands: Vec<Operand>,
    /// A block of the types and functions that it uses.
    pub helpers: Node,
    pub body: Node,
    pub result: Node,
    /// Decides the inputs.
    pub seed: u64,
}

/// Cases share a kernel because compiling one has a fixed cost. They share no value.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub cases: Vec<Case>,
    pub rounds: usize,
    /// Whether its pointers are `__restrict__`, which makes loads read-only ones.
    pub restricted: bool,
}

impl Case {
    pub fn result_type(&self) -> Type {
        self.result.ty().expect("a result is a value")
    }

    pub fn parts(&mut self) -> [&mut Node; 3] {
        [&mut self.body, &mut self.helpers, &mut self.result]
    }

    /// Drops the definitions and operands that nothing uses.
    pub fn prune(&mut self) {
        loop {
            let text = format!("{} {} {}", self.helpers, self.body, self.result);
            let mut uses: HashMap<&str, usize> = HashMap::new();
            words(&text).for_each(|word| *uses.entry(word).or_default() += 1);
            let is_unused =
                |node: &Node| matches!(&node.kind, Kind::Definition(name) if uses[&**name] == 1);
            let mut dropped = 0;
            for part in [&mut self.helpers, &mut self.body] {
                part.rewrite(&mut |node| {
                    dropped += node.children.extract_if(.., |child| is_unused(child)).count();
                });
            }
            if dropped == 0 {
                return self.operands.retain(|operand| uses.contains_key(&*operand.name));
            }
        }
    }

    pub fn signature(&self) -> Signature {
        let constant = |node: &Node| match node.kind {
            Kind::Constant(ty, bits) => Some((ty, bits)),
            _ => None,
        };
        let nodes = [self.body.nodes(), self.result.nodes()].concat();
        Signature {
            operands: self.operands.clone(),
            result: self.result_type(),
            constants: nodes.into_iter().filter_map(constant).collect(),
            seed: self.seed,
        }
    }

    /// Its function, which is the same for the CPU and the GPU.
    fn source(&self, name: &str) -> String {
        let parameter = |Operand { name, ty, source, .. }: &Operand| match source {
            Source::Table => format!("const {ty} *{name}"),
            _ => format!("{ty} {name}"),
        };
        let parameters = self.operands.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let Self { helpers, body, result, .. } = self;
        let ty = self.result_type();
        let function = format!(
            "__device__ __forceinline__ {ty} {name}({parameters}) {{\n{body}return {result};\n}}\n"
        );
        if helpers.children.is_empty() {
            return function;
        }
        format!("namespace in_{name} {{\n{helpers}{function}}}\nusing in_{name}::{name};\n")
    }
}

impl Kernel {
    /// A kernel like this one, with only that case.
    pub fn only(&self, case: usize) -> Self {
        Self { cases: vec![self.cases[case].clone()], ..*self }
    }

    pub fn interface(&self) -> Interface {
        let cases = self.cases.iter().map(Case::signature).collect();
        Interface { cases, rounds: self.rounds, lanes: LANES }
    }

    fn functions(&self, name: &str) -> String {
        let cases = self.cases.iter().enumerate();
        cases.map(|(index, case)| case.source(&format!("{name}_{index}"))).collect()
    }

    /// For each case, its call and the place for its result. `parameter` is given each operand
    /// that is a kernel parameter, with its type and its value, and says how to refer to it.
    fn calls(
        &self,
        name: &str,
        mut parameter: impl FnMut(String, String) -> String,
    ) -> Vec<(String, String)> {
        let mut calls = Vec::new();
        for (case, slots) in self.cases.iter().zip(self.interface().layout().cases) {
            let argument = |(Operand { ty, source, .. }, offset): (&Operand, &usize)| {
                let slot = format!("(const {ty} *)(in + {offset})");
                match source {
                    Source::Lane => format!("({slot})[lane]"),
                    Source::Load(index) => format!("({slot})[{index}]"),
                    Source::Parameter => parameter(format!("{ty} "), format!("*{slot}")),
                    Source::Table => parameter(format!("const {ty} *{}", self.restrict()), slot),
                }
            };
            let arguments: Vec<_> =
                case.operands.iter().zip(&slots.operands).map(argument).collect();
            calls.push((
                format!("{name}_{}({})", calls.len(), arguments.join(", ")),
                format!("(({} *)(out + {}))[lane]", case.result_type(), slots.result),
            ));
        }
        calls
    }

    fn restrict(&self) -> &'static str {
        if self.restricted { "__restrict__ " } else { "" }
    }

    pub fn device_source(&self, name: &str) -> String {
        let mut parameters = vec![format!("const char *{0}in, char *{0}out", self.restrict())];
        let calls = self.calls(name, |ty, _| {
            let name = format!("p{}", parameters.len());
            parameters.push(ty + &name);
            name
        });
        let mut text = self.functions(name);
        text += &format!("extern \"C\" __global__ void {name}({}) {{\n", parameters.join(", "));
        text += "unsigned lane = threadIdx.x;\n";
        // The stores come last, because a load that follows one is no longer a scalar load.
        let mut stores = String::new();
        for (index, (call, place)) in calls.iter().enumerate() {
            text += &format!("auto r{index} = {call};\n");
            stores += &format!("{place} = r{index};\n");
        }
        text + &stores + "}\n"
    }

    /// A function that does one lane's work, and notes which of its results are open.
    pub fn cpu_source(&self, name: &str) -> String {
        let mut text = self.functions(name);
        text += &format!(
            "extern \"C\" void {name}(char *in, char *out, bool *open, unsigned lane) {{\n"
        );
        for (index, (call, place)) in self.calls(name, |_, value| value).iter().enumerate() {
            text += &format!("is_open = false, {place} = {call}, open[{index}] = is_open;\n");
        }
        text + "}\n"
    }
}
