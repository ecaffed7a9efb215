//! Gives each name that the parts of a linked text share its one meaning.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Result, invalid};
use crate::module::Item;
use crate::{FunctionId, Initialiser, Linkage, Module, Span, VariableId};

struct Symbol<'a> {
    name: &'a str,
    span: Span,
    linkage: Linkage,
}

impl Module {
    fn items(&self) -> impl Iterator<Item = Item> + use<> {
        let functions = (0..self.functions.len() as u32).map(|id| Item::Function(FunctionId(id)));
        let variables = (0..self.variables.len() as u32).map(|id| Item::Variable(VariableId(id)));
        functions.chain(variables)
    }

    fn symbol(&self, item: Item) -> Symbol<'_> {
        let (name, span, linkage) = match item {
            Item::Function(id) => (&self[id].name, self[id].span, self[id].linkage),
            Item::Variable(id) => (&self[id].name, self[id].span, self[id].linkage),
        };
        Symbol { name, span, linkage }
    }

    /// Of two declarations, the one with the greater claim is chosen, and otherwise the first.
    fn claim(&self, item: Item) -> (u8, u64, bool) {
        match (self.symbol(item).linkage, item) {
            (Linkage::Visible, _) => (3, 0, false),
            (Linkage::Common, Item::Variable(id)) => {
                (2, self[id].size, !self[id].initialiser.bytes.is_empty())
            }
            (Linkage::Weak, _) => (1, 0, false),
            // If nothing defines a shared variable, this declaration stands for the definition.
            (_, Item::Variable(id)) => (0, self[id].size, false),
            _ => (0, 0, false),
        }
    }

    fn check_agreement(&self, chosen: Item, other: Item) -> Result<()> {
        let Symbol { name, span, linkage } = self.symbol(other);
        let agrees = match (chosen, other) {
            (Item::Function(a), Item::Function(b)) => {
                self[a].kind == self[b].kind && self[a].signature.is_compatible(&self[b].signature)
            }
            (Item::Variable(a), Item::Variable(b)) => {
                let fits = linkage != Linkage::Common || self[b].size <= self[a].size;
                self[a].space == self[b].space && fits
            }
            _ => false,
        };
        let initialises =
            matches!(other, Item::Variable(id) if !self[id].initialiser.bytes.is_empty());
        if linkage == Linkage::Visible || (linkage == Linkage::Common && initialises) {
            return invalid(span, format!("`{name}` is defined in another module too"));
        }
        if !agrees {
            return invalid(span, format!("another module declares `{name}` differently"));
        }
        Ok(())
    }

    /// Leaves `other` a mere declaration of `chosen`.
    fn displace(&mut self, other: Item, chosen: Item) {
        match (other, chosen) {
            (Item::Function(other), Item::Function(chosen)) => {
                let function = &mut self.functions[other.index()];
                (function.body, function.alias_of) = (None, Some(chosen));
                function.linkage = Linkage::Extern;
            }
            (Item::Variable(other), Item::Variable(chosen)) => {
                let variable = &mut self.variables[other.index()];
                (variable.linkage, variable.initialiser) =
                    (Linkage::Extern, Initialiser::default());
                let align = variable.align.max(self[chosen].align);
                self.variables[chosen.index()].align = align;
            }
            _ => unreachable!("they agree"),
        }
    }

    /// Kernels and variables are looked up by name, so a private one gives way to any other.
    fn rename_private(&mut self, mut taken: FxHashSet<String>) {
        let functions = self.functions.iter_mut().map(|item| (&mut item.name, item.linkage));
        let variables = self.variables.iter_mut().map(|item| (&mut item.name, item.linkage));
        for (number, (name, linkage)) in functions.chain(variables).enumerate() {
            if linkage == Linkage::Internal && !taken.insert(name.clone()) {
                *name = format!("{name}..{number}");
            }
        }
    }
}

pub fn shared_names(module: &mut Module) -> Result<()> {
    let is_shared = |item: &Item| module.symbol(*item).linkage != Linkage::Internal;
    let shared: Vec<_> = module.items().filter(is_shared).collect();
    let mut chosen = FxHashMap::<String, Item>::default();
    for &item in &shared {
        let best = chosen.entry(module.symbol(item).name.into()).or_insert(item);
        if module.claim(item) > module.claim(*best) {
            *best = item;
        }
    }
    let mut displaced = FxHashMap::default();
    for item in shared {
        let best = chosen[module.symbol(item).name];
        if best != item {
            module.check_agreement(best, item)?;
            module.displace(item, best);
            displaced.insert(item, best);
        }
    }
    for item in module.parts.iter_mut().flat_map(|part| part.items.values_mut()) {
        *item = *displaced.get(item).unwrap_or(item);
    }
    module.rename_private(chosen.into_keys().collect());
    Ok(())
}
