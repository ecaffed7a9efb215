// The convolutions of resnet18 through cuDNN, against the first solution of MIOpen's immediate mode
// that compiles. Debian's MIOpen lists Winograd kernels whose code it lacks.
#include "harness.h"

#include <string>

struct Layer {
  const char *name;
  int inputs, outputs, side, taps, stride;
  int result_side() const { return (side - 1) / stride + 1; }
};

const int BATCH = 2;
const Layer LAYERS[] = {
    {"stem", 3, 64, 224, 7, 2},           {"stage1", 64, 64, 56, 3, 1},
    {"stage2_down", 64, 128, 56, 3, 2},   {"stage2_skip", 64, 128, 56, 1, 2},
    {"stage2", 128, 128, 28, 3, 1},       {"stage3_down", 128, 256, 28, 3, 2},
    {"stage3_skip", 128, 256, 28, 1, 2},  {"stage3", 256, 256, 14, 3, 1},
    {"stage4_down", 256, 512, 14, 3, 2},  {"stage4_skip", 256, 512, 14, 1, 2},
    {"stage4", 512, 512, 7, 3, 1},
};

#ifdef __CUDACC__
#include <cudnn.h>

struct Convolution {
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t geometry;
  float one = 1, zero = 0;

  Convolution(const Layer &it, bool is_half) {
    static cudnnHandle_t shared;
    if (!shared) OK(cudnnCreate(&shared));
    handle = shared;
    auto type = is_half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    auto format = CUDNN_TENSOR_NCHW;
    OK(cudnnCreateTensorDescriptor(&x));
    OK(cudnnCreateTensorDescriptor(&y));
    OK(cudnnCreateFilterDescriptor(&w));
    OK(cudnnCreateConvolutionDescriptor(&geometry));
    OK(cudnnSetTensor4dDescriptor(x, format, type, BATCH, it.inputs, it.side, it.side));
    OK(cudnnSetTensor4dDescriptor(y, format, type, BATCH, it.outputs, it.result_side(), it.result_side()));
    OK(cudnnSetFilter4dDescriptor(w, type, format, it.outputs, it.inputs, it.taps, it.taps));
    OK(cudnnSetConvolution2dDescriptor(geometry, it.taps / 2, it.taps / 2, it.stride, it.stride, 1, 1,
                                       CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  }

  void forward(void *at_x, void *at_w, void *at_y) {
    OK(cudnnConvolutionForward(handle, &one, x, at_x, w, at_w, geometry,
                               CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, y, at_y));
  }

  void backward_data(void *at_x, void *at_w, void *at_y) {
    OK(cudnnConvolutionBackwardData(handle, &one, w, at_w, y, at_y, geometry,
                                    CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, nullptr, 0, &zero, x, at_x));
  }

  void backward_filter(void *at_x, void *at_w, void *at_y) {
    OK(cudnnConvolutionBackwardFilter(handle, &one, x, at_x, y, at_y, geometry,
                                      CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, nullptr, 0, &zero, w, at_w));
  }
};
#else
#include <miopen/miopen.h>

#define IMMEDIATE(Direction, a, b, result)                                                       \
  size_t count;                                                                                  \
  miopenConvSolution_t all[16], best;                                                            \
  OK(miopenConvolution##Direction##GetSolution(handle, a, b, geometry, result, 16, &count, all));  \
  for (size_t i = 0; i < count; i++) {                                                           \
    best = all[i];                                                                               \
    if (!miopenConvolution##Direction##CompileSolution(handle, a, b, geometry, result, best.solution_id)) \
      break;                                                                                     \
  }                                                                                              \
  void *workspace = nullptr;                                                                     \
  if (best.workspace_size) OK(hipMalloc(&workspace, best.workspace_size));                       \
  OK(miopenConvolution##Direction##Immediate(handle, a, at_##a, b, at_##b, geometry, result,     \
                                             at_##result, workspace, best.workspace_size,        \
                                             best.solution_id));                                 \
  OK(hipFree(workspace))

struct Convolution {
  miopenHandle_t handle;
  miopenTensorDescriptor_t x, w, y;
  miopenConvolutionDescriptor_t geometry;

  Convolution(const Layer &it, bool is_half) {
    static miopenHandle_t shared;
    if (!shared) OK(miopenCreate(&shared));
    handle = shared;
    auto type = is_half ? miopenHalf : miopenFloat;
    for (auto tensor : {&x, &w, &y}) OK(miopenCreateTensorDescriptor(tensor));
    OK(miopenCreateConvolutionDescriptor(&geometry));
    OK(miopenSet4dTensorDescriptor(x, type, BATCH, it.inputs, it.side, it.side));
    OK(miopenSet4dTensorDescriptor(w, type, it.outputs, it.inputs, it.taps, it.taps));
    OK(miopenSet4dTensorDescriptor(y, type, BATCH, it.outputs, it.result_side(), it.result_side()));
    OK(miopenInitConvolutionDescriptor(geometry, miopenConvolution, it.taps / 2, it.taps / 2, it.stride,
                                       it.stride, 1, 1));
  }

  void forward(void *at_x, void *at_w, void *at_y) { IMMEDIATE(Forward, w, x, y); }
  void backward_data(void *at_x, void *at_w, void *at_y) { IMMEDIATE(BackwardData, y, w, x); }
  void backward_filter(void *at_x, void *at_w, void *at_y) { IMMEDIATE(BackwardWeights, y, x, w); }
};
#endif

template <typename T>
void measure_layer(const Layer &layer, const std::string &suffix) {
  size_t inputs = BATCH * layer.inputs * layer.side * layer.side;
  size_t weights = layer.outputs * layer.inputs * layer.taps * layer.taps;
  size_t outputs = BATCH * layer.outputs * layer.result_side() * layer.result_side();
  auto random = [](size_t count) { return tabulate(count, [&](size_t i) { return T(noise(i + count)); }); };
  Buffer<T> x(random(inputs)), w(random(weights)), y(random(outputs));
  Buffer<T> dx(inputs), dw(weights), result(outputs);
  Convolution it(layer, sizeof(T) == 2);
  auto name = [&](const char *direction) { return layer.name + (direction + suffix); };
  measure_call(name("_forward").c_str(), result, [&] { it.forward(x.data, w.data, result.data); });
  // A network needs no gradient of its images.
  if (layer.inputs > 3)
    measure_call(name("_data").c_str(), dx, [&] { it.backward_data(dx.data, w.data, y.data); });
  measure_call(name("_filter").c_str(), dw, [&] { it.backward_filter(x.data, dw.data, y.data); });
}

int main() {
  for (const Layer &layer : LAYERS) {
    measure_layer<float>(layer, "");
    measure_layer<__half>(layer, "_half");
  }
}
