//! Handles, what they keep for each stream, and the library's version.

use std::ops::Deref;
use std::sync::Arc;

use zluda_math::{Context, Sessions, Stream};

use crate::prelude::*;

/// The release of CUDA that this cuDNN is built for.
const CUDART_VERSION: usize = 13_010;

pub struct Session {
    pub products: zluda_gemm::Session,
    pub miopen: crate::convolution::miopen::State,
}

impl zluda_math::Session for Session {
    fn new(queue: Queue) -> Result<Self> {
        Ok(Self { products: zluda_gemm::Session::new(queue)?, miopen: Default::default() })
    }
}

impl Deref for Session {
    type Target = Queue;
    fn deref(&self) -> &Queue {
        &self.products
    }
}

#[derive(Clone)]
pub struct Handle {
    pub sessions: Arc<Sessions<Session>>,
    pub stream: Stream,
}
object!(Handle, Cudnn);

impl Handle {
    pub fn context(&self) -> &Context {
        &self.sessions.context
    }

    /// Runs `work` in the handle's stream, or keeps it in the graph that that is captured to.
    pub fn submit(&self, work: impl Fn(&Session) -> Result + Send + Sync + 'static) -> Result {
        self.sessions.submit(self.stream, work)
    }

    /// The tensor with the program's data, which the GPU must be able to reach.
    pub fn locate(&self, tensor: Tensor, data: Address) -> Result<Tensor> {
        valid(!Array::new(tensor.element, data)?.address.is_null())?;
        Ok(tensor.at(Address(self.context().locate(data.pointer::<u8>(), tensor.span())?)))
    }
}

/// ROCm's libraries are opened when an operation first needs them.
#[entry(cudnnCreate)]
fn create(out: OutPointer) -> Result {
    crate::status::keep_causes();
    Handle { sessions: Sessions::new(Context::current()?), stream: Stream::default() }.register(out)
}

#[entry(cudnnDestroy)]
fn destroy(handle: Address) -> Result {
    Handle::destroy(handle)
}

#[entry(cudnnSetStream)]
fn set_stream(Live(handle): Live<Handle>, stream: cudaStream_t) -> Result {
    handle.lock().stream = stream.into();
    Ok(())
}

#[entry(cudnnGetStream)]
fn stream(handle: Handle, out: Out<cudaStream_t>) -> Result {
    out.write(handle.stream.pointer())
}

/// Only NVIDIA's persistent batch normalisation has errors to report later.
#[entry(cudnnQueryRuntimeError)]
fn runtime_error(
    handle: Handle,
    out: Out<cudnnStatus_t>,
    mode: cudnnErrQueryMode_t,
    _tag: Address,
) -> Result {
    valid(mode.is_declared())?;
    if mode == CUDNN_ERRQUERY_BLOCKING {
        handle.context().run_now(handle.stream, Queue::wait)?;
    }
    out.write(CUDNN_STATUS_SUCCESS)
}

#[entry(cudnnGetProperty)]
fn property(property: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(zluda_math::version_part(property, [CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL])?)
}

/// All parts of the library are one file, so their versions agree.
#[entry(
    cudnnGraphVersionCheck,
    cudnnOpsVersionCheck,
    cudnnCnnVersionCheck,
    cudnnAdvVersionCheck,
    cudnnOpsInferVersionCheck,
    cudnnOpsTrainVersionCheck,
    cudnnCnnInferVersionCheck,
    cudnnCnnTrainVersionCheck,
    cudnnAdvInferVersionCheck,
    cudnnAdvTrainVersionCheck
)]
fn check_versions() -> Result {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetVersion() -> usize {
    CUDNN_VERSION as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetMaxDeviceVersion() -> usize {
    CUDNN_MAX_DEVICE_VERSION as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    CUDART_VERSION
}
