//! Texture and surface references, which programs before CUDA 12 use.

use std::ffi::{CStr, c_int, c_uint};
use std::sync::Arc;

use cuda_sys::*;
use zluda_common::{Argument, Out, entry};
use zluda_jit::protocol::ImageKind::{Surface, Texture};

use crate::api::arguments::{array, set_if_wanted, symbol, write_array};
use crate::core::current;
use crate::core::image::MAX_LINEAR;
use crate::core::image::array::{Array, Mipmap};
use crate::core::image::format::Format;
use crate::core::image::reference::Reference;
use crate::core::image::view::Resource;
use crate::core::memory::{PITCH_ALIGNMENT, Place};
use crate::core::module::Module;
use crate::error::{Error, Result, valid};

impl Argument<CUtexref, Error> for Arc<Reference> {
    unsafe fn from_c(raw: CUtexref) -> Result<Self> {
        Reference::get(Texture, raw.into())
    }
}

impl Argument<CUsurfref, Error> for Arc<Reference> {
    unsafe fn from_c(raw: CUsurfref) -> Result<Self> {
        Reference::get(Surface, raw.into())
    }
}

#[entry(cuModuleGetTexRef)]
fn find_texture(out: Out<CUtexref>, module: Arc<Module>, name: &CStr) -> Result {
    out.write(Reference::of_variable(Texture, &module, symbol(name)?)?.pointer())
}

#[entry(cuModuleGetSurfRef)]
fn find_surface(out: Out<CUsurfref>, module: Arc<Module>, name: &CStr) -> Result {
    out.write(Reference::of_variable(Surface, &module, symbol(name)?)?.pointer())
}

#[entry(cuTexRefCreate)]
fn create(out: Out<CUtexref>) -> Result {
    out.write(Reference::create(Texture, None)?.pointer())
}

#[entry(cuTexRefDestroy)]
fn destroy(texture: CUtexref) -> Result {
    Reference::destroy(texture.into())
}

fn bind_array(reference: &Reference, resource: Resource, of: CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    reference.bind(&*current::entered()?, resource, (of.Format, of.NumChannels))
}

#[entry(cuTexRefSetArray)]
fn set_array(texture: Arc<Reference>, array: CUarray, flags: c_uint) -> Result {
    valid(flags <= CU_TRSA_OVERRIDE_FORMAT)?;
    bind_array(&texture, Resource::Array(array.into()), Array::get(array)?.description())
}

#[entry(cuTexRefSetMipmappedArray)]
fn set_mipmap(texture: Arc<Reference>, mipmap: CUmipmappedArray, flags: c_uint) -> Result {
    valid(flags <= CU_TRSA_OVERRIDE_FORMAT)?;
    bind_array(&texture, Resource::Mipmap(mipmap.into()), Mipmap::get(mipmap)?.description())
}

#[entry(cuSurfRefSetArray)]
fn set_surface(surface: Arc<Reference>, array: CUarray, flags: c_uint) -> Result {
    let description = Array::get(array)?.description();
    valid(flags == 0 && description.Flags & CUDA_ARRAY3D_SURFACE_LDST != 0)?;
    bind_array(&surface, Resource::Array(array.into()), description)
}

/// A null address unbinds. Programs that do not know the size give a very large one.
#[entry(cuTexRefSetAddress_v2)]
fn set_address(
    offset: Option<Out<usize>>,
    texture: Arc<Reference>,
    address: CUdeviceptr,
    bytes: usize,
) -> Result {
    let spare = address as usize % PITCH_ALIGNMENT;
    if address == 0 {
        texture.change(|state| state.resource = None)?;
    } else {
        let place = Place::find(address).ok_or(Error::InvalidValue)?;
        let chosen = texture.state().format;
        let format = Format::new(chosen.0, chosen.1)?;
        let bytes = spare + if place.check_length(bytes).is_ok() { bytes } else { place.room() };
        valid((spare == 0 || offset.is_some()) && bytes / format.bytes() <= MAX_LINEAR)?;
        let resource = Resource::Linear { address: address - spare as u64, format, bytes };
        texture.bind(&*current::entered()?, resource, chosen)?;
    }
    set_if_wanted(offset, spare);
    Ok(())
}

#[entry(cuTexRefSetAddress2D_v2, cuTexRefSetAddress2D_v3)]
fn set_rows(
    texture: Arc<Reference>,
    rows: &CUDA_ARRAY_DESCRIPTOR,
    address: CUdeviceptr,
    pitch: usize,
) -> Result {
    let format = Format::new(rows.Format, rows.NumChannels)?;
    let resource =
        Resource::Pitched { address, format, width: rows.Width, height: rows.Height, pitch };
    texture.bind(&*current::entered()?, resource, (rows.Format, rows.NumChannels))
}

