//! What the driver must know about a module before any kernel is compiled.

use ptx::ir::{Block, Body, Terminator};
use ptx::{Diagnostic, DiagnosticKind, Item, Linkage, Opaque};
use serde::{Deserialize, Serialize};
use zluda_protocol::{ImageKind, ImageRecord, Prototype};

use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Its pointer is this many strides from the module's base.
    pub number: u64,
    pub params: Vec<Param>,
    /// The size of all parameters, with no padding after the last.
    pub param_size: usize,
    /// `.maxntid`. Only the product is a limit.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.minnctapersm`
    pub min_blocks: Option<u32>,
    /// `.maxnreg`
    pub max_registers: Option<u32>,
    /// It takes parameters and does nothing, as when `#if` has left its body out of this PTX.
    pub is_hollow: bool,
}

impl Kernel {
    /// The most threads that its launch bounds allow a block.
    pub fn thread_limit(&self) -> u32 {
        let bounds = [self.max_threads, self.required_threads].into_iter().flatten();
        bounds.map(|bound| bound.into_iter().fold(1, u32::saturating_mul)).fold(u32::MAX, u32::min)
    }
}

/// Where a parameter lies in the kernel's argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub offset: usize,
    pub size: usize,
}

/// A variable that the module defines and the driver allocates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub size: usize,
    pub align: usize,
    pub managed: bool,
    /// The leading bytes of the first value; the rest are zero.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    /// The places in `initial` that hold addresses.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    Global,
    Const,
    /// A texture or surface reference, which holds an [`ImageRecord`].
    Texture,
    Surface,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Referent {
    /// An index into [`crate::Module::variables`].
    Variable(usize),
    /// Its address is the module's base. The relocation's addend tells which function it is.
    Function(Prototype),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: usize,
    pub referent: Referent,
    pub addend: i64,
    /// PTX can pick single bytes out of an address.
    first_byte: u8,
    length: u8,
}

impl Relocation {
    /// Writes into a copy of [`Variable::initial`], given the address of [`Self::referent`].
    pub fn apply(&self, bytes: &mut [u8], address: u64) {
        let value = address.wrapping_add_signed(self.addend) >> (8 * self.first_byte);
        let length = usize::from(self.length);
        bytes[self.offset..][..length].copy_from_slice(&value.to_le_bytes()[..length]);
    }
}

/// This is cached, so that a warm start need not unpack or parse the text.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Interface {
    /// See [`crate::text::digest`].
    pub text_digest: [u8; 32],
    /// Whether every function body is known to be legal PTX.
    pub bodies_checked: bool,
    pub version: (u32, u32),
    pub target: u32,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub pointer_range: u64,
    pub text_size: usize,
}

impl Interface {
    pub fn read(name: &str, text: Vec<u8>, check_bodies: bool) -> Result<Self> {
        crate::text::check_encoding(name, &text)?;
        let (text_digest, text_size) = (*crate::text::digest(&text).as_bytes(), text.len());
        let module = ptx::Module::index(name, text).map_err(|fault| Error::from(*fault))?;
        if check_bodies {
            for (id, _) in module.functions().filter(|(_, function)| function.body.is_some()) {
                match module.check(id) {
                    Err(fault) if fault.kind == DiagnosticKind::Invalid => {
                        return Err((*fault).into());
                    }
                    // What is unsupported fails only the kernels that reach it.
                    _ => {}
                }
            }
        }
        Ok(Self {
            text_digest,
            bodies_checked: check_bodies,
            version: (module.version.major, module.version.minor),
            target: module.target.sm,
            kernels: module.kernels().map(|(id, _)| kernel(&module, id)).collect(),
            variables: variables(&module)?,
            pointer_range: module.pointer_range(),
            text_size,
        })
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        let kind = match diagnostic.kind {
            DiagnosticKind::Invalid => ErrorKind::InvalidPtx,
            DiagnosticKind::Unsupported => ErrorKind::Unsupported,
        };
        Self::new(kind, diagnostic.to_string())
    }
}

