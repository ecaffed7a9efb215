//! Executables: sets of loaded code objects, and their symbols.

mod elf;

use crate::agent::Gpu;
use crate::error::{Error, Result, ensure};
use crate::memory::{self, Allocation};
use parking_lot::RwLock;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;
use zluda_sim_isa::Code;

pub struct Symbol {
    pub name: String,
    pub gpu: Gpu,
    pub address: u64,
    pub kind: SymbolKind,
}

pub enum SymbolKind {
    Kernel { group_size: u32, private_size: u32, kernarg_size: u32, dynamic_stack: bool },
    Variable { size: u64, alignment: u64, constant: bool },
}

pub struct CodeObject {
    pub gpu: Gpu,
    image: Arc<Allocation>,
    /// The ELF address of the image's first byte.
    first_address: u64,
    code: Vec<(Range<u64>, Arc<Code>)>,
    /// By the address of their descriptors.
    kernels: HashMap<u64, Arc<Symbol>>,
}

impl CodeObject {
    pub fn kernel_name(&self, descriptor: u64) -> &str {
        let name = self.kernels.get(&descriptor).and_then(|kernel| kernel.name.strip_suffix(".kd"));
        name.unwrap_or("(unnamed)")
    }

    pub fn code_at(&self, address: u64) -> Option<Arc<Code>> {
        self.code.iter().find(|(range, _)| range.contains(&address)).map(|(_, code)| code.clone())
    }

    /// The address that a disassembler shows for a loaded one.
    pub fn file_address(&self, address: u64) -> u64 {
        address - self.image.start() + self.first_address
    }
}

/// The code objects of frozen executables, by address.
static RUNNABLE: RwLock<BTreeMap<u64, Arc<CodeObject>>> = RwLock::new(BTreeMap::new());

pub fn object_at(address: u64) -> Option<Arc<CodeObject>> {
    let runnable = RUNNABLE.read();
    let (_, object) = runnable.range(..=address).next_back()?;
    object.image.addresses.contains(&address).then(|| object.clone())
}

#[derive(Default)]
pub struct Executable {
    frozen: bool,
    objects: Vec<Arc<CodeObject>>,
    /// Shared, so that a caller can walk them without holding the executable.
    symbols: Arc<Vec<Arc<Symbol>>>,
    /// For each GPU's index, its symbols by name.
    names: HashMap<usize, HashMap<String, Arc<Symbol>>>,
}

impl Executable {
    /// Returns the address that the code object was loaded at.
    pub fn load(&mut self, gpu: Gpu, bytes: &[u8]) -> Result<u64> {
        ensure(!self.frozen, Error::FROZEN)?;
        let loaded = elf::load(gpu, bytes, &|name| Some(self.symbol(gpu, name)?.address));
        let (object, symbols) = loaded.map_err(|refusal| {
            report!("{} refuses a code object: {}", gpu.model.name, refusal.reason);
            refusal.error
        })?;
        symbols.into_iter().for_each(|symbol| self.add(symbol));
        let address = object.image.start();
        self.objects.push(Arc::new(object));
        Ok(address)
    }

    /// Gives an address to a variable that a code object leaves undefined.
    pub fn define(&mut self, gpu: Gpu, name: &str, address: u64) -> Result<()> {
        ensure(!self.frozen, Error::FROZEN)?;
        ensure(self.symbol(gpu, name).is_none(), Error::ALREADY_DEFINED)?;
        let kind = SymbolKind::Variable { size: 0, alignment: 0, constant: false };
        self.add(Arc::new(Symbol { name: name.into(), gpu, address, kind }));
        Ok(())
    }

    fn add(&mut self, symbol: Arc<Symbol>) {
        self.names.entry(symbol.gpu.index).or_default().insert(symbol.name.clone(), symbol.clone());
        Arc::make_mut(&mut self.symbols).push(symbol);
    }

    pub fn freeze(&mut self) -> Result<()> {
        ensure(!std::mem::replace(&mut self.frozen, true), Error::FROZEN)?;
        let objects = self.objects.iter().map(|object| (object.image.start(), object.clone()));
        RUNNABLE.write().extend(objects);
        Ok(())
    }

    pub fn symbol(&self, gpu: Gpu, name: &str) -> Option<&Arc<Symbol>> {
        self.names.get(&gpu.index)?.get(name)
    }

    pub fn symbols(&self) -> Arc<Vec<Arc<Symbol>>> {
        self.symbols.clone()
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        for object in &self.objects {
            RUNNABLE.write().remove(&object.image.start());
            memory::remove(&object.image);
        }
    }
}
