//! The names that a body declares, in nested scopes.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Result, invalid, unsupported};
use crate::ir::{BlockId, LocalId, Reg};
use crate::syntax::{MAX_NESTING, Token};
use crate::{FunctionId, Signature, Span, Type, VariableId};

pub enum Meaning {
    Register {
        ty: Type,
        lanes: u32,
    },
    /// In a range, this and the next give the first variable, which the others follow.
    Local {
        id: LocalId,
        stride: u32,
    },
    /// A global or const variable that the body declares.
    Nested(VariableId),
    BranchTargets(Vec<BlockId>),
    CallTargets(Vec<FunctionId>),
    Prototype(Signature),
}

/// The default is the scope of the parameters, around the body.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ScopeId(usize);

/// One declared name: a declaration, and a number within its range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    declaration: u32,
    pub number: u32,
}

struct Declaration<'a> {
    name: &'a str,
    /// The count in `%r<count>`.
    range: Option<u32>,
    meaning: Meaning,
    scope: ScopeId,
    shadows: Option<u32>,
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// The type of each register that has been used.
    pub registers: Vec<Type>,
    used: FxHashMap<(Binding, u32), Reg>,
    declarations: Vec<Declaration<'a>>,
    /// The innermost declaration of each name, and of each range by its prefix.
    visible: FxHashMap<(&'a str, bool), u32>,
    /// The declarations of the open scopes, in order.
    live: Vec<u32>,
    /// The parent of each scope but the outermost.
    parents: Vec<ScopeId>,
    current: ScopeId,
    depth: usize,
}

impl<'a> Scopes<'a> {
    pub fn current(&self) -> ScopeId {
        self.current
    }

    pub fn parent(&self, scope: ScopeId) -> Option<ScopeId> {
        Some(self.parents[scope.0.checked_sub(1)?])
    }

    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    pub fn open(&mut self, brace: Span) -> Result<()> {
        if self.depth == MAX_NESTING {
            return unsupported(brace, "a scope nested this deeply");
        }
        self.depth += 1;
        self.parents.push(self.current);
        self.current = ScopeId(self.parents.len());
        Ok(())
    }

    pub fn close(&mut self) {
        let (declarations, current) = (&self.declarations, self.current);
        while let Some(index) =
            self.live.pop_if(|index| declarations[*index as usize].scope == current)
        {
            let declaration = &declarations[index as usize];
            let key = (declaration.name, declaration.range.is_some());
            match declaration.shadows {
                Some(outer) => self.visible.insert(key, outer),
                None => self.visible.remove(&key),
            };
        }
        self.depth -= 1;
        self.current = self.parent(current).unwrap_or_default();
    }

    pub fn declare(
        &mut self,
        name: Token<'a>,
        range: Option<u32>,
        meaning: Meaning,
    ) -> Result<Binding> {
        let declaration = self.declarations.len() as u32;
        let shadows = self.visible.insert((name.text, range.is_some()), declaration);
        let scope = self.current;
        if name.text != "_"
            && shadows.is_some_and(|outer| self.declarations[outer as usize].scope == scope)
        {
            return invalid(
                name.span,
                format!("`{}` is already declared in this scope", name.text),
            );
        }
        self.declarations.push(Declaration { name: name.text, range, meaning, scope, shadows });
        self.live.push(declaration);
        Ok(Binding { declaration, number: 0 })
    }

    pub fn find(&self, name: &str) -> Option<Binding> {
        let whole = self.visible.get(&(name, false));
        let whole = whole.map(|&declaration| Binding { declaration, number: 0 });
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let numbered = name[prefix.len()..].parse().ok().and_then(|number| {
            let mut declaration = *self.visible.get(&(prefix, true))?;
            while self.declarations[declaration as usize].range <= Some(number) {
                declaration = self.declarations[declaration as usize].shadows?;
            }
            Some(Binding { declaration, number })
        });
        // Of two visible declarations, the later is the inner.
        whole.max(numbered)
    }

    pub fn meaning_of(&self, binding: Binding) -> &Meaning {
        &self.declarations[binding.declaration as usize].meaning
    }

    pub fn meaning(&self, name: &str) -> Option<&Meaning> {
        self.find(name).map(|binding| self.meaning_of(binding))
    }

    /// One element of a declared register, which comes into being on its first use.
    pub fn register(&mut self, binding: Binding, lane: u32, ty: Type) -> Reg {
        *self.used.entry((binding, lane)).or_insert_with(|| {
            self.registers.push(ty);
            Reg(self.registers.len() as u32 - 1)
        })
    }

    /// A register that no name refers to.
    pub fn sink(&mut self, ty: Type) -> Reg {
        self.registers.push(ty);
        Reg(self.registers.len() as u32 - 1)
    }
}
