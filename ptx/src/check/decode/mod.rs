//! Turns an opcode, its modifiers and its operands into an [`Op`].

mod atomic;
mod cluster;
mod compare;
mod convert;
mod fence;
mod float;
mod form;
mod image;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod moves;
mod opaque;
mod sync;

pub use form::Form;

use super::operand::{Arg, ArgKind, Width};
use super::scope::Scopes;
use crate::diagnostic::Result;
use crate::ir::{Dest, Op, Operand};
use crate::{Space, Type};

pub struct Context<'s, 'a> {
    /// What `.param` means when the address is in a register.
    pub param_space: Space,
    pub scopes: &'s mut Scopes<'a>,
    /// Where an instruction becomes several operations, all but the last.
    pub earlier: &'s mut Vec<Op>,
}

struct Decoder<'s, 'a> {
    form: Form<'a>,
    arguments: &'s [Arg],
    context: Context<'s, 'a>,
}

pub fn decode<'a>(form: Form<'a>, arguments: &[Arg], context: Context<'_, 'a>) -> Result<Op> {
    if let Some(what) = arguments.iter().find_map(Arg::unsupported) {
        return Ok(Op::Unsupported { what: what.into() });
    }
    let mut decoder = Decoder { form, arguments, context };
    match decoder.op().and_then(|op| decoder.form.finish().map(|()| op)) {
        // What is wrong by this crate's manual may be right by a later one.
        Err(_) if decoder.form.is_from_the_future => {
            decoder.context.earlier.clear();
            Ok(decoder.unsupported())
        }
        result => result,
    }
}

impl<'s> Decoder<'s, '_> {
    fn op(&mut self) -> Result<Op> {
        let opcode = self.form.opcode;
        match opcode {
            "mov" => self.mov(),
            "ld" | "ldu" => self.load(),
            "st" if self.form.flag(".bulk") => self.zero_fill(),
            "st" => self.store(),
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max"
                if self.form.peek_type().is_some_and(Type::is_float) =>
            {
                self.float()
            }
            "add" | "sub" | "mad" if self.form.has(".cc") => self.carry(),
            "addc" | "subc" | "madc" => self.carry(),
            "add" | "sub" | "mul" | "mul24" | "div" | "rem" | "min" | "max" | "and" | "or"
            | "xor" | "shl" | "shr" | "szext" | "bmsk" => self.int_binary(),
            "mad" | "mad24" | "sad" | "bfe" | "fns" | "shf" | "prmt" | "dp4a" | "dp2a" => {
                self.int_ternary()
            }
            "abs" | "neg" | "not" | "cnot" | "popc" | "clz" | "brev" | "bfind" => self.int_unary(),
            "lop3" => self.lop3(),
            "bfi" => self.bit_insert(),
            "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh"
            | "copysign" => self.float(),
            "testp" => self.test_float(),
            "setp" => self.setp(),
            "set" => self.set(),
            "selp" => self.select(),
            "slct" => self.select_by_sign(),
            "cvt" if self.form.flag(".pack") => self.convert_pack(),
            "cvt" => self.convert(),
            "cvta" => self.convert_address(),
            "isspacep" => self.is_space(),
            "mapa" | "getctarank" => self.cluster_address(),
            "atom" | "red" => self.atomic(),
            "cp" => self.async_copy(),
            "mbarrier" => self.mbarrier(),
            "alloca" | "stacksave" | "stackrestore" => self.stack(),
            "prefetch" | "prefetchu" | "applypriority" | "discard" => self.cache_hint(),
            "createpolicy" => self.create_policy(),
            "membar" | "fence" => self.fence(),
            "bar" if self.form.flag(".warp") => self.warp(),
            "barrier" if self.form.flag(".cluster") => self.cluster_barrier(),
            "clusterlaunchcontrol" => self.launch_control(),
            "bar" | "barrier" => self.barrier(),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => self.warp(),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(),
            "tex" | "tld4" | "txq" | "istypep" | "suld" | "sust" | "sured" | "suq" => self.image(),
            _ => self.miscellaneous(),
        }
    }

    fn miscellaneous(&mut self) -> Result<Op> {
        match self.form.opcode {
            "brkpt" => self.operands::<0>().map(|_| Op::Breakpoint),
            "nanosleep" => {
                let ty = self.form.ty(&[Type::U32])?;
                Ok(Op::Sleep { nanoseconds: self.operands::<1>()?[0].source(ty)? })
            }
            "griddepcontrol" => {
                let waits = self.form.one_of(&[(".wait", true), (".launch_dependents", false)])?;
                self.operands::<0>()?;
                Ok(if waits { Op::WaitForPrerequisites } else { Op::LaunchDependents })
            }
            "pmevent" => {
                let limit = if self.form.flag(".mask") { 0xffff } else { 15 };
                self.operands::<1>()?[0].integer("an event", |event| event <= limit)?;
                Ok(Op::Hint)
            }
            "setmaxnreg" => {
                self.form.one_of(&[(".inc", ()), (".dec", ())])?;
                [".sync", ".aligned", ".u32"]
                    .into_iter()
                    .try_for_each(|name| self.form.require(name))?;
                self.operands::<1>()?[0].integer("a register count", |count| count <= 256)?;
                Ok(Op::Hint)
            }
            _ => self.form.invalid("is not an instruction"),
        }
    }

    fn unsupported(&self) -> Op {
        Op::Unsupported { what: self.form.text.into() }
    }

    /// Adds an operation that leaves a value of `ty` for a later one.
    fn compute(&mut self, ty: Type, op: impl FnOnce(Dest) -> Op) -> Operand {
        let reg = self.context.scopes.sink(ty);
        self.context.earlier.push(op(Dest { ty, reg }));
        Operand::register(reg, ty)
    }

    /// Takes all the operands that are left, which must be `N`.
    fn operands<const N: usize>(&self) -> Result<&'s [Arg; N]> {
        self.arguments.try_into().or_else(|_| self.form.invalid("has the wrong number of operands"))
    }

    /// Takes the first operand.
    fn first_operand(&mut self) -> Result<&'s Arg> {
        let Some((first, rest)) = self.arguments.split_first() else {
            return self.form.invalid("has the wrong number of operands");
        };
        self.arguments = rest;
        Ok(first)
    }

    /// Takes the last operand.
    fn last_operand(&mut self) -> Result<&'s Arg> {
        let Some((last, rest)) = self.arguments.split_last() else {
            return self.form.invalid("has the wrong number of operands");
        };
        self.arguments = rest;
        Ok(last)
    }

    /// Takes the last operand if there are more than `required`.
    fn optional_operand(&mut self, required: usize) -> Option<&'s Arg> {
        if self.arguments.len() > required { self.last_operand().ok() } else { None }
    }

    /// A destination that may be `_`.
    fn dest_or_sink(&mut self, argument: &Arg, ty: Type, width: Width) -> Result<Dest> {
        match argument.kind {
            ArgKind::Sink => Ok(Dest { ty, reg: self.context.scopes.sink(ty) }),
            _ => argument.dest_of_width(ty, width),
        }
    }

    /// `d` or `d|p`, where `p` is a predicate.
    fn dest_pair(&mut self, argument: &Arg, ty: Type) -> Result<(Dest, Option<Dest>)> {
        let (first, second) = argument.split();
        let second = second.map(|p| self.dest_or_sink(p, Type::Pred, Width::Exact)).transpose()?;
        Ok((self.dest_or_sink(first, ty, Width::Exact)?, second))
    }
}