fn is_hollow(module: &ptx::Module, id: ptx::FunctionId) -> bool {
    /// Longer bodies are not read, which would slow the loading of each module.
    const MOST_BYTES: usize = 256;
    let is_empty = |body: Body| {
        let only_returns =
            |it: &Block| matches!(it.terminator, Terminator::Return | Terminator::Jump(_));
        body.instructions().next().is_none() && body.blocks.iter().all(only_returns)
    };
    !module[id].signature.params.is_empty()
        && module[id].body.is_some_and(|span| span.range().len() <= MOST_BYTES)
        && module.check(id).is_ok_and(is_empty)
}

fn kernel(module: &ptx::Module, id: ptx::FunctionId) -> Kernel {
    let function = &module[id];
    let param =
        |param: &ptx::Param| Param { offset: param.offset as usize, size: param.size as usize };
    Kernel {
        name: function.name.clone(),
        number: id.index() as u64,
        params: function.signature.params.iter().map(param).collect(),
        param_size: function.signature.param_bytes() as usize,
        max_threads: function.tuning.maxntid,
        required_threads: function.tuning.reqntid,
        min_blocks: function.tuning.minnctapersm,
        max_registers: function.tuning.maxnreg,
        is_hollow: is_hollow(module, id),
    }
}

/// The space of a variable that the driver allocates.
fn allocated_space(variable: &ptx::Variable) -> Option<Space> {
    match variable.space {
        _ if variable.linkage == Linkage::Extern => None,
        _ if variable.opaque == Some(Opaque::Texture) => Some(Space::Texture),
        _ if variable.opaque == Some(Opaque::Surface) => Some(Space::Surface),
        ptx::Space::Global => Some(Space::Global),
        ptx::Space::Const => Some(Space::Const),
        _ => None,
    }
}

fn variables(module: &ptx::Module) -> Result<Vec<Variable>> {
    let allocated: Vec<_> = module
        .variables()
        .filter_map(|(id, variable)| Some((id, allocated_space(variable)?)))
        .collect();
    let relocation = |holder: &ptx::Variable, relocation: &ptx::Relocation| {
        let &ptx::Relocation { offset, item, addend, first_byte, length, .. } = relocation;
        let variable = match item {
            Item::Variable(variable) => variable,
            Item::Function(id) => {
                let referent = Referent::Function(Prototype(module[id].signature.sizes()));
                let addend = addend.wrapping_add_unsigned(module.pointer_offset(id));
                return Ok(Relocation { offset, referent, addend, first_byte, length });
            }
        };
        let variable = allocated.binary_search_by_key(&variable, |(id, _)| *id).map_err(|_| {
            let cause = format!(
                "the initialiser needs the address of \"{}\", which this module does not define",
                module[variable].name
            );
            module.diagnostic(DiagnosticKind::Unsupported, None, holder.span, cause)
        })?;
        // The address of a reference is its handle.
        let addend = addend.wrapping_add_unsigned(match allocated[variable].1 {
            Space::Texture => ImageKind::Texture.tag(),
            Space::Surface => ImageKind::Surface.tag(),
            Space::Global | Space::Const => 0,
        });
        Ok(Relocation {
            offset,
            referent: Referent::Variable(variable),
            addend,
            first_byte,
            length,
        })
    };
    let variable = |&(id, space): &(ptx::VariableId, Space)| {
        let variable = &module[id];
        let relocations = variable.initialiser.relocations.iter();
        let (size, align) = match space {
            Space::Texture | Space::Surface => {
                (size_of::<ImageRecord>(), align_of::<ImageRecord>())
            }
            Space::Global | Space::Const => (variable.size as usize, variable.align as usize),
        };
        Ok(Variable {
            name: variable.name.clone(),
            space,
            size,
            align,
            managed: variable.managed,
            initial: variable.initialiser.bytes.clone(),
            relocations: relocations
                .map(|each| relocation(variable, each))
                .collect::<Result<_>>()?,
        })
    };
    allocated.iter().map(variable).collect()
}
