// A 64-bit sum of products of 24-bit numbers must not use the bits that were masked off.
#include <cstdio>
typedef unsigned long long u64;
struct Item { unsigned a, b; u64 sum; };
__global__ void kernel(Item *items) {
  Item &it = items[threadIdx.x];
  it.sum += (u64)(it.a & 0xffffff) * (it.b & 0xffffff);
}
int main() {
  Item *it;
  cudaMallocManaged(&it, sizeof *it);
  *it = {0x01000002, 0x02000003, 100};
  kernel<<<1, 1>>>(it);
  if (cudaDeviceSynchronize()) return 2;
  printf("expected 106, got %llu\n", it->sum);
  return it->sum != 106;
}
