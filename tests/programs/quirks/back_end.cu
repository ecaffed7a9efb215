// Has the marks of ggml's CUDA back end, and like it reads its switch between taking memory and
// its first launch.
#include <cstdio>
#include <cstdlib>

struct ggml_cuda_mm_fusion_args_device {};
__global__ void product(ggml_cuda_mm_fusion_args_device) {}

extern "C" int compute() {
#ifdef TILES
    int bytes;
    if (cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0)) return 1;
    return std::printf("ggml_cuda_init: %d", bytes) < 0;
#endif
#ifdef CURED
    if (getenv("GGML_CUDA_P2P")) return 1;
#endif
    void *weights;
    if (cudaMalloc(&weights, 4)) return 1;
    const char *value = getenv("GGML_CUDA_DISABLE_FUSION");
    std::printf("%s", value ? value : "unset");
    product<<<1, 1>>>({});
    return cudaDeviceSynchronize();
}
