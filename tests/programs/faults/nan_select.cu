// Two selections with which a program removes a NaN: an ordered comparison, and a minimum.
#include <cmath>
#include <cstdio>
__global__ void kernel(float *v, float y) {
  v += threadIdx.x;
  v[0] = (v[0] < 3 || v[0] > 3) ? y : 3;
  float x = fmaxf(v[1], 0.1f);
  v[1] = fminf(x - floorf(x), 0x1.fffffep-1f);
}
int main() {
  float *v, expected[] = {3, 0x1.fffffep-1f};
  cudaMallocManaged(&v, 8);
  v[0] = NAN, v[1] = INFINITY;
  kernel<<<1, 1>>>(v, 7);
  if (cudaDeviceSynchronize()) return 2;
  int wrong = 0;
  for (int i = 0; i < 2; i++) printf("expected %.8g, got %.8g\n", expected[i], v[i]), wrong |= v[i] != expected[i];
  return wrong;
}
