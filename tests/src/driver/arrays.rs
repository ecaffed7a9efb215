//! Arrays and mipmapped arrays, and the copies to and from them.

use super::prelude::*;

/// Of one channel of 32 bits.
pub fn description([width, height, depth]: [usize; 3], flags: u32) -> CUDA_ARRAY3D_DESCRIPTOR {
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: CU_AD_FORMAT_FLOAT,
        NumChannels: 1,
        Flags: flags,
    }
}

#[track_caller]
pub fn array(size: [usize; 3], flags: u32) -> CUarray {
    get(|out| unsafe { cuArray3DCreate_v2(out, &description(size, flags)) })
}

#[track_caller]
pub fn mipmap(size: [usize; 3], flags: u32, levels: u32) -> CUmipmappedArray {
    get(|out| unsafe { cuMipmappedArrayCreate(out, &description(size, flags), levels) })
}

#[track_caller]
pub fn level(mipmap: CUmipmappedArray, level: u32) -> CUarray {
    get(|out| unsafe { cuMipmappedArrayGetLevel(out, mipmap, level) })
}

fn size(array: CUarray) -> [usize; 3] {
    let found = get(|out| unsafe { cuArray3DGetDescriptor_v2(out, array) });
    [found.Width, found.Height, found.Depth]
}

/// A copy of the whole array onto itself, with the pitches of dense memory.
fn whole(array: CUarray) -> CUDA_MEMCPY3D {
    let [width, height, depth] = size(array).map(|side| side.max(1));
    let mut copy = CUDA_MEMCPY3D::default();
    (copy.WidthInBytes, copy.Height, copy.Depth) = (4 * width, height, depth);
    (copy.srcMemoryType, copy.srcArray) = (CU_MEMORYTYPE_ARRAY, array);
    (copy.dstMemoryType, copy.dstArray) = (CU_MEMORYTYPE_ARRAY, array);
    (copy.srcPitch, copy.srcHeight) = (4 * width, height);
    (copy.dstPitch, copy.dstHeight) = (4 * width, height);
    copy
}

/// Gives its texels the values from `first` upwards, and returns them.
pub fn fill(array: CUarray, first: usize) -> Vec<f32> {
    let copy = whole(array);
    let count = copy.WidthInBytes / 4 * copy.Height * copy.Depth;
    let values: Vec<_> = (first..first + count).map(|value| value as f32).collect();
    let (kind, from) = (CU_MEMORYTYPE_HOST, values.as_ptr().cast());
    unsafe { cuMemcpy3D_v2(&CUDA_MEMCPY3D { srcMemoryType: kind, srcHost: from, ..copy }) }.ok();
    values
}

pub fn texels(array: CUarray) -> Vec<f32> {
    let copy = whole(array);
    let mut values = vec![0.0; copy.WidthInBytes / 4 * copy.Height * copy.Depth];
    let (kind, to) = (CU_MEMORYTYPE_HOST, values.as_mut_ptr().cast());
    unsafe { cuMemcpy3D_v2(&CUDA_MEMCPY3D { dstMemoryType: kind, dstHost: to, ..copy }) }.ok();
    values
}

#[test]
fn shapes_are_checked_and_described() {
    in_context(|| unsafe {
        let (layered, cube) = (CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_CUBEMAP);
        let widest = attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH) as usize;
        let most_layers = attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS) as usize;
        for (wanted, flags) in [
            ([5, 0, 0], 0),
            ([widest, 2, 0], 0),
            ([5, 4, 3], 0),
            ([5, 0, most_layers], layered),
            ([5, 5, 6], cube),
            ([5, 5, 12], cube | layered),
        ] {
            let array = array(wanted, flags);
            assert_eq!(size(array), wanted);
            assert_eq!(get(|out| cuArray3DGetDescriptor_v2(out, array)).Flags, flags);
            cuArrayDestroy(array).ok();
        }
        for (wanted, flags) in [
            ([0, 4, 0], 0),
            ([5, 0, 3], 0),
            ([5, 4, 0], layered),
            ([5, 4, 6], cube),
            ([5, 5, 12], cube),
            ([5, 5, 8], cube | layered),
            ([5, 4, 3], CUDA_ARRAY3D_TEXTURE_GATHER),
        ] {
            cuArray3DCreate_v2(ignored(), &description(wanted, flags)).invalid();
        }
        let flat = CUDA_ARRAY_DESCRIPTOR {
            Width: 7,
            Height: 3,
            Format: CU_AD_FORMAT_HALF,
            NumChannels: 2,
        };
        let array = get(|out| cuArrayCreate_v2(out, &flat));
        let found = get(|out| cuArrayGetDescriptor_v2(out, array));
        assert_eq!(
            (found.Width, found.Height, found.Format, found.NumChannels),
            (7, 3, flat.Format, 2)
        );
        cuArrayCreate_v2(ignored(), &CUDA_ARRAY_DESCRIPTOR { NumChannels: 3, ..flat }).invalid();
        let longest = get(|out| cuDeviceGetTexture1DLinearMaxWidth(out, CU_AD_FORMAT_FLOAT, 4, 0));
        assert!(longest >= 1 << 27);
    });
}