#[entry(cuTexRefGetArray, cuSurfRefGetArray)]
fn get_array(out: Out<CUarray>, reference: Arc<Reference>) -> Result {
    match reference.state().resource {
        Some(Resource::Array(handle)) => out.write(handle.pointer()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(cuTexRefGetMipmappedArray)]
fn get_mipmap(out: Out<CUmipmappedArray>, texture: Arc<Reference>) -> Result {
    match texture.state().resource {
        Some(Resource::Mipmap(handle)) => out.write(handle.pointer()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(cuTexRefGetAddress_v2)]
fn get_address(out: Out<CUdeviceptr>, texture: Arc<Reference>) -> Result {
    match texture.state().resource {
        Some(Resource::Linear { address, .. } | Resource::Pitched { address, .. }) => {
            out.write(address)
        }
        _ => Err(Error::InvalidValue),
    }
}

#[entry(cuTexRefSetFormat)]
fn set_format(texture: Arc<Reference>, format: CUarray_format, channels: c_int) -> Result {
    texture.change(|state| state.format = (format, channels as u32))
}

#[entry(cuTexRefGetFormat)]
fn get_format(
    format: Option<Out<CUarray_format>>,
    channels: Option<Out<c_int>>,
    texture: Arc<Reference>,
) -> Result {
    let chosen = texture.state().format;
    set_if_wanted(format, chosen.0);
    set_if_wanted(channels, chosen.1 as c_int);
    Ok(())
}

fn axis(number: c_int) -> Result<usize> {
    valid((0..3).contains(&number)).map(|()| number as usize)
}

#[entry(cuTexRefSetAddressMode)]
fn set_address_mode(texture: Arc<Reference>, number: c_int, mode: CUaddress_mode) -> Result {
    let axis = axis(number)?;
    texture.change(|state| state.description.addressMode[axis] = mode)
}

#[entry(cuTexRefGetAddressMode)]
fn get_address_mode(out: Out<CUaddress_mode>, texture: Arc<Reference>, number: c_int) -> Result {
    out.write(texture.state().description.addressMode[axis(number)?])
}

#[entry(cuTexRefSetFilterMode)]
fn set_filter(texture: Arc<Reference>, mode: CUfilter_mode) -> Result {
    texture.change(|state| state.description.filterMode = mode)
}

#[entry(cuTexRefGetFilterMode)]
fn get_filter(out: Out<CUfilter_mode>, texture: Arc<Reference>) -> Result {
    out.write(texture.state().description.filterMode)
}

#[entry(cuTexRefSetFlags)]
fn set_flags(texture: Arc<Reference>, flags: c_uint) -> Result {
    texture.change(|state| state.description.flags = flags)
}

#[entry(cuTexRefGetFlags)]
fn get_flags(out: Out<c_uint>, texture: Arc<Reference>) -> Result {
    out.write(texture.state().description.flags)
}

#[entry(cuTexRefSetMaxAnisotropy)]
fn set_anisotropy(texture: Arc<Reference>, ratio: c_uint) -> Result {
    texture.change(|state| state.description.maxAnisotropy = ratio)
}

#[entry(cuTexRefGetMaxAnisotropy)]
fn get_anisotropy(out: Out<c_int>, texture: Arc<Reference>) -> Result {
    out.write(texture.state().description.maxAnisotropy as c_int)
}

#[entry(cuTexRefSetMipmapFilterMode)]
fn set_level_filter(texture: Arc<Reference>, mode: CUfilter_mode) -> Result {
    texture.change(|state| state.description.mipmapFilterMode = mode)
}

#[entry(cuTexRefGetMipmapFilterMode)]
fn get_level_filter(out: Out<CUfilter_mode>, texture: Arc<Reference>) -> Result {
    out.write(texture.state().description.mipmapFilterMode)
}

#[entry(cuTexRefSetMipmapLevelBias)]
fn set_level_bias(texture: Arc<Reference>, bias: f32) -> Result {
    texture.change(|state| state.description.mipmapLevelBias = bias)
}

#[entry(cuTexRefGetMipmapLevelBias)]
fn get_level_bias(out: Out<f32>, texture: Arc<Reference>) -> Result {
    out.write(texture.state().description.mipmapLevelBias)
}

#[entry(cuTexRefSetMipmapLevelClamp)]
fn set_level_range(texture: Arc<Reference>, least: f32, most: f32) -> Result {
    texture.change(|state| {
        state.description.minMipmapLevelClamp = least;
        state.description.maxMipmapLevelClamp = most;
    })
}

#[entry(cuTexRefGetMipmapLevelClamp)]
fn get_level_range(least: Out<f32>, most: Out<f32>, texture: Arc<Reference>) -> Result {
    let description = texture.state().description;
    least.set(description.minMipmapLevelClamp);
    most.write(description.maxMipmapLevelClamp)
}

#[entry(cuTexRefSetBorderColor)]
unsafe fn set_border(texture: Arc<Reference>, colour: *mut f32) -> Result {
    // SAFETY: the program vouches for four channels.
    let colour = unsafe { array(colour, 4) }?;
    texture.change(|state| state.description.borderColor.copy_from_slice(colour))
}

#[entry(cuTexRefGetBorderColor)]
unsafe fn get_border(out: *mut f32, texture: Arc<Reference>) -> Result {
    // SAFETY: the program vouches for four channels.
    unsafe { write_array(out, 4, texture.state().description.borderColor.map(Ok)) }
}
