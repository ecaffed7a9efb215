//! A module's declarations.

use std::fmt;
use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::diagnostic::Error;
use crate::ir::Body;
use crate::{Diagnostic, DiagnosticKind, Space, Span, Type};

/// Declares an index into a vector of `$owner`, and lets `$owner` be indexed by it.
macro_rules! id {
    ($(#[$doc:meta])* $id:ident => $owner:ident.$field:ident: $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub(crate) u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    };
}
pub(crate) use id;

id!(
    /// A kernel or a device function. Ids count from 0 in order of first declaration.
    FunctionId => Module.functions: Function
);
id!(
    /// A variable at module scope, or a global or const one in a body. Ids count from 0 in order of first declaration.
    VariableId => Module.variables: Variable
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Function(FunctionId),
    Variable(VariableId),
}

/// One of the modules that a text was linked from, or all of an ordinary text.
#[derive(Clone, Default)]
pub(crate) struct Part {
    pub version: Version,
    pub target: Target,
    /// What its names stand for, which may be in other parts.
    pub items: FxHashMap<String, Item>,
}

/// PTX text with an index of what it declares. Index it with a [`FunctionId`] or a [`VariableId`].
#[derive(Clone, Default)]
pub struct Module {
    pub(crate) name: String,
    pub(crate) text: Vec<u8>,
    /// In a linked text, this and the target are the newest of any part.
    pub version: Version,
    pub target: Target,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) parts: Vec<Part>,
    /// The global and const variables that bodies declare, by where their names start.
    pub(crate) nested: FxHashMap<u32, VariableId>,
    pub(crate) guests: Vec<crate::guests::Start>,
}

impl Module {
    /// Reads the declarations, and skips over function bodies. The text ends at its first NUL, if
    /// it has one. `name` is what diagnostics call it.
    pub fn index(
        name: impl Into<String>,
        text: impl Into<Vec<u8>>,
    ) -> Result<Self, Box<Diagnostic>> {
        let (name, mut text) = (name.into(), text.into());
        text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
        match crate::link::read_with_runtime(&mut text) {
            Ok(module) => Ok(Self { name, text, ..module }),
            Err(error) => Err(Box::new(Diagnostic::new(&name, &text, None, error))),
        }
    }

    /// Parses and checks one function's body. A function that has none is an error.
    pub fn check(&self, function: FunctionId) -> Result<Body, Box<Diagnostic>> {
        crate::check::body(self, &self[function]).map_err(|error| {
            Box::new(self.diagnostic(error.kind, Some(function), error.span, error.cause))
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Every kernel and device function, defined or only declared.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (FunctionId, &Function)> {
        self.functions.iter().enumerate().map(|(id, function)| (FunctionId(id as u32), function))
    }

    /// The kernels that have a body.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions().filter(|(_, f)| f.kind == FunctionKind::Kernel && f.body.is_some())
    }

    pub fn variables(&self) -> impl ExactSizeIterator<Item = (VariableId, &Variable)> {
        self.variables.iter().enumerate().map(|(id, variable)| (VariableId(id as u32), variable))
    }

    /// The kernel or device function of this name, in the first part that has one. An alias gives
    /// the function it stands for.
    pub fn function(&self, name: &str) -> Option<FunctionId> {
        self.parts.iter().find_map(|part| self.function_in(part, name))
    }

    pub fn variable(&self, name: &str) -> Option<VariableId> {
        self.parts.iter().find_map(|part| part.variable(name))
    }

    pub(crate) fn function_in(&self, part: &Part, name: &str) -> Option<FunctionId> {
        match *part.items.get(name)? {
            Item::Function(id) => Some(self[id].alias_of.unwrap_or(id)),
            Item::Variable(_) => None,
        }
    }

    /// The names that it offers to other modules, or needs from them: each with whether it has a
    /// definition.
    pub fn external_names(&self) -> impl Iterator<Item = (&str, bool)> {
        let functions = self.functions.iter().map(|function| (&function.name, function.linkage));
        let variables = self.variables.iter().map(|variable| (&variable.name, variable.linkage));
        (functions.chain(variables))
            .filter(|&(_, linkage)| linkage != Linkage::Internal)
            .map(|(name, linkage)| (name.as_str(), linkage != Linkage::Extern))
    }

    /// Describes a fault that a later stage found at `span`.
    pub fn diagnostic(
        &self,
        kind: DiagnosticKind,
        function: Option<FunctionId>,
        span: Span,
        cause: impl Into<String>,
    ) -> Diagnostic {
        let function = function.map(|id| self[id].name.as_str());
        Diagnostic::new(&self.name, &self.text, function, Error { kind, span, cause: cause.into() })
    }
}

impl Part {
    pub fn variable(&self, name: &str) -> Option<VariableId> {
        match *self.items.get(name)? {
            Item::Variable(id) => Some(id),
            Item::Function(_) => None,
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The `.version` directive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

/// The `.target` directive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// 90 for `sm_90a`.
    pub sm: u32,
    /// `a` for `sm_90a`.
    pub suffix: Option<char>,
    pub debug: bool,
    pub independent_textures: bool,
    /// `map_f64_to_f32`
    pub doubles_are_singles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// No linking directive: private to the module.
    Internal,
    Visible,
    /// Declared here and defined nowhere in this module.
    Extern,
    Weak,
    Common,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// `.entry`
    Kernel,
    /// `.func`
    Device,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub kind: FunctionKind,
    pub linkage: Linkage,
    pub signature: Signature,
    pub tuning: Tuning,
    /// The name, in the definition if there is one.
    pub span: Span,
    /// From `{` to `}` inclusive. A function that is only declared has none.
    pub body: Option<Span>,
    /// Set by `.alias`, and where linking chose another part's function of this name. Bodies and
    /// initialisers never refer to an alias, only to its aliasee.
    pub alias_of: Option<FunctionId>,
    /// An index into the module's parts.
    pub(crate) part: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub params: Vec<Param>,
    pub returns: Vec<Param>,
    pub noreturn: bool,
}

impl Signature {
    /// The size of all parameters in CUDA's layout, with no padding after the last.
    pub fn param_bytes(&self) -> u32 {
        self.params.last().map_or(0, |last| last.offset + last.size)
    }

    /// The sizes of its parameters and of its results. They are equal for compatible signatures.
    pub fn sizes(&self) -> [Vec<u32>; 2] {
        [&self.params, &self.returns].map(|list| list.iter().map(|param| param.size).collect())
    }

    /// Whether a call written for one signature can reach a function that has the other.
    pub fn is_compatible(&self, other: &Self) -> bool {
        let same = |a: &[Param], b: &[Param]| a.iter().map(|p| p.size).eq(b.iter().map(|p| p.size));
        same(&self.params, &other.params) && same(&self.returns, &other.returns)
    }
}

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// The name. In a prototype it may be `_`.
    pub span: Span,
    /// Declared `.reg`, not `.param`.
    pub in_register: bool,
    /// The type of one element.
    pub ty: Type,
    /// In bytes. It exceeds the type's size for an array or a vector, and is 0 for `name[]`.
    pub size: u32,
    pub align: u32,
    /// Where it lies when the list is laid out as a C struct, which is how kernels get theirs.
    pub offset: u32,
    /// What `.ptr` promises.
    pub pointee: Option<Pointee>,
}

impl Param {
    /// The type that holds all of a vector register.
    pub(crate) fn whole_type(&self) -> Type {
        match self.size {
            2 => Type::B16,
            4 => Type::B32,
            8 => Type::B64,
            _ => Type::B128,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointee {
    pub space: Space,
    pub align: u32,
}

/// The directives between a function's parameters and its body. Omitted dimensions are 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// Only the product is a limit.
    pub maxntid: Option<[u32; 3]>,
    pub reqntid: Option<[u32; 3]>,
    pub minnctapersm: Option<u32>,
    pub maxnreg: Option<u32>,
    /// Whether a directive says that each launch has clusters, if only of one block.
    pub has_explicit_cluster: bool,
    /// The first directive that needs clusters of several blocks. [`Module::check`] refuses those.
    pub cluster: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// No two variables that have storage share one. Where the text's names would clash, as in two
    /// functions or two linked modules, dots and a number are added.
    pub name: String,
    pub span: Span,
    /// Global, const or shared.
    pub space: Space,
    pub linkage: Linkage,
    pub managed: bool,
    /// A `.texref`, `.samplerref` or `.surfref`. It has 8 bytes.
    pub opaque: Option<crate::Opaque>,
    /// The size of one element of an array, in bytes.
    pub stride: u32,
    /// In bytes; 0 for `name[]` without an initialiser.
    pub size: u64,
    pub align: u32,
    pub initialiser: Initialiser,
}

impl Variable {
    /// Whether it names the start of dynamic shared memory. An `.extern .shared` variable that has
    /// a size, and that no module defines, is static.
    pub fn is_dynamic_shared(&self) -> bool {
        (self.space, self.linkage, self.size) == (Space::Shared, Linkage::Extern, 0)
    }
}

/// A variable's first value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initialiser {
    /// The leading bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// Where addresses go. These lie within `bytes`.
    pub relocations: Vec<Relocation>,
    /// The functions among the relocations.
    pub functions: Vec<FunctionId>,
}

/// Part or all of an address, within an initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: usize,
    /// A function, or a global or const variable.
    pub item: Item,
    pub addend: i64,
    /// Written as `generic(name)`. Otherwise the address is within the variable's own space.
    pub generic: bool,
    /// The first byte of the little-endian address that is stored. Only a mask makes it non-zero.
    pub first_byte: u8,
    /// How many bytes are stored.
    pub length: u8,
}

impl Relocation {
    /// Writes into a copy of [`Initialiser::bytes`], given where [`Self::item`] is.
    pub fn apply(&self, bytes: &mut [u8], address: u64) {
        let value = address.wrapping_add_signed(self.addend).to_le_bytes();
        let (first, length) = (usize::from(self.first_byte), usize::from(self.length));
        bytes[self.offset..][..length].copy_from_slice(&value[first..][..length]);
    }
}