fn levels_are_apart() {
    for (wanted, flags, sizes) in [
        ([37, 5, 3], 0, [[18, 2, 1], [1, 1, 1]]),
        ([37, 5, 3], CUDA_ARRAY3D_LAYERED, [[18, 2, 3], [1, 1, 3]]),
        ([37, 0, 0], 0, [[18, 0, 0], [1, 0, 0]]),
    ] {
        // The count is cut to what the size allows.
        let mipmap = mipmap(wanted, flags, 99);
        unsafe { cuMipmappedArrayGetLevel(ignored(), mipmap, 6) }.invalid();
        assert_eq!([1, 5].map(|index| size(level(mipmap, index))), sizes);
        let written: Vec<_> =
            (0..6).map(|index| fill(level(mipmap, index), 1000 * index as usize)).collect();
        assert_eq!((0..6).map(|index| texels(level(mipmap, index))).collect::<Vec<_>>(), written);
        unsafe { cuMipmappedArrayDestroy(mipmap) }.ok();
    }
}

#[test]
fn levels_have_their_own_sizes_and_texels() {
    in_context(levels_are_apart);
}

/// Its slices are not a whole number of rows apart.
#[test]
fn levels_have_their_own_texels_on_rdna_4() {
    Scenario::on("gfx1201").in_context(levels_are_apart);
}

#[test]
fn copies_along_a_row() {
    in_context(|| unsafe {
        let (a, b, stream) = (array([8, 0, 0], 0), array([8, 0, 0], 0), stream());
        fill(b, 10);
        cuMemcpyHtoA_v2(a, 0, [0.0_f32, 1.0, 2.0, 3.0].as_ptr().cast(), 16).ok();
        cuMemcpyDtoA_v2(a, 16, upload(&[4.0_f32, 5.0]), 8).ok();
        cuMemcpyAtoA_v2(a, 24, b, 4, 8).ok();
        cuCtxSynchronize().ok();
        cuMemcpyHtoAAsync_v2(a, 4, argument(&7.0_f32), 4, stream).ok();
        let mut found = [0.0_f32; 8];
        cuMemcpyAtoHAsync_v2(found.as_mut_ptr().cast(), a, 0, 32, stream).ok();
        cuStreamSynchronize(stream).ok();
        assert_eq!(found, [0.0, 7.0, 2.0, 3.0, 4.0, 5.0, 11.0, 12.0]);
        let memory = allocate(8);
        cuMemcpyAtoD_v2(memory, a, 20, 8).ok();
        assert_eq!(read::<f32>(memory, 2), [5.0, 11.0]);
        cuMemcpyAtoH_v2(found.as_mut_ptr().cast(), b, 28, 4).ok();
        assert_eq!(found[..2], [17.0, 7.0]);
        cuMemcpyAtoH_v2(found.as_mut_ptr().cast(), b, 28, 8).invalid();
        cuMemcpyAtoA_v2(a, usize::MAX - 3, b, 0, 8).invalid();
    });
}

