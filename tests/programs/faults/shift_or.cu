// An arithmetic right shift keeps its sign bits when it is or-ed with a left shift.
#include <cstdio>
__host__ __device__ unsigned join(int a, unsigned b) { return (a >> 16) | (b << 16); }
__global__ void kernel(int *v) { v += 2 * threadIdx.x; v[0] = join(v[0], v[1]); }
int main() {
  int *v;
  cudaMallocManaged(&v, 8);
  v[0] = -128, v[1] = 1;
  kernel<<<1, 1>>>(v);
  if (cudaDeviceSynchronize()) return 2;
  printf("expected %08x, got %08x\n", join(-128, 1), v[0]);
  return v[0] != join(-128, 1);
}
