// The smallest program with two kernels and a variable. It prints a sum that only they can give.
#include <cstdio>

__device__ int offset = 3;

extern "C" __global__ void count(int *values) { values[threadIdx.x] = threadIdx.x + offset; }
extern "C" __global__ void square(int *values) { values[threadIdx.x] *= values[threadIdx.x]; }

int main() {
    int *values, results[32] = {}, sum = 0;
    cudaMalloc(&values, sizeof results);
    count<<<1, 32>>>(values);
    square<<<1, 32>>>(values);
    cudaMemcpy(results, values, sizeof results, cudaMemcpyDeviceToHost);
    for (int result : results) sum += result;
    cudaError_t status = cudaGetLastError();
    printf("%s, sum %d\n", cudaGetErrorName(status), sum);
    return status != cudaSuccess;
}
