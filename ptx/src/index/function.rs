//! `.entry`, `.func` and `.alias`.

use super::{Indexer, redefined};
use crate::diagnostic::{Result, invalid};
use crate::module::Item;
use crate::syntax::{Lexer, Token};
use crate::{Function, FunctionId, FunctionKind, Linkage, Signature, Tuning};

/// CUDA's limit on the size of a kernel's parameters.
const MAX_KERNEL_PARAM_BYTES: u32 = 32_764;

impl Indexer<'_> {
    pub(super) fn function(&mut self, kind: FunctionKind, linkage: Linkage) -> Result<()> {
        let lexer = &mut self.lexer;
        if lexer.eat(".attribute") {
            lexer.attributes()?;
        }
        let returns = if kind == FunctionKind::Device { lexer.params()? } else { Vec::new() };
        let name = lexer.name()?;
        let mut signature = Signature { params: lexer.params()?, returns, noreturn: false };
        if kind == FunctionKind::Kernel {
            check_kernel_params(name, &signature)?;
        }
        let tuning = directives(lexer, &mut signature)?;
        let body = if lexer.at("{") { Some(lexer.skip_braces()?) } else { None };
        // nvcc leaves out the semicolon after some declarations.
        if body.is_none() && !lexer.eat(";") && !lexer.token.text.starts_with('.') {
            return lexer.unexpected("`{` or `;`");
        }
        if linkage == Linkage::Common || (linkage == Linkage::Extern && body.is_some()) {
            return invalid(name.span, format!("`{}` cannot have this linkage", name.text));
        }
        let (span, alias_of) = (name.span, None);
        let function = Function {
            name: name.text.into(),
            kind,
            linkage,
            signature,
            tuning,
            span,
            body,
            alias_of,
            part: self.module.parts.len(),
        };
        self.declare_function(name, function)?;
        body.map_or(Ok(()), |body| self.nested_variables(body))
    }

    fn declare_function(&mut self, name: Token, function: Function) -> Result<()> {
        let Some(&item) = self.part.items.get(name.text) else {
            let id = FunctionId(self.module.functions.len() as u32);
            self.part.items.insert(name.text.into(), Item::Function(id));
            self.module.functions.push(function);
            return Ok(());
        };
        let Item::Function(id) = item else { return redefined(name) };
        let earlier = &mut self.module.functions[id.index()];
        if earlier.kind != function.kind || !earlier.signature.is_compatible(&function.signature) {
            return invalid(name.span, format!("`{}` was declared differently before", name.text));
        }
        if function.body.is_some() {
            if earlier.body.is_some() || earlier.alias_of.is_some() {
                return redefined(name);
            }
            *earlier = function;
        }
        Ok(())
    }

    pub(super) fn alias(&mut self) -> Result<()> {
        let alias_name = self.lexer.name()?;
        self.lexer.expect(",")?;
        let aliasee_name = self.lexer.name()?;
        self.lexer.expect(";")?;
        let (alias, aliasee) =
            (self.device_function(alias_name)?, self.device_function(aliasee_name)?);
        if self.module[alias].body.is_some() || self.module[alias].alias_of.is_some() {
            return redefined(alias_name);
        }
        if alias == aliasee
            || self.module[aliasee].alias_of.is_some()
            || self.aliasees.contains(&alias)
        {
            return invalid(aliasee_name.span, "an alias cannot stand for an alias");
        }
        if self.module[aliasee].linkage == Linkage::Weak {
            return invalid(aliasee_name.span, "an alias cannot stand for a weak function");
        }
        if !self.module[alias].signature.is_compatible(&self.module[aliasee].signature) {
            return invalid(alias_name.span, "an alias must have its aliasee's parameters");
        }
        self.aliasees.insert(aliasee);
        self.module.functions[alias.index()].alias_of = Some(aliasee);
        Ok(())
    }

    fn device_function(&self, name: Token) -> Result<FunctionId> {
        match self.part.items.get(name.text) {
            Some(&Item::Function(id)) if self.module[id].kind == FunctionKind::Device => Ok(id),
            _ => invalid(name.span, format!("`{}` is not a declared .func", name.text)),
        }
    }
}

fn check_kernel_params(name: Token, signature: &Signature) -> Result<()> {
    if let Some(param) = signature.params.iter().find(|param| param.in_register) {
        return invalid(param.span, "a kernel's parameters must be in .param");
    }
    match signature.param_bytes() {
        ..=MAX_KERNEL_PARAM_BYTES => Ok(()),
        bytes => invalid(
            name.span,
            format!("the parameters take {bytes} bytes, and the limit is {MAX_KERNEL_PARAM_BYTES}"),
        ),
    }
}

fn directives(lexer: &mut Lexer, signature: &mut Signature) -> Result<Tuning> {
    let mut tuning = Tuning::default();
    loop {
        let span = lexer.token.span;
        if lexer.eat(".maxntid") {
            tuning.maxntid = Some(dimensions(lexer)?);
        } else if lexer.eat(".reqntid") {
            tuning.reqntid = Some(dimensions(lexer)?);
        } else if lexer.eat(".minnctapersm") || lexer.eat(".maxnctapersm") {
            tuning.minnctapersm = Some(lexer.count()?);
        } else if lexer.eat(".maxnreg") {
            tuning.maxnreg = Some(lexer.count()?);
        } else if lexer.eat(".noreturn") {
            signature.noreturn = true;
        } else if lexer.eat(".reqnctapercluster") {
            tuning.has_explicit_cluster = true;
            if dimensions(lexer)? != [1; 3] {
                tuning.cluster.get_or_insert(span);
            }
        } else if lexer.eat(".explicitcluster") {
            tuning.has_explicit_cluster = true;
        } else if lexer.eat(".blocksareclusters") {
            tuning.cluster.get_or_insert(span);
        } else if lexer.eat(".maxclusterrank") {
            // A limit on clusters holds when there are none.
            lexer.count()?;
        } else if !lexer.skip_abi_directive()? && !lexer.skip_annotation()? {
            return Ok(tuning);
        }
    }
}

fn dimensions(lexer: &mut Lexer) -> Result<[u32; 3]> {
    let given = lexer.list(Lexer::count)?;
    if given.len() > 3 || given.contains(&0) {
        return invalid(lexer.previous, "expected one to three positive sizes");
    }
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}
