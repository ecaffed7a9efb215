//! Arrays and mipmapped arrays.

use std::ffi::c_uint;

use cuda_sys::*;
use zluda_common::{Out, entry};

use crate::core::current;
use crate::core::device::Device;
use crate::core::image::MAX_LINEAR;
use crate::core::image::array::{Array, Mipmap};
use crate::core::image::format::Format;
use crate::error::{Error, Result};

#[entry(cuArrayCreate_v2)]
fn create_flat(out: Out<CUarray>, flat: &CUDA_ARRAY_DESCRIPTOR) -> Result {
    let &CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = flat;
    create(out, &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 })
}

#[entry(cuArray3DCreate_v2)]
fn create(out: Out<CUarray>, description: &CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    out.write(Array::create(&current::entered()?, description)?.pointer())
}

#[entry(cuArrayDestroy)]
fn destroy(array: CUarray) -> Result {
    Array::destroy(array.into())
}

#[entry(cuArrayGetDescriptor_v2)]
fn describe_flat(out: Out<CUDA_ARRAY_DESCRIPTOR>, array: CUarray) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } =
        Array::get(array)?.description();
    out.write(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

#[entry(cuArray3DGetDescriptor_v2)]
fn describe(out: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: CUarray) -> Result {
    out.write(Array::get(array)?.description())
}

#[entry(cuMipmappedArrayCreate)]
fn create_mipmap(
    out: Out<CUmipmappedArray>,
    description: &CUDA_ARRAY3D_DESCRIPTOR,
    levels: c_uint,
) -> Result {
    out.write(Mipmap::create(&current::entered()?, description, levels)?.pointer())
}

#[entry(cuMipmappedArrayGetLevel)]
fn level(out: Out<CUarray>, mipmap: CUmipmappedArray, level: c_uint) -> Result {
    out.write(Mipmap::get(mipmap)?.levels.get(level as usize).ok_or(Error::InvalidValue)?.pointer())
}

#[entry(cuMipmappedArrayDestroy)]
fn destroy_mipmap(mipmap: CUmipmappedArray) -> Result {
    Mipmap::destroy(mipmap.into())
}

#[entry(cuDeviceGetTexture1DLinearMaxWidth)]
fn longest_linear_texture(
    out: Out<usize>,
    format: CUarray_format,
    channels: c_uint,
    _: &'static Device,
) -> Result {
    out.write(Format::new(format, channels).map(|_| MAX_LINEAR)?)
}
