// Recursion that just fits CUDA's default stack gives the CPU's values. ptxas -v gives walk() a frame
// of 24 bytes on sm_80, so 36 levels take 888 of 1,024 bytes.
#include <cstdio>
__host__ __device__ __noinline__ unsigned walk(unsigned depth, unsigned x) {
  return depth ? (walk(depth - 1, x * 3 + 1) ^ x) * 5 + depth : x;
}
__global__ void kernel(unsigned *out, unsigned depth) { out[threadIdx.x] = walk(depth, threadIdx.x); }
int main() {
  unsigned *out, wrong = 0;
  cudaMallocManaged(&out, 64 * 4);
  kernel<<<1, 64>>>(out, 36);
  if (cudaDeviceSynchronize()) return 2;
  for (int i = 0; i < 64; i++) wrong += out[i] != walk(36, i);
  printf("%u wrong\n", wrong);
  return wrong != 0;
}
