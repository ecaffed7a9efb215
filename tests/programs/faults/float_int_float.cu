// A conversion from float to integer and back keeps the saturation of the first, and its 0 for NaN.
#include <cmath>
#include <cstdio>
__global__ void kernel(float *v) {
  v[0] = (float)__float2uint_rn(v[0]);
  v[1] = (float)__float2uint_rz(v[1]);
  v[2] = (float)__float2int_rz(v[2]) + 3;
}
int main() {
  float *v, expected[] = {0, 4294967296.f, 3};
  cudaMallocManaged(&v, 12);
  v[0] = -5.25f, v[1] = 1e12f, v[2] = NAN;
  kernel<<<1, 1>>>(v);
  if (cudaDeviceSynchronize()) return 2;
  int wrong = 0;
  for (int i = 0; i < 3; i++) printf("expected %.0f, got %.0f\n", expected[i], v[i]), wrong |= v[i] != expected[i];
  return wrong;
}
