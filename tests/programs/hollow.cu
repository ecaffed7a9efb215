// Picks a kernel by the compute capability. The one for 9.0 is empty in any other target's code.
#include <cstdio>

__global__ void square_on_hopper(unsigned *value) {
#if __CUDA_ARCH__ == 900
    for (unsigned step = 0; step < value[0]; step++) atomicAdd(&value[1], 2 * step + 1);
#endif
}
__global__ void square(unsigned *value) { value[1] = value[0] * value[0]; }
__global__ void empty_everywhere(unsigned *) {}

int main() {
    int major;
    unsigned *values;
    if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0)) return 1;
    if (cudaMallocManaged(&values, 8)) return 1;
    values[0] = 7, values[1] = 0;
    empty_everywhere<<<1, 1>>>(values);
    if (cudaDeviceSynchronize() || cudaGetLastError()) return 1;
    (major == 9 ? square_on_hopper : square)<<<1, 1>>>(values);
    cudaError_t status = cudaGetLastError();
    if (cudaDeviceSynchronize()) return 1;
    std::printf("%s %u\n", cudaGetErrorName(status), values[1]);
}
