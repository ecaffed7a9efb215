//! A kernel and the functions in which its threads can wait, as one graph.
//!
//! Each call of such a function gets a copy of it, an *activation*. A recursive function has one for
//! all its calls, and so has any other once the graph has grown too large.

use std::collections::HashMap;
use std::ops::Range;

use ptx::ir::{
    Block, Body, Call, Callee, Guard, Instruction, Op, Operand, ParamStorage, Reg, Symbol,
    Terminator, Value,
};
use ptx::{FunctionId, Space, Span};

use super::calls::{Calls, Functions};
use super::graph::Graph;
use super::role::Site;
use super::waits::Waits;

/// How many instructions the copies of functions may add.
const MAX_GROWTH: usize = 20_000;

/// A register, a local variable or the return point of one activation.
pub type Variable = usize;

pub struct Flow<'u> {
    /// The kernel's is the first.
    pub activations: Vec<Activation<'u>>,
    /// The kernel starts with the first.
    pub nodes: Vec<Node<'u>>,
    pub graph: Graph,
    pub variables: usize,
}

pub struct Activation<'u> {
    pub function: FunctionId,
    pub body: &'u Body,
    pub is_recursive: bool,
    first_variable: Variable,
    first_node: usize,
    /// Its [`Test::ReturnPoint`].
    last_node: usize,
}

#[derive(Clone, Copy)]
pub struct Node<'u> {
    pub activation: usize,
    pub work: Work<'u>,
    pub span: Span,
    /// It is the header of a loop that may wait.
    pub waits: bool,
    pub watches_for_faults: bool,
}

