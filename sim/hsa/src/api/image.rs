//! The image extension, as far as HIP uses it. A handle is the address of its descriptor.

use super::{Answer, In, Out};
use crate::agent::Gpu;
use crate::error::{Error, Result, ensure};
use crate::image::{self, ALIGNMENT, Image, MAX_SIDE, MAX_SLICES};
use crate::memory::{self, Allocation};
use crate::runtime;
use hsa_sys::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

static OBJECTS: Mutex<BTreeMap<u64, Arc<Allocation>>> = Mutex::new(BTreeMap::new());

pub fn is_enabled() -> bool {
    runtime::get().is_ok_and(|runtime| runtime.settings.images)
}

pub fn agent_info(attribute: u32, answer: &Answer) -> Option<Result<()>> {
    let (side, slices) = (MAX_SIDE as u32, MAX_SLICES as u32);
    let answers: [(_, &[u32]); _] = [
        (HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS, &[side]),
        (HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS, &[side]),
        (HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS, &[u32::MAX]),
        (HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS, &[side, side]),
        (HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS, &[side, side]),
        (HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS, &[side, side, slices]),
        (HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS, &[slices]),
        (HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES, &[128]),
        (HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES, &[64]),
        (HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS, &[16]),
        (HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT, &[ALIGNMENT as u32]),
    ];
    let (_, words) = answers.into_iter().find(|(known, _)| known.0 == attribute && is_enabled())?;
    Some(answer.is_bytes(&words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>()))
}

fn publish<const N: usize>(words: [u32; N]) -> Result<u64> {
    let object = memory::allocate_shared(size_of_val(&words) as u64)?;
    let address = object.start();
    // SAFETY: the allocation is new, aligned and large enough.
    unsafe { (address as *mut [u32; N]).write(words) };
    OBJECTS.lock().insert(address, object);
    Ok(address)
}

fn destroy(agent: hsa_agent_t, handle: u64) -> Result<()> {
    Gpu::from_handle(agent)?;
    let object = OBJECTS.lock().remove(&handle).ok_or(Error::INVALID_ARGUMENT)?;
    memory::remove(&object);
    Ok(())
}

fn describe(
    agent: hsa_agent_t,
    description: In<hsa_ext_image_descriptor_t>,
    pitches: [u64; 2],
) -> Result<Image> {
    let generation = Gpu::from_handle(agent)?.model.processor().generation();
    Image::new(generation, description.get()?, pitches)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_data_get_info(
    agent: hsa_agent_t,
    description: In<hsa_ext_image_descriptor_t>,
    _permission: hsa_access_permission_t,
    info: Out<hsa_ext_image_data_info_t>,
) -> Result<()> {
    let size = describe(agent, description, [0; 2])?.size() as usize;
    info.write(hsa_ext_image_data_info_t { size, alignment: ALIGNMENT as usize })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create(
    agent: hsa_agent_t,
    description: In<hsa_ext_image_descriptor_t>,
    data: u64,
    permission: hsa_access_permission_t,
    image: Out<u64>,
) -> Result<()> {
    let layout = HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR;
    hsa_ext_image_create_with_layout(agent, description, data, permission, layout, 0, 0, image)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_create_with_layout(
    agent: hsa_agent_t,
    description: In<hsa_ext_image_descriptor_t>,
    data: u64,
    _permission: hsa_access_permission_t,
    layout: hsa_ext_image_data_layout_t,
    row_pitch: u64,
    slice_pitch: u64,
    image: Out<u64>,
) -> Result<()> {
    ensure(layout == HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR && data != 0, Error::INVALID_ARGUMENT)?;
    let object = describe(agent, description, [row_pitch, slice_pitch])?.object(data)?;
    image.write_with(|| publish(object))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_image_destroy(agent: hsa_agent_t, image: hsa_ext_image_t) -> Result<()> {
    destroy(agent, image.handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_create(
    agent: hsa_agent_t,
    description: In<hsa_ext_sampler_descriptor_t>,
    sampler: Out<u64>,
) -> Result<()> {
    let &hsa_ext_sampler_descriptor_t { coordinate_mode, filter_mode, address_mode } =
        description.get()?;
    let address_modes = [address_mode; 3];
    let description =
        hsa_ext_sampler_descriptor_v2_t { coordinate_mode, filter_mode, address_modes };
    hsa_ext_sampler_create_v2(agent, In(&description), sampler)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_create_v2(
    agent: hsa_agent_t,
    description: In<hsa_ext_sampler_descriptor_v2_t>,
    sampler: Out<u64>,
) -> Result<()> {
    Gpu::from_handle(agent)?;
    let object = image::sampler_object(description.get()?)?;
    sampler.write_with(|| publish(object))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ext_sampler_destroy(
    agent: hsa_agent_t,
    sampler: hsa_ext_sampler_t,
) -> Result<()> {
    destroy(agent, sampler.handle)
}
