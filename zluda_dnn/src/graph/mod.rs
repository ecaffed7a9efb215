//! The graph API, which cuDNN also calls its backend.
//!
//! Every object is a [`Descriptor`]: a table of attributes that [`schema`] governs. Finalising one
//! checks what it means. A plan runs the operations of its [`program`] one after another.

mod descriptor;
mod engines;
mod matmul;
mod normalization;
mod operand;
mod operation;
mod program;
mod schema;

use std::ffi::c_void;
use std::sync::Arc;

use descriptor::{Descriptor, Values};
use schema::{Attribute, Kind, Type};

use crate::prelude::*;

/// A descriptor that another refers to is finalised, and so is shared as it is.
#[derive(Clone)]
struct Backend(Arc<Descriptor>);
object!(Backend, DnnBackend);

#[entry(cudnnBackendCreateDescriptor)]
fn create(kind: Kind, out: OutPointer) -> Result {
    schema::check_kind(kind)?;
    Backend(Descriptor::new(kind).into()).register(out)
}

#[entry(cudnnBackendDestroyDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Backend::destroy(descriptor)
}

#[entry(cudnnBackendInitialize)]
fn reset(Live(backend): Live<Backend>) -> Result {
    let descriptor = &mut backend.lock().0;
    *descriptor = Descriptor::new(descriptor.kind()).into();
    Ok(())
}

#[entry(cudnnBackendFinalize)]
fn finalize(Live(backend): Live<Backend>) -> Result {
    Arc::make_mut(&mut backend.lock().0).finalize()
}

/// The program's descriptors in an array.
///
/// # Safety
/// It must have this many.
unsafe fn listed(
    array: *const c_void,
    count: usize,
) -> impl Iterator<Item = Result<Live<Backend>>> {
    (0..count).map(move |index| {
        // SAFETY: the caller's promise.
        Live::find(unsafe { array.cast::<*const ()>().add(index).read_unaligned() })
    })
}

#[entry(cudnnBackendSetAttribute)]
unsafe fn set(
    Live(backend): Live<Backend>,
    attribute: Attribute,
    given: Type,
    count: i64,
    array: *const c_void,
) -> Result {
    let kind = backend.lock().0.kind();
    let rule = schema::rule(kind, attribute, given)?;
    valid(rule.counts.contains(&count) && (count == 0 || !array.is_null()))?;
    // SAFETY: the caller gives the array with its type and its length.
    let values = unsafe {
        if given == CUDNN_TYPE_BACKEND_DESCRIPTOR {
            let parts = listed(array, count as usize).map(|part| Ok(part?.0.lock().0.clone()));
            Values::Descriptors(parts.collect::<Result<_>>()?)
        } else {
            Values::Words((0..count as usize).map(|at| schema::read(given, array, at)).collect())
        }
    };
    rule.check(&values)?;
    Arc::make_mut(&mut backend.lock().0).set(attribute, values)
}

#[entry(cudnnBackendGetAttribute)]
unsafe fn get(
    Backend(descriptor): Backend,
    attribute: Attribute,
    wanted: Type,
    room: i64,
    count: Option<Out<i64>>,
    array: *mut c_void,
) -> Result {
    valid(room >= 0)?;
    let values = descriptor.get(attribute, &schema::rule(descriptor.kind(), attribute, wanted)?)?;
    let room = if array.is_null() { 0 } else { room as usize };
    let written = values.len().min(room);
    count.inspect(|out| out.set(if room == 0 { values.len() } else { written } as i64));
    // SAFETY: the caller gives the array with its type and its room.
    unsafe {
        match values {
            Values::Words(words) => {
                (0..written).for_each(|at| schema::write(wanted, array, at, words[at]))
            }
            // The program has made descriptors for these to be copied into.
            Values::Descriptors(parts) => {
                for (place, part) in listed(array, written).zip(parts) {
                    let Live(place) = place?;
                    valid(place.lock().0.kind() == part.kind())?;
                    place.lock().0 = part;
                }
            }
        }
    }
    Ok(())
}

#[entry(cudnnBackendExecute)]
unsafe fn execute(handle: Handle, Backend(plan): Backend, Backend(pack): Backend) -> Result {
    plan.check_is(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?;
    pack.check_is(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?;
    let configuration = plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)?;
    let (program, engine) = engines::chosen(configuration.part(CUDNN_ATTR_ENGINECFG_ENGINE)?)?;
    let [ids, pointers] =
        [CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS]
            .map(|it| pack.words(it));
    let data = |id| Some(Address(pointers[ids.iter().position(|it| *it == id)?] as u64));
    // SAFETY: the caller vouches for the pointers of tensors that are passed by value.
    unsafe { program.submit(&handle, engine, data) }
}
