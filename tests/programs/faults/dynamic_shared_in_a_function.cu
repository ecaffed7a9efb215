// A function that cannot be inlined names dynamic shared memory, which follows the static part.
#include <cstdio>
__shared__ int fixed[5];
__device__ __noinline__ int sum(int n) {
  extern __shared__ int values[];
  return n < 2 ? values[n] + fixed[n] : sum(n - 1) + sum(n - 2) + values[n];
}
__global__ void kernel(int *out) {
  extern __shared__ int values[];
  values[threadIdx.x] = threadIdx.x + 1, fixed[threadIdx.x] = 100;
  __syncthreads();
  out[threadIdx.x] = sum(threadIdx.x);
}
int main() {
  int *out, expected[5] = {101, 102, 206, 312, 523}, wrong = 0;
  cudaMallocManaged(&out, sizeof expected);
  kernel<<<1, 5, sizeof expected>>>(out);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 1;
  for (int i = 0; i < 5; i++) printf("expected %d, got %d\n", expected[i], out[i]), wrong |= out[i] != expected[i];
  return wrong;
}
