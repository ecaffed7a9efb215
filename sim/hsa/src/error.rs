//! HSA's status codes as Rust errors.

use hsa_sys::*;
use std::{ffi::CStr, num::NonZeroU32};

/// Any status but success. `Result<()>` has the same ABI as `hsa_status_t`, so entry points return
/// it and callbacks can be declared with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Error(NonZeroU32);

pub type Result<T, E = Error> = std::result::Result<T, E>;

const _: () = assert!(size_of::<Result<()>>() == size_of::<hsa_status_t>());

macro_rules! errors {
    ($($name:ident = $status:ident, $text:literal;)*) => {
        impl Error {
            $(pub const $name: Self = Self(NonZeroU32::new($status.0).unwrap());)*

            pub fn describe(self) -> Option<&'static CStr> {
                let text = match self {
                    $(Self::$name => concat!(stringify!($status), ": ", $text, "\0"),)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(text.as_bytes()).ok()
            }
        }
    };
}

errors! {
    BREAK = HSA_STATUS_INFO_BREAK, "a callback ended the iteration";
    FAILED = HSA_STATUS_ERROR, "the operation failed";
    INVALID_ARGUMENT = HSA_STATUS_ERROR_INVALID_ARGUMENT, "an argument is not valid";
    INVALID_QUEUE_CREATION = HSA_STATUS_ERROR_INVALID_QUEUE_CREATION, "the agent has no such queue";
    INVALID_ALLOCATION = HSA_STATUS_ERROR_INVALID_ALLOCATION, "the allocation is not valid";
    INVALID_AGENT = HSA_STATUS_ERROR_INVALID_AGENT, "the agent is not valid";
    INVALID_SIGNAL = HSA_STATUS_ERROR_INVALID_SIGNAL, "the signal is not valid";
    INVALID_QUEUE = HSA_STATUS_ERROR_INVALID_QUEUE, "the queue is not valid";
    OUT_OF_RESOURCES = HSA_STATUS_ERROR_OUT_OF_RESOURCES, "a resource has run out";
    INVALID_PACKET = HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "a packet is malformed";
    STILL_IN_USE = HSA_STATUS_ERROR_RESOURCE_FREE, "the resource is still in use";
    NOT_INITIALIZED = HSA_STATUS_ERROR_NOT_INITIALIZED, "hsa_init has not been called";
    INCOMPATIBLE = HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS, "the arguments do not fit together";
    INVALID_ISA = HSA_STATUS_ERROR_INVALID_ISA, "the instruction set is not valid";
    INVALID_ISA_NAME = HSA_STATUS_ERROR_INVALID_ISA_NAME, "there is no such instruction set";
    INVALID_CODE_OBJECT = HSA_STATUS_ERROR_INVALID_CODE_OBJECT, "the code object is not valid";
    INVALID_READER = HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER, "the reader is not valid";
    INVALID_EXECUTABLE = HSA_STATUS_ERROR_INVALID_EXECUTABLE, "the executable is not valid";
    FROZEN = HSA_STATUS_ERROR_FROZEN_EXECUTABLE, "the executable is frozen";
    INVALID_SYMBOL = HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL, "the symbol is not valid";
    INVALID_SYMBOL_NAME = HSA_STATUS_ERROR_INVALID_SYMBOL_NAME, "no symbol has that name";
    ALREADY_DEFINED = HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED, "a symbol is defined twice";
    UNDEFINED = HSA_STATUS_ERROR_VARIABLE_UNDEFINED, "a symbol is not defined";
    EXCEPTION = HSA_STATUS_ERROR_EXCEPTION, "a kernel raised an exception";
    INVALID_POOL = HSA_STATUS_ERROR_INVALID_MEMORY_POOL, "the memory pool is not valid";
    APERTURE_VIOLATION = HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION, "a kernel left its aperture";
    ILLEGAL_INSTRUCTION = HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, "an instruction is not valid";
    IMAGE_FORMAT = HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED, "no image has that format";
    IMAGE_SIZE = HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED, "no image has that size";
    IMAGE_PITCH = HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED, "the image cannot have that pitch";
}

/// Fails with `error` unless `condition` holds.
pub fn ensure(condition: bool, error: Error) -> Result<()> {
    if condition { Ok(()) } else { Err(error) }
}
