//! Code object readers, executables and their symbols.

use super::{Answer, In, Out, UserData, unsupported};
use crate::agent::{Agent, Gpu};
use crate::error::{Error, Result, ensure};
use crate::loader::{Executable, Symbol, SymbolKind};
use crate::runtime;
use hsa_sys::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Objects by handle. No handle is used twice, so a stale one is an error.
struct Table<T> {
    objects: Mutex<BTreeMap<u64, Arc<T>>>,
    missing: Error,
}

impl<T> Table<T> {
    const fn new(missing: Error) -> Self {
        Self { objects: Mutex::new(BTreeMap::new()), missing }
    }

    fn add(&self, object: T) -> Result<u64> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        runtime::get()?;
        let handle = NEXT.fetch_add(1, Relaxed);
        self.objects.lock().insert(handle, Arc::new(object));
        Ok(handle)
    }

    fn get(&self, handle: u64) -> Result<Arc<T>> {
        self.objects.lock().get(&handle).cloned().ok_or(self.missing)
    }

    fn remove(&self, handle: u64) -> Result<()> {
        let removed = self.objects.lock().remove(&handle);
        removed.map(drop).ok_or(self.missing)
    }
}

/// Bytes that the caller keeps for as long as the reader exists.
struct Reader {
    address: usize,
    size: usize,
}

static READERS: Table<Reader> = Table::new(Error::INVALID_READER);
static EXECUTABLES: Table<Mutex<Executable>> = Table::new(Error::INVALID_EXECUTABLE);

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(
    address: usize,
    size: usize,
    reader: Out<u64>,
) -> Result<()> {
    ensure(address != 0 && size > 0, Error::INVALID_ARGUMENT)?;
    reader.write_with(|| READERS.add(Reader { address, size }))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: hsa_code_object_reader_t) -> Result<()> {
    READERS.remove(reader.handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    profile: hsa_profile_t,
    _rounding: hsa_default_float_rounding_mode_t,
    _options: In<c_char>,
    executable: Out<u64>,
) -> Result<()> {
    ensure(matches!(profile, HSA_PROFILE_BASE | HSA_PROFILE_FULL), Error::INVALID_ARGUMENT)?;
    executable.write_with(|| EXECUTABLES.add(Mutex::default()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: hsa_executable_t) -> Result<()> {
    EXECUTABLES.remove(executable.handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    reader: hsa_code_object_reader_t,
    _options: In<c_char>,
    loaded: Out<u64>,
) -> Result<()> {
    let (gpu, reader) = (Gpu::from_handle(agent)?, READERS.get(reader.handle)?);
    let bytes = In(reader.address as *const u8);
    let address =
        EXECUTABLES.get(executable.handle)?.lock().load(gpu, bytes.slice(reader.size)?)?;
    loaded.write_if_wanted(address);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_agent_global_variable_define(
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    name: In<c_char>,
    address: u64,
) -> Result<()> {
    let gpu = Gpu::from_handle(agent)?;
    EXECUTABLES.get(executable.handle)?.lock().define(gpu, name.text()?, address)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(
    executable: hsa_executable_t,
    _options: In<c_char>,
) -> Result<()> {
    EXECUTABLES.get(executable.handle)?.lock().freeze()
}

/// A symbol's handle is its address, because HIP asks about every symbol once for each kernel.
#[unsafe(no_mangle)]
extern "C" fn hsa_executable_get_symbol_by_name(
    executable: hsa_executable_t,
    name: In<c_char>,
    agent: In<hsa_agent_t>,
    symbol: Out<*const Symbol>,
) -> Result<()> {
    let executable = EXECUTABLES.get(executable.handle)?;
    // Without an agent it asks for a symbol of the whole program, and there are none.
    let gpu = Gpu::from_handle(*agent.get().map_err(|_| Error::INVALID_SYMBOL_NAME)?)?;
    let found = executable.lock().symbol(gpu, name.text()?).map(Arc::as_ptr);
    symbol.write(found.ok_or(Error::INVALID_SYMBOL_NAME)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: hsa_executable_t,
    visitor: Option<extern "C" fn(hsa_executable_t, *const Symbol, UserData) -> Result<()>>,
    data: UserData,
) -> Result<()> {
    let visitor = visitor.ok_or(Error::INVALID_ARGUMENT)?;
    let symbols = EXECUTABLES.get(executable.handle)?.lock().symbols();
    symbols.iter().try_for_each(|symbol| visitor(executable, Arc::as_ptr(symbol), data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(
    symbol: Option<&Symbol>,
    attribute: hsa_executable_symbol_info_t,
    answer: Answer,
) -> Result<()> {
    use SymbolKind::{Kernel, Variable};
    let symbol = symbol.ok_or(Error::INVALID_SYMBOL)?;
    match (attribute, &symbol.kind) {
        (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, Kernel { .. }) => answer.is(HSA_SYMBOL_KIND_KERNEL),
        (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, Variable { .. }) => answer.is(HSA_SYMBOL_KIND_VARIABLE),
        (HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, _) => answer.is(symbol.name.len() as u32),
        (HSA_EXECUTABLE_SYMBOL_INFO_NAME, _) => answer.is_bytes(symbol.name.as_bytes()),
        (HSA_EXECUTABLE_SYMBOL_INFO_AGENT, _) => answer.is(Agent::Gpu(symbol.gpu).handle()),
        (
            HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT | HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS,
            _,
        ) => answer.is(symbol.address),
        (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, Kernel { group_size, .. }) => {
            answer.is(*group_size)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, Kernel { private_size, .. }) => {
            answer.is(*private_size)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, Kernel { kernarg_size, .. }) => {
            answer.is(*kernarg_size)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT, Kernel { .. }) => {
            answer.is(16u32)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK, Kernel { dynamic_stack, .. }) => {
            answer.is(*dynamic_stack)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, Variable { size, .. }) => {
            answer.is(*size as u32)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALIGNMENT, Variable { alignment, .. }) => {
            answer.is(*alignment as u32)
        }
        (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, Variable { constant, .. }) => {
            answer.is(*constant)
        }
        // HIP asks this of every symbol, and expects kernels to refuse.
        (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, Kernel { .. }) => {
            Err(Error::INVALID_ARGUMENT)
        }
        _ => unsupported::attribute("hsa_executable_symbol_get_info", attribute.0),
    }
}
