// For each argument, prints a line of draws from the Poisson distribution with that lambda.
#include <curand_kernel.h>

#include <cstdio>
#include <cstdlib>

constexpr int COUNT = 8192;

__global__ void draw(curandDiscreteDistribution_t distribution, unsigned *values) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  curandStatePhilox4_32_10_t state;
  curand_init(1, index, 0, &state);
  values[index] = curand_discrete(&state, distribution);
}

int main(int argc, char **argv) {
  unsigned *values;
  if (cudaMallocManaged(&values, COUNT * sizeof *values)) return 1;
  for (int i = 1; i < argc; i++) {
    curandDiscreteDistribution_t distribution;
    if (curandCreatePoissonDistribution(atof(argv[i]), &distribution)) return 2;
    draw<<<COUNT / 256, 256>>>(distribution, values);
    if (cudaDeviceSynchronize() || curandDestroyDistribution(distribution)) return 3;
    for (int j = 0; j < COUNT; j++) printf("%u ", values[j]);
    puts("");
  }
}