#[test]
fn boxes_are_copied_directly_and_by_graphs_and_batches() {
    in_context(|| unsafe {
        let (from, to, stream) =
            (array([70, 5, 4], 0), array([9, 6, 3], CUDA_ARRAY3D_LAYERED), stream());
        let source = fill(from, 1000);
        let mut expected = fill(to, 0);
        for [x, y, z] in (0..24).map(|index| [index % 4, index / 4 % 3, index / 12]) {
            expected[(z * 6 + y + 3) * 9 + x + 5] = source[((z + 2) * 5 + y + 1) * 70 + x + 66];
        }
        let mut copy = CUDA_MEMCPY3D { srcArray: from, ..whole(to) };
        (copy.srcXInBytes, copy.srcY, copy.srcZ, copy.dstXInBytes, copy.dstY) = (264, 1, 2, 20, 3);
        (copy.WidthInBytes, copy.Height, copy.Depth) = (16, 3, 2);
        let check = |action: &dyn Fn()| {
            fill(to, 0);
            cuCtxSynchronize().ok();
            action();
            cuCtxSynchronize().ok();
            assert_eq!(texels(to), expected);
        };
        check(&|| cuMemcpy3DAsync_v2(&copy, stream).ok());

        let graph = get(|out| cuGraphCreate(out, 0));
        let node = get(|out| cuGraphAddMemcpyNode(out, graph, null(), 0, &copy, current()));
        let found = get(|out| cuGraphMemcpyNodeGetParams(node, out));
        assert_eq!(
            (found.srcMemoryType, found.srcArray, found.dstY),
            (CU_MEMORYTYPE_ARRAY, from, 3)
        );
        let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        check(&|| cuGraphLaunch(executable, stream).ok());

        let operand = |array, [x, y, z]: [usize; 3]| {
            let mut operand =
                CUmemcpy3DOperand { type_: CU_MEMCPY_OPERAND_TYPE_ARRAY, ..Default::default() };
            (operand.op.array.array, operand.op.array.offset) = (array, CUoffset3D { x, y, z });
            operand
        };
        let mut padded =
            CUmemcpy3DOperand { type_: CU_MEMCPY_OPERAND_TYPE_POINTER, ..Default::default() };
        (padded.op.ptr.ptr, padded.op.ptr.rowLength) = (allocate(4 * 5 * 3 * 2), 5);
        let step = |src, dst| CUDA_MEMCPY3D_BATCH_OP {
            src,
            dst,
            extent: CUextent3D { width: 4, height: 3, depth: 2 },
            srcAccessOrder: CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
            flags: 0,
        };
        let (source, target) = (operand(from, [66, 1, 2]), operand(to, [5, 3, 0]));
        check(&|| cuMemcpy3DBatchAsync(1, &mut step(source, target), ignored(), 0, stream).ok());
        check(&|| {
            cuMemcpy3DBatchAsync_v2(1, &mut step(source, padded), 0, stream).ok();
            cuMemcpy3DWithAttributesAsync(&mut step(padded, target), 0, stream).ok();
        });
        assert_eq!(read::<f32>(padded.op.ptr.ptr + 20, 1), [expected[4 * 9 + 5]]);

        cuMemcpy3D_v2(&CUDA_MEMCPY3D { srcXInBytes: 268, ..copy }).invalid();
        cuMemcpy3D_v2(&CUDA_MEMCPY3D { dstZ: 2, ..copy }).invalid();
    });
}

#[test]
fn arrays_go_with_their_context_and_what_is_missing_is_named() {
    let log = ["CU_AD_FORMAT_BC7_UNORM is not", "memory is mapped later", "exceeds this device's"];
    Scenario::ours().logging(&log).in_context(|| unsafe {
        let plain = description([8, 8, 0], 0);
        let compressed = CUDA_ARRAY3D_DESCRIPTOR { Format: CU_AD_FORMAT_BC7_UNORM, ..plain };
        cuArray3DCreate_v2(ignored(), &compressed).is(CUDA_ERROR_NOT_SUPPORTED);
        let sparse = description([8, 8, 0], CUDA_ARRAY3D_SPARSE);
        cuArray3DCreate_v2(ignored(), &sparse).is(CUDA_ERROR_NOT_SUPPORTED);
        cuArray3DCreate_v2(ignored(), &description([usize::MAX, 0, 0], 0)).invalid();

        let before = free_memory();
        let (array, mipmap) = (array([2048, 1024, 0], 0), mipmap([2048, 1024, 0], 0, 3));
        assert!(free_memory() <= before - (16 << 20));
        cuDevicePrimaryCtxReset_v2(0).ok();
        assert!(free_memory() > before - (8 << 20));
        cuArrayDestroy(array).is(CUDA_ERROR_INVALID_HANDLE);
        cuMemcpyHtoA_v2(array, 0, argument(&0), 4).is(CUDA_ERROR_INVALID_HANDLE);
        cuMipmappedArrayDestroy(mipmap).is(CUDA_ERROR_INVALID_HANDLE);
    });
}