#[derive(Clone, Copy)]
pub enum Work<'u> {
    /// Instructions that involve no other thread of the warp.
    Run(&'u [Instruction]),
    /// A site, or an indirect call to none of the functions in the graph. Its guard has been tested.
    Single(&'u Op),
    /// Picks one of the node's successors.
    Choose(Test<'u>),
    /// Passes the arguments, and the place of `resume` among the successors of the callee's return.
    Call { call: &'u Call, callee: usize, resume: usize, return_point: usize },
    /// Takes the results of the call that was made at `start`.
    Resume { call: &'u Call, callee: usize, start: usize },
    /// The thread ends.
    Stop(&'u Terminator),
}

/// The first successor is for a test that holds.
#[derive(Clone, Copy)]
pub enum Test<'u> {
    Terminator(&'u Terminator),
    Guard(Guard),
    Callee { pointer: Operand, function: FunctionId },
    ReturnPoint,
}

impl Activation<'_> {
    pub fn register(&self, reg: Reg) -> Variable {
        self.first_variable + reg.index()
    }

    pub fn registers(&self) -> Range<Variable> {
        self.first_variable..self.first_variable + self.body.registers.len()
    }

    pub fn parameter(&self, storage: ParamStorage) -> Variable {
        match storage {
            ParamStorage::Reg(reg) => self.register(reg),
            ParamStorage::Local(local) => {
                self.first_variable + self.body.registers.len() + local.index()
            }
        }
    }

    pub fn return_point(&self) -> Variable {
        self.first_variable + self.body.registers.len() + self.body.locals.len()
    }

    /// The register that a value is, or the `.param` variable that it is the address of.
    pub fn variable(&self, value: Value) -> Option<Variable> {
        match value {
            Value::Address(Symbol::Local(local), _) if self.body[local].space == Space::Param => {
                Some(self.parameter(ParamStorage::Local(local)))
            }
            value => value.register().map(|reg| self.register(reg)),
        }
    }
}

impl<'u> Flow<'u> {
    /// `merged` has the functions to take in.
    pub fn of(calls: &Calls<'u>, merged: &Functions, waits: &Waits) -> Self {
        let mut builder = Builder {
            calls,
            merged,
            waits,
            activations: Vec::new(),
            nodes: Vec::new(),
            successors: Vec::new(),
            shared: HashMap::new(),
            variables: 0,
            growth: 0,
        };
        builder.activate(calls.unit.kernel);
        let mut built = 0;
        while built < builder.activations.len() {
            builder.build(built);
            built += 1;
        }
        let Builder { activations, nodes, successors, variables, .. } = builder;
        Self { activations, nodes, graph: Graph::new(successors), variables }
    }

    /// Whether several calls lead to the activation.
    pub fn is_shared(&self, activation: usize) -> bool {
        self.graph.successors[self.activations[activation].last_node].len() > 1
    }

    pub fn activation(&self, node: usize) -> &Activation<'u> {
        &self.activations[self.nodes[node].activation]
    }

    pub fn site(&self, node: usize) -> Option<Site> {
        if let Work::Single(op) = self.nodes[node].work { Site::of(op) } else { None }
    }

    pub fn operations(&self, node: usize) -> impl Iterator<Item = &'u Op> + use<'u> {
        let (run, single) = match self.nodes[node].work {
            Work::Run(instructions) => (instructions, None),
            Work::Single(op) => (&[][..], Some(op)),
            _ => (&[][..], None),
        };
        run.iter().map(|instruction| &instruction.op).chain(single)
    }

    /// Any call can: it may be an assertion, reach a trap or overflow the stack.
    pub fn may_fault(&self, node: usize) -> bool {
        matches!(self.nodes[node].work, Work::Stop(Terminator::Trap) | Work::Call { .. })
            || self
                .operations(node)
                .any(|op| matches!(op, Op::Call(_) | Op::MissingHardware { .. }))
    }

    /// The call that a node resumes from, if that saves the caller's registers.
    pub fn recursive_call_before(&self, node: usize) -> Option<usize> {
        let Work::Resume { callee, start, .. } = self.nodes[node].work else { return None };
        (self.activation(node).is_recursive && self.activations[callee].is_recursive)
            .then_some(start)
    }

    /// The activation that a variable belongs to, and its number there if it is a register.
    pub fn register(&self, variable: Variable) -> Option<(usize, usize)> {
        let index = self.activations.partition_point(|it| it.first_variable <= variable) - 1;
        let activation = &self.activations[index];
        let number = variable - activation.first_variable;
        (number < activation.body.registers.len()).then_some((index, number))
    }

    /// How many 32-bit words a register takes.
    pub fn register_words(&self, variable: Variable) -> u32 {
        let (activation, number) = self.register(variable).expect("a register");
        self.activations[activation].body.registers[number].bits().div_ceil(32)
    }
}

struct Builder<'b, 'u> {
    calls: &'b Calls<'u>,
    merged: &'b Functions,
    waits: &'b Waits,
    activations: Vec<Activation<'u>>,
    nodes: Vec<Node<'u>>,
    successors: Vec<Vec<usize>>,
    /// The first activation of each function, which further calls may share.
    shared: HashMap<FunctionId, usize>,
    variables: usize,
    growth: usize,
}

impl<'u> Builder<'_, 'u> {
    /// Makes room for a copy of the function: a first node for each block, and one for the return.
    fn activate(&mut self, function: FunctionId) -> usize {
        let (unit, index) = (self.calls.unit, self.activations.len());
        let (body, is_recursive) = (&unit.bodies[&function], unit.recursive.contains(&function));
        let first = *self.shared.entry(function).or_insert(index);
        if first != index {
            let size = body.blocks.iter().map(|it| it.instructions.len() + 1).sum::<usize>();
            if is_recursive || self.growth + size > MAX_GROWTH {
                return first;
            }
            self.growth += size;
        }
        let (first_variable, first_node) = (self.variables, self.nodes.len());
        let headers = self.waits.get(&function);
        for (number, block) in body.blocks.iter().enumerate() {
            let span = block.instructions.first().map_or(block.terminator_span, |it| it.span);
            let node = self.add(index, Work::Run(&[]), span);
            if let Some(waiting) = headers.and_then(|it| it.get(&number)) {
                self.nodes[node].waits = true;
                self.nodes[node].watches_for_faults = waiting.watches_for_faults;
            }
        }
        let last_node =
            self.add(index, Work::Choose(Test::ReturnPoint), self.nodes[first_node].span);
        let activation =
            Activation { function, body, is_recursive, first_variable, first_node, last_node };
        self.variables = activation.return_point() + 1;
        self.activations.push(activation);
        index
    }

    fn add(&mut self, activation: usize, work: Work<'u>, span: Span) -> usize {
        self.nodes.push(Node { activation, work, span, waits: false, watches_for_faults: false });
        self.successors.push(Vec::new());
        self.nodes.len() - 1
    }

    /// Adds a further successor to `from`.
    fn follow(&mut self, from: usize, work: Work<'u>, span: Span) -> usize {
        let node = self.add(self.nodes[from].activation, work, span);
        self.successors[from].push(node);
        node
    }

    fn build(&mut self, activation: usize) {
        let Activation { body, first_node, .. } = self.activations[activation];
        for (node, block) in (first_node..).zip(&body.blocks) {
            let (mut node, mut rest) = (node, &block.instructions[..]);
            while let Some(at) = rest.iter().position(|it| self.stands_alone(&it.op)) {
                self.nodes[node].work = Work::Run(&rest[..at]);
                node = self.set_apart(node, &rest[at]);
                rest = &rest[at + 1..];
            }
            self.nodes[node].work = Work::Run(rest);
            self.terminate(node, block);
        }
    }

    fn stands_alone(&self, op: &Op) -> bool {
        Site::of(op).is_some() || self.calls.enters(op, self.merged)
    }

    /// Gives the node that comes after the instruction.
    fn set_apart(&mut self, before: usize, instruction: &'u Instruction) -> usize {
        let Instruction { guard, ref op, span } = *instruction;
        let after = self.add(self.nodes[before].activation, Work::Run(&[]), span);
        let test = guard.map(|guard| self.follow(before, Work::Choose(Test::Guard(guard)), span));
        let mut from = test.unwrap_or(before);
        match op {
            Op::Call(call) if let Callee::Direct(function) = call.callee => {
                self.call(from, call, function, after);
            }
            _ => {
                if let Op::Call(call) = op
                    && let Callee::Indirect { pointer, .. } = call.callee
                {
                    let (callees, merged) = (self.calls.callees(op), self.merged);
                    for function in callees.into_iter().filter(|it| merged.contains(it)) {
                        let test = Test::Callee { pointer, function };
                        from = self.follow(from, Work::Choose(test), span);
                        self.call(from, call, function, after);
                    }
                }
                let single = self.follow(from, Work::Single(op), span);
                self.successors[single].push(after);
            }
        }
        test.into_iter().for_each(|test| self.successors[test].push(after));
        after
    }

    fn call(&mut self, from: usize, call: &'u Call, function: FunctionId, after: usize) {
        let (callee, Node { activation, span, .. }) = (self.activate(function), self.nodes[after]);
        let Activation { first_node, last_node, .. } = self.activations[callee];
        let start = self.follow(from, Work::Run(&[]), span);
        let resume = self.add(activation, Work::Resume { call, callee, start }, span);
        let return_point = self.successors[last_node].len();
        self.nodes[start].work = Work::Call { call, callee, resume, return_point };
        self.successors[start].push(first_node);
        self.successors[last_node].push(resume);
        self.successors[resume].push(after);
    }

    fn terminate(&mut self, node: usize, block: &'u Block) {
        let (activation, terminator) = (self.nodes[node].activation, &block.terminator);
        let Activation { first_node, last_node, .. } = self.activations[activation];
        let targets = terminator.targets().into_iter().map(|target| first_node + target.index());
        let from = match terminator {
            Terminator::Jump(_) => node,
            Terminator::Branch { .. } | Terminator::Switch { .. } => {
                self.follow(node, Work::Choose(Test::Terminator(terminator)), block.terminator_span)
            }
            Terminator::Return if activation != 0 => return self.successors[node].push(last_node),
            Terminator::Return | Terminator::Exit | Terminator::Trap => {
                self.follow(node, Work::Stop(terminator), block.terminator_span)
            }
        };
        self.successors[from].extend(targets);
    }
}
