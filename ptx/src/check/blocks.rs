//! Gathers instructions into basic blocks, and resolves labels.

use std::borrow::Cow;
use std::iter::successors;
use std::mem::take;

use rustc_hash::FxHashMap;

use super::scope::{ScopeId, Scopes};
use crate::Span;
use crate::diagnostic::{Result, invalid};
use crate::ir::{Block, BlockId, Guard, Instruction, Terminator};
use crate::syntax::Token;

/// Marks a [`BlockId`] that is still an index into [`Blocks::references`].
const UNRESOLVED: u32 = 1 << 31;

#[derive(Default)]
pub struct Blocks<'a> {
    finished: Vec<Block>,
    /// The instructions of the block being read.
    open: Vec<Instruction>,
    labels: FxHashMap<(ScopeId, &'a str), BlockId>,
    references: Vec<(ScopeId, Cow<'a, str>, Span)>,
}

impl<'a> Blocks<'a> {
    pub fn push(&mut self, instruction: Instruction) {
        self.open.push(instruction);
    }

    /// The block that is `count` after the open one.
    fn ahead(&self, count: u32) -> BlockId {
        BlockId(self.finished.len() as u32 + count)
    }

    fn close(&mut self, terminator: Terminator, terminator_span: Span) {
        self.finished.push(Block {
            instructions: take(&mut self.open),
            terminator,
            terminator_span,
        });
    }

    pub fn label(&mut self, scope: ScopeId, name: Token<'a>) -> Result<()> {
        if !self.open.is_empty() || self.finished.is_empty() {
            self.close(Terminator::Jump(self.ahead(1)), name.span);
        }
        if self.labels.insert((scope, name.text), self.ahead(0)).is_some() {
            return invalid(name.span, format!("the label `{}` is already defined", name.text));
        }
        Ok(())
    }

    /// Stands for a label, which may come later, until [`Self::finish`].
    pub fn refer(&mut self, scope: ScopeId, name: impl Into<Cow<'a, str>>, span: Span) -> BlockId {
        self.references.push((scope, name.into(), span));
        BlockId(UNRESOLVED | (self.references.len() as u32 - 1))
    }

    pub fn end(&mut self, guard: Option<Guard>, terminator: Terminator, uniform: bool, span: Span) {
        let Some(Guard { predicate: condition, negated }) = guard else {
            return self.close(terminator, span);
        };
        let branch = |taken, skipped| {
            let (if_true, if_false) = if negated { (skipped, taken) } else { (taken, skipped) };
            Terminator::Branch { condition, if_true, if_false, uniform }
        };
        if let Terminator::Jump(target) = terminator {
            self.close(branch(target, self.ahead(1)), span);
        } else {
            self.close(branch(self.ahead(1), self.ahead(2)), span);
            self.close(terminator, span);
        }
    }

    pub fn finish(mut self, scopes: &Scopes, closing_brace: Span) -> Result<Vec<Block>> {
        self.close(Terminator::Return, closing_brace);
        let find = |(scope, name, span): &(ScopeId, Cow<str>, Span)| {
            successors(Some(*scope), |&scope| scopes.parent(scope))
                .find_map(|scope| self.labels.get(&(scope, name)).copied())
                .map_or_else(|| invalid(*span, format!("there is no label `{name}`")), Ok)
        };
        let targets = self.references.iter().map(find).collect::<Result<Vec<_>>>()?;
        let resolve = |block: &mut BlockId| {
            if block.0 & UNRESOLVED != 0 {
                *block = targets[(block.0 & !UNRESOLVED) as usize];
            }
        };
        for block in &mut self.finished {
            match &mut block.terminator {
                Terminator::Jump(target) => resolve(target),
                Terminator::Branch { if_true, if_false, .. } => {
                    [if_true, if_false].into_iter().for_each(resolve);
                }
                Terminator::Switch { targets, .. } => targets.iter_mut().for_each(resolve),
                Terminator::Return | Terminator::Exit | Terminator::Trap => {}
            }
        }
        Ok(self.finished)
    }
}
