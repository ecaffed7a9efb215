//! Reads what a module declares.

mod function;
mod header;
mod variable;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Result, invalid, unsupported};
use crate::syntax::{Kind, Lexer, Token};
use crate::{FunctionId, FunctionKind, Linkage, Module, Space, Span};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

struct Indexer<'a> {
    lexer: Lexer<'a>,
    module: Module,
    aliasees: FxHashSet<FunctionId>,
    /// Names in initialisers. They are resolved last, when every alias is known.
    references: Vec<variable::Reference<'a>>,
    /// How many more bytes initialisers may take. A short text can describe a vast sparse array.
    initialiser_budget: usize,
}

/// Gives a module without its name and text.
pub(crate) fn read(text: &[u8]) -> Result<Module> {
    if u32::try_from(text.len()).is_err() {
        return unsupported(Span::default(), "a module of 4 GiB or more");
    }
    let start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut indexer = Indexer {
        lexer: Lexer::new(text, start),
        module: Module::default(),
        aliasees: FxHashSet::default(),
        references: Vec::new(),
        initialiser_budget: text.len() * 8 + (64 << 20),
    };
    indexer.header()?;
    while indexer.lexer.token.kind != Kind::End {
        indexer.item()?;
    }
    indexer.resolve_references()?;
    for function in &mut indexer.module.functions {
        if function.body.is_none() && function.alias_of.is_none() {
            function.linkage = Linkage::Extern;
        }
    }
    Ok(indexer.module)
}

fn redefined<T>(name: Token) -> Result<T> {
    invalid(name.span, format!("`{}` is already defined", name.text))
}

impl Indexer<'_> {
    fn item(&mut self) -> Result<()> {
        if self.lexer.skip_annotation()? || self.lexer.eat(";") {
            return Ok(());
        }
        if self.lexer.eat(".section") {
            self.lexer.advance();
            return self.lexer.skip_braces().map(drop);
        }
        if self.lexer.eat(".alias") {
            return self.alias();
        }
        let linkages = [
            (".visible", Linkage::Visible),
            (".extern", Linkage::Extern),
            (".weak", Linkage::Weak),
            (".common", Linkage::Common),
        ];
        let named = linkages.into_iter().find(|(name, _)| self.lexer.eat(name));
        let linkage = named.map_or(Linkage::Internal, |(_, linkage)| linkage);
        let directive = self.lexer.expect_kind(Kind::Dotted, "a directive")?;
        match directive.text {
            ".entry" => self.function(FunctionKind::Kernel, linkage),
            ".func" => self.function(FunctionKind::Device, linkage),
            ".global" => self.variables(Space::Global, linkage),
            ".const" => self.variables(Space::Const, linkage),
            ".shared" => self.variables(Space::Shared, linkage),
            ".reg" | ".local" | ".tex" => {
                unsupported(directive.span, format_args!("{} at module scope", directive.text))
            }
            other => invalid(directive.span, format!("`{other}` cannot start a declaration")),
        }
    }
}
