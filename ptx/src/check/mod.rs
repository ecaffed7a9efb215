//! Parses and checks one function's body, in a single pass.

mod blocks;
mod call;
mod decode;
mod operand;
mod scope;
mod special;

use blocks::Blocks;
use scope::{Meaning, Scopes};

use crate::diagnostic::{Result, invalid, unsupported};
use crate::ir::{Body, Guard, Instruction, Local, LocalId, Op, Slot, Special, Terminator};
use crate::syntax::{Element, Kind, Lexer, Token};
use crate::{Function, FunctionId, FunctionKind, Module, Param, Signature, Space, Type};

/// How many targets a body's indirect branches and calls may list in all. Each has a copy of its
/// list, so a short text could otherwise take any amount of memory.
const MAX_LISTED_TARGETS: usize = 1 << 24;

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    lexer: Lexer<'a>,
    scopes: Scopes<'a>,
    blocks: Blocks<'a>,
    locals: Vec<Local>,
    functions_taken: Vec<FunctionId>,
    specials: Vec<Special>,
    listed_targets: usize,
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
        function,
        lexer: Lexer::new(&module.text[..span.end as usize], span.start as usize + 1),
        scopes: Scopes::default(),
        blocks: Blocks::default(),
        locals: Vec::new(),
        functions_taken: Vec::new(),
        specials: Vec::new(),
        listed_targets: 0,
    };
    let params = checker.slots(&function.signature.params)?;
    let returns = checker.slots(&function.signature.returns)?;
    checker.statements()?;
    let blocks = checker.blocks.finish(&checker.scopes, checker.lexer.previous)?;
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

    fn slots(&mut self, params: &[Param]) -> Result<Vec<Slot>> {
        params.iter().map(|param| self.slot(param)).collect()
    }

    fn slot(&mut self, param: &Param) -> Result<Slot> {
        let &Param { span, ty, size, align, .. } = param;
        let name = Token { kind: Kind::Name, text: self.lexer.source(span), span };
        if !param.in_register {
            let local = Local { span, space: self.param_space(), size, align, is_extern: false };
            return self.declare_local(name, local, ty.bytes()).map(Slot::Local);
        }
        if size != ty.bytes() {
            return unsupported(span, "a vector register as a parameter");
        }
        let declaration = self.scopes.declare(name, None, Meaning::Register { ty, lanes: 1 })?;
        Ok(Slot::Reg(self.scopes.register(declaration, 0, ty)))
    }

    fn declare_local(&mut self, name: Token<'a>, local: Local, stride: u32) -> Result<LocalId> {
        let id = LocalId(self.locals.len() as u32);
        self.locals.push(local);
        self.scopes.declare(name, None, Meaning::Local { id, stride })?;
        Ok(id)
    }

    fn statements(&mut self) -> Result<()> {
        self.scopes.open(self.lexer.token.span)?;
        while self.scopes.is_open() {
            if self.lexer.eat("{") {
                self.scopes.open(self.lexer.previous)?;
            } else if self.lexer.eat("}") {
                self.scopes.close();
            } else if self.lexer.token.kind == Kind::Dotted {
                self.directive()?;
            } else if self.lexer.eat("@") {
                let guard = self.guard()?;
                let opcode = self.lexer.expect_kind(Kind::Name, "an instruction")?;
                self.instruction(Some(guard), opcode)?;
            } else if !self.lexer.eat(";") {
                let name = self.lexer.expect_kind(Kind::Name, "an instruction")?;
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

    fn directive(&mut self) -> Result<()> {
        if self.lexer.skip_annotation()? {
            return Ok(());
        }
        let is_extern = self.lexer.eat(".extern");
        let directive = self.lexer.advance();
        let space = match directive.text {
            ".shared" => Some(Space::Shared),
            ".reg" if !is_extern => None,
            ".local" if !is_extern => Some(Space::Local),
            ".param" if !is_extern => Some(Space::Param),
            text @ (".global" | ".const" | ".func") => {
                return unsupported(
                    directive.span,
                    format_args!("declaring a {text} inside a function"),
                );
            }
            text => return invalid(directive.span, format!("`{text}` cannot start a statement")),
        };
        let element =
            if space.is_some() { self.lexer.stored_element()? } else { self.lexer.element()? };
        for declarator in self.lexer.list(|lexer| lexer.declarator(&element))? {
            let (name, Element { ty, lanes, align, .. }) = (declarator.name, element);
            if let Some(space) = space {
                let local = Local {
                    span: name.span,
                    space,
                    size: declarator.small_size()?,
                    align,
                    is_extern,
                };
                self.declare_local(name, local, element.size())?;
            } else if declarator.dimensions.is_empty() {
                self.scopes.declare(name, declarator.range, Meaning::Register { ty, lanes })?;
            } else {
                return invalid(name.span, "a register cannot be an array");
            }
        }
        self.lexer.expect(";")
    }

    fn label(&mut self, name: Token<'a>) -> Result<()> {
        let scope = self.scopes.current();
        let meaning = if self.lexer.eat(".branchtargets") {
            let labels = self.lexer.list(Lexer::name)?;
            Meaning::BranchTargets(
                labels.into_iter().map(|label| self.blocks.refer(scope, label)).collect(),
            )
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
        let mut form = decode::Form::read(opcode, &mut self.lexer, self.module.version)?;
        let span = form.span;
        if let Some((terminator, uniform)) = self.terminator(&mut form)? {
            form.finish()?;
            self.blocks.end(guard, terminator, uniform, span);
        } else {
            let op = self.operation(form)?;
            self.blocks.push(Instruction { guard, op, span });
        }
        self.lexer.expect(";")
    }

    /// Reads the operands of an instruction that ends a block, and tells whether it is `.uni`.
    fn terminator(&mut self, form: &mut decode::Form) -> Result<Option<(Terminator, bool)>> {
        let terminator = match form.opcode {
            "bra" => Terminator::Jump(self.blocks.refer(self.scopes.current(), self.lexer.name()?)),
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
        if form.is_opaque() {
            self.skip_arguments()?;
            return Ok(Op::Unsupported { what: form.text.into() });
        }
        let arguments = self.arguments()?;
        let context = decode::Context { param_space: self.param_space(), scopes: &mut self.scopes };
        decode::decode(form, &arguments, context)
    }
}
