// The smallest transform, from a program that calls cuFFT before the runtime.
#include <cstdio>
#include <cuda_runtime.h>
#include <cufft.h>

int main() {
  cufftHandle plan;
  cufftComplex *data;
  if (cufftPlan1d(&plan, 2, CUFFT_C2C, 1) || cudaMallocManaged(&data, 2 * sizeof *data))
    return 1;
  data[0] = {1, 2};
  data[1] = {3, 4};
  if (cufftExecC2C(plan, data, data, CUFFT_FORWARD) || cudaDeviceSynchronize())
    return 2;
  printf("%g%+gi %g%+gi\n", data[0].x, data[0].y, data[1].x, data[1].y);
  return cufftDestroy(plan);
}
