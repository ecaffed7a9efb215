//! Handles, and the descriptors of tensors and filters.

use super::prelude::*;

#[test]
fn descriptors_give_back_what_they_were_told() {
    with_handle(|handle| unsafe {
        let stream = stream();
        done(cudnnSetStream(handle, stream));
        assert_eq!(made(|out| cudnnGetStream(handle, out)), stream);
        assert_eq!(made(|out| cudnnGetProperty(MAJOR_VERSION, out)), 9);

        let tensor = made(|out| cudnnCreateTensorDescriptor(out));
        done(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 2, 3, 4, 5));
        let (mut kind, mut rank, mut values) = (CUDNN_DATA_FLOAT, 0, [0; 8]);
        let [n, c, h, w, a, b, d, e] = values.each_mut();
        done(cudnnGetTensor4dDescriptor(tensor, &mut kind, n, c, h, w, a, b, d, e));
        assert_eq!((kind, values), (CUDNN_DATA_HALF, [2, 3, 4, 5, 60, 1, 15, 3]));
        assert_eq!(made(|out| cudnnGetTensorSizeInBytes(tensor, out)), 240);

        done(cudnnSetTensor4dDescriptorEx(tensor, CUDNN_DATA_FLOAT, 2, 3, 4, 5, 200, 50, 10, 2));
        let span = 4 * (200 + 100 + 30 + 8 + 1);
        assert_eq!(made(|out| cudnnGetTensorSizeInBytes(tensor, out)), span);

        let lengths = [2, 3, 4, 5, 6].as_ptr();
        done(cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NHWC, kind, 5, lengths));
        let (mut sizes, mut steps) = ([0; 5], [0; 5]);
        let outs = [sizes.as_mut_ptr(), steps.as_mut_ptr()];
        done(cudnnGetTensorNdDescriptor(tensor, 4, &mut kind, &mut rank, outs[0], outs[1]));
        assert_eq!((rank, sizes, steps), (5, [2, 3, 4, 5, 0], [360, 1, 90, 18, 0]));
        let empty = cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, kind, 2, 0, 4, 5);
        fails(empty, CUDNN_STATUS_BAD_PARAM);
        done(cudnnDestroyTensorDescriptor(tensor));

        let (filter, mut format) =
            (made(|out| cudnnCreateFilterDescriptor(out)), CUDNN_TENSOR_NCHW);
        done(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NHWC, 6, 5, 3, 2));
        done(cudnnGetFilterNdDescriptor(filter, 5, &mut kind, &mut format, &mut rank, outs[0]));
        assert_eq!((kind, format, rank), (CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NHWC, 4));
        assert_eq!(outs[0].cast::<[i32; 4]>().read(), [6, 5, 3, 2]);
        assert_eq!(made(|out| cudnnGetFilterSizeInBytes(filter, out)), 8 * 180);
        done(cudnnSetFilterNdDescriptor(filter, kind, CUDNN_TENSOR_NCHW, 4, lengths));
        let [k, c, h, w, ..] = values.each_mut();
        done(cudnnGetFilter4dDescriptor(filter, &mut kind, &mut format, k, c, h, w));
        assert_eq!((format, &values[..4]), (CUDNN_TENSOR_NCHW, &[2, 3, 4, 5][..]));
        done(cudnnDestroyFilterDescriptor(filter));
    });
}

#[test]
fn a_stored_tensor_is_described_with_its_span() {
    with_handle(|_| {
        let orders = [Order::ChannelsFirst, Order::ChannelsLast, Order::Padded];
        for (kind, bytes) in FLOATS.into_iter().zip([4, 2, 2, 8]) {
            for (order, span) in orders.into_iter().zip([24, 24, 34]) {
                let stored = Stored::room(kind, order, &[2, 3, 4]);
                let size = made(|out| unsafe { cudnnGetTensorSizeInBytes(stored.descriptor, out) });
                assert_eq!(size, span * bytes);
            }
        }
    });
}
