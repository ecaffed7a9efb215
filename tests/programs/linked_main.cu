// With linked_library.cu, a program whose kernels need both modules.
#include <stdio.h>

#include "linked.cuh"

static __device__ int secret = 11;
__managed__ int results[4];

static __device__ __noinline__ int helper(int value) { return value + secret; }

static __global__ void reveal() {
    results[0] = scale(helper(1));
    results[1] = next_ticket();
    results[2] = new_square(7)->area();
    results[3] = calls;
}

int main() {
    const int chosen[2] = {0, 10};
    cudaMemcpyToSymbol(factors, chosen, sizeof chosen);
    reveal<<<1, 1>>>();
    printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));
    printf(" %d %d %d %d %d\n", results[0], results[1], results[2], results[3], library_secret());
}
