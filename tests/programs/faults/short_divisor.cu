// Dividing by a short that all threads load from one address, after a test for zero: 84 / 4 is 21.
#include <cstdio>
__global__ void kernel(int *sums, const short *count) {
  int n = *count;
  if (n > 0) sums[threadIdx.x] /= n;
}
int main() {
  int *sums;
  short *count;
  cudaMallocManaged(&sums, 4), cudaMallocManaged(&count, 4);
  *sums = 84, *count = 4;
  kernel<<<1, 1>>>(sums, count);
  cudaError_t error = cudaGetLastError();
  cudaDeviceSynchronize();
  printf("expected 21, got %d (%s)\n", *sums, cudaGetErrorName(error));
  return *sums != 21;
}
