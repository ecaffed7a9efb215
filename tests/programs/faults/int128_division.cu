// Division and remainder of __int128 agree with the CPU. nvcc's code for them reads the flag of a
// subtraction with an addition, and needs 1 there for "no borrow". The third line checks that alone.
#include <cstdio>
typedef unsigned __int128 u128;
typedef unsigned long long u64;
__global__ void kernel(u128 *v) {
  unsigned flag;
  asm("sub.cc.u32 %0, %1, 7; addc.u32 %0, 0, 0;" : "=r"(flag) : "r"((unsigned)v[0]));
  v[0] = v[0] / v[1], v[1] = v[2] * v[3] % 1000000007, v[2] = flag;
}
int differ(u128 a, u128 b) {
  printf("expected %llx:%llx, got %llx:%llx\n", u64(a >> 64), u64(a), u64(b >> 64), u64(b));
  return a != b;
}
int main() {
  u128 *v, a = 123456789123, b = 987654321987;
  cudaMallocManaged(&v, 4 * sizeof *v);
  v[0] = 100, v[1] = 7, v[2] = a, v[3] = b;
  kernel<<<1, 1>>>(v);
  if (cudaDeviceSynchronize()) return 2;
  int wrong = differ(14, v[0]);
  wrong |= differ(a * b % 1000000007, v[1]);
  return wrong | differ(1, v[2]);
}
