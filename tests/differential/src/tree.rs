//! Generated source as a tree of text with holes.
//!
//! A hole for a value may hold any value of its type, and one for a block any statements, without
//! making the behaviour undefined. So the reducer need not know what the text means.

use std::fmt;

use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Value(Type),
    Constant(Type, u128),
    Statement,
    /// `break` or `continue`, which cannot leave its loop.
    Jump,
    /// Statements, one after the other.
    Block,
    /// Defines this name, and stays for as long as something uses it.
    Definition(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    /// C++ in which `$0` to `$9` stand for the children.
    pub form: String,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(kind: Kind, form: impl Into<String>, children: impl Into<Vec<Self>>) -> Self {
        Self { kind, form: form.into(), children: children.into() }
    }

    pub fn value(ty: Type, form: impl Into<String>, children: impl Into<Vec<Self>>) -> Self {
        Self::new(Kind::Value(ty), form, children)
    }

    pub fn constant(ty: Type, bits: u128) -> Self {
        Self::new(Kind::Constant(ty, bits), ty.literal(bits), [])
    }

    pub fn block(statements: Vec<Self>) -> Self {
        Self::new(Kind::Block, "", statements)
    }

    /// The type of a value, or nothing for a statement.
    pub fn ty(&self) -> Option<Type> {
        match self.kind {
            Kind::Value(ty) | Kind::Constant(ty, _) => Some(ty),
            _ => None,
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Constant(..))
    }

    /// A C++ cast, for conversions that are defined for every value.
    pub fn cast(self, ty: Type) -> Self {
        if self.ty() == Some(ty) { self } else { Self::value(ty, format!("({ty})$0"), [self]) }
    }

    /// This node and all below it, parents first.
    pub fn nodes(&self) -> Vec<&Self> {
        let (mut nodes, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            nodes.push(node);
            pending.extend(node.children.iter().rev());
        }
        nodes
    }

    pub fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }

    /// Changes every node, children first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.children.iter_mut().for_each(|child| child.rewrite(change));
        change(self);
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == Kind::Block {
            return self.children.iter().try_for_each(|statement| writeln!(f, "{statement}"));
        }
        let mut pieces = self.form.split('$');
        f.write_str(pieces.next().unwrap_or_default())?;
        pieces.try_for_each(|piece| {
            self.children[usize::from(piece.as_bytes()[0] - b'0')].fmt(f)?;
            f.write_str(&piece[1..])
        })
    }
}

/// The names and numbers in C or C++ source.
pub fn words(source: &str) -> impl Iterator<Item = &str> {
    source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
