//! Parses and checks one function's body, in a single pass.

mod blocks;
mod call;
mod declare;
mod decode;
mod operand;
mod scope;
mod special;
mod video;

use blocks::Blocks;
use scope::{Meaning, Scopes};

use crate::diagnostic::{Result, invalid, unsupported};
use crate::ir::{Body, Dest, Guard, Instruction, Local, Op, Reg, Special, Terminator};
use crate::module::Part;
use crate::syntax::{Lexer, Token, TokenKind};
use crate::{Function, FunctionId, FunctionKind, Module, Signature, Space, Span, Type, VariableId};

/// How many targets a body's indirect branches and calls may list in all. Each has a copy of its
/// list, so a short text could otherwise take any amount of memory.
const MAX_LISTED_TARGETS: usize = 1 << 24;

struct Checker<'a> {
    module: &'a Module,
    /// The part of the module that the function is in.
    part: &'a Part,
    function: &'a Function,
    lexer: Lexer<'a>,
    scopes: Scopes<'a>,
    blocks: Blocks<'a>,
    locals: Vec<Local>,
    functions_taken: Vec<FunctionId>,
    specials: Vec<Special>,
    listed_targets: usize,
    /// Where an instruction becomes several operations, all but the last.
    earlier: Vec<Op>,
}

pub(crate) fn body(module: &Module, function: &Function) -> Result<Body> {
    let Some(span) = function.body else {
        return invalid(function.span, format!("`{}` is declared but not defined", function.name));
    };
    if let Some(directive) = function.tuning.cluster {
        return unsupported(directive, "a kernel that needs clusters");
    }
    let mut checker = Checker {
        module,
        part: &module.parts[function.part],
        function,
        lexer: Lexer::new(&module.text[..span.end as usize], span.start as usize + 1),
        scopes: Scopes::default(),
        blocks: Blocks::default(),
        locals: Vec::new(),
        functions_taken: Vec::new(),
        specials: Vec::new(),
        listed_targets: 0,
        earlier: Vec::new(),
    };
    let params = checker.params()?;
    let (returns, packing) = checker.returns()?;
    checker.statements()?;
    let mut blocks = checker.blocks.finish(&checker.scopes, checker.lexer.previous)?;
    for block in blocks.iter_mut().filter(|block| block.terminator == Terminator::Return) {
        block.instructions.extend_from_slice(&packing);
    }
    checker.functions_taken.sort_unstable();
    checker.functions_taken.dedup();
    Ok(Body {
        functions_taken: checker.functions_taken,
        specials: checker.specials,
        registers: checker.scopes.registers,
        locals: checker.locals,
        params,
        returns,
        blocks,
    })
}

impl<'a> Checker<'a> {
    /// The space that `.param` means for the function's own parameters.
    fn param_space(&self) -> Space {
        match self.function.kind {
            FunctionKind::Kernel => Space::KernelParam,
            FunctionKind::Device => Space::Param,
        }
    }

    fn count_targets(&mut self, count: usize) -> Result<()> {
        self.listed_targets += count;
        if self.listed_targets > MAX_LISTED_TARGETS {
            return unsupported(self.lexer.previous, "a function with this many indirect targets");
        }
        Ok(())
    }

    /// The module's variable that has this name here.
    fn variable_named(&self, name: &str) -> Option<VariableId> {
        match self.scopes.find(name).map(|binding| (self.scopes.meaning_of(binding), binding)) {
            Some((Meaning::Nested(first), binding)) => Some(VariableId(first.0 + binding.number)),
            Some(_) => None,
            None => self.part.variable(name),
        }
    }

    fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.module.function_in(self.part, name)
    }

    /// Works out part of an operand before its instruction, in a register of its own.
    fn compute(&mut self, ty: Type, span: Span, op: impl FnOnce(Dest) -> Op) -> Reg {
        let reg = self.scopes.sink(ty);
        self.blocks.push(Instruction { guard: None, op: op(Dest { ty, reg }), span });
        reg
    }

    fn statements(&mut self) -> Result<()> {
        self.scopes.open(self.lexer.token.span)?;
        while self.scopes.is_open() {
            if self.lexer.eat("{") {
                self.scopes.open(self.lexer.previous)?;
            } else if self.lexer.eat("}") {
                self.scopes.close();
            } else if self.lexer.token.kind == TokenKind::Dotted {
                self.directive()?;
            } else if self.lexer.eat("@") {
                let guard = self.guard()?;
                let opcode = self.lexer.expect_kind(TokenKind::Name, "an instruction")?;
                self.instruction(Some(guard), opcode)?;
            } else if !self.lexer.eat(";") {
                let name = self.lexer.expect_kind(TokenKind::Name, "an instruction")?;
                if self.lexer.eat(":") { self.label(name)? } else { self.instruction(None, name)? }
            }
        }
        Ok(())
    }

    fn guard(&mut self) -> Result<Guard> {
        let negated = self.lexer.eat("!");
        let name = self.lexer.name()?;
        Ok(Guard { predicate: self.predicate(name)?, negated })
    }

    fn label(&mut self, name: Token<'a>) -> Result<()> {
        let scope = self.scopes.current();
        let meaning = if self.lexer.eat(".branchtargets") {
            let mut targets = Vec::new();
            for labels in self.lexer.list(Lexer::name_or_range)? {
                self.count_targets(labels.range.unwrap_or(0) as usize)?;
                let refer = |name| self.blocks.refer(scope, name, labels.name.span);
                targets.extend(labels.names()?.into_iter().map(refer));
            }
            Meaning::BranchTargets(targets)
        } else if self.lexer.eat(".calltargets") {
            let names = self.lexer.list(Lexer::name)?;
            Meaning::CallTargets(
                names.into_iter().map(|name| self.callable(name)).collect::<Result<_>>()?,
            )
        } else if self.lexer.eat(".callprototype") {
            let returns = self.lexer.params()?;
            self.lexer.name()?;
            let (params, noreturn) = (self.lexer.params()?, self.lexer.eat(".noreturn"));
            while self.lexer.skip_abi_directive()? {}
            Meaning::Prototype(Signature { params, returns, noreturn })
        } else {
            return self.blocks.label(scope, name);
        };
        self.scopes.declare(name, None, meaning)?;
        self.lexer.expect(";")
    }

    fn instruction(&mut self, guard: Option<Guard>, opcode: Token<'a>) -> Result<()> {
        let mut form = decode::Form::read(opcode, &mut self.lexer, self.part.version)?;
        let span = form.span;
        if let Some((terminator, uniform)) = self.terminator(&mut form)? {
            form.finish()?;
            self.blocks.end(guard, terminator, uniform, span);
        } else {
            let op = self.operation(form)?;
            for op in self.earlier.drain(..).chain([op]) {
                self.blocks.push(Instruction { guard, op, span });
            }
        }
        self.lexer.expect(";")
    }

    /// Reads the operands of an instruction that ends a block, and tells whether it is `.uni`.
    fn terminator(&mut self, form: &mut decode::Form) -> Result<Option<(Terminator, bool)>> {
        let terminator = match form.opcode {
            "bra" => {
                let label = self.lexer.name()?;
                Terminator::Jump(self.blocks.refer(self.scopes.current(), label.text, label.span))
            }
            "brx" => {
                form.require(".idx")?;
                let index = self.argument()?.source(Type::U32)?;
                self.lexer.expect(",")?;
                let list = self.lexer.name()?;
                let Some(Meaning::BranchTargets(targets)) = self.scopes.meaning(list.text) else {
                    return invalid(
                        list.span,
                        format!("`{}` is not a .branchtargets list", list.text),
                    );
                };
                let targets = targets.clone();
                self.count_targets(targets.len())?;
                Terminator::Switch { index, targets }
            }
            "ret" => Terminator::Return,
            "exit" => return Ok(Some((Terminator::Exit, false))),
            "trap" => return Ok(Some((Terminator::Trap, false))),
            _ => return Ok(None),
        };
        Ok(Some((terminator, form.flag(".uni"))))
    }

    fn operation(&mut self, mut form: decode::Form<'a>) -> Result<Op> {
        if form.opcode == "call" {
            let uniform = form.flag(".uni");
            form.finish()?;
            return self.call(uniform);
        }
        if let Some(kind) = video::kind(form.opcode) {
            return self.video(kind, form);
        }
        form.apply_old_defaults(self.part.version, self.part.target);
        if form.needs_missing_hardware() {
            self.skip_arguments()?;
            return Ok(Op::MissingHardware { what: form.text.into() });
        }
        if form.is_opaque() || (self.part.target.doubles_are_singles && form.has(".f64")) {
            self.skip_arguments()?;
            return Ok(Op::Unsupported { what: form.text.into() });
        }
        let arguments = self.arguments()?;
        let context = decode::Context {
            param_space: self.param_space(),
            scopes: &mut self.scopes,
            earlier: &mut self.earlier,
        };
        decode::decode(form, &arguments, context)
    }
}
