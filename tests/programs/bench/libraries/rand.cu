// cuRAND against rocRAND. Their sequences differ, so the checksums agree only statistically.
#include "harness.h"

#ifdef __CUDACC__
#include <curand.h>
#define EITHER(nvidia, amd) nvidia
#else
#include <rocrand/rocrand.h>
#define EITHER(nvidia, amd) amd
#endif

#define GENERATOR(kind) generator(EITHER(CURAND_RNG_##kind, ROCRAND_RNG_##kind))

auto generator(EITHER(curandRngType_t, rocrand_rng_type) kind) {
  EITHER(curandGenerator_t, rocrand_generator) made;
  OK(EITHER(curandCreateGenerator, rocrand_create_generator)(&made, kind));
  return made;
}

int main() {
  const size_t count = 1 << 22;
  const double tolerance = 1e-2;
  Buffer<float> floats(count);
  Buffer<double> doubles(count / 4);
  auto xorwow = GENERATOR(PSEUDO_XORWOW), philox = GENERATOR(PSEUDO_PHILOX4_32_10), sobol = GENERATOR(QUASI_SOBOL32);
  auto uniform = [&](auto from) {
    return [&, from] { OK(EITHER(curandGenerateUniform, rocrand_generate_uniform)(from, floats.data, count)); };
  };
  auto normal = [&](auto from) {
    return [&, from] { OK(EITHER(curandGenerateNormal, rocrand_generate_normal)(from, floats.data, count, 0, 1)); };
  };
  measure_call("xorwow_uniform", floats, uniform(xorwow), tolerance);
  measure_call("xorwow_normal", floats, normal(xorwow), tolerance);
  measure_call("xorwow_normal_double", doubles, [&] {
    OK(EITHER(curandGenerateNormalDouble, rocrand_generate_normal_double)(xorwow, doubles.data, doubles.count, 0, 1));
  }, tolerance);
  measure_call("philox_uniform", floats, uniform(philox), tolerance);
  measure_call("philox_normal", floats, normal(philox), tolerance);
  auto mrg32k3a = GENERATOR(PSEUDO_MRG32K3A);
  measure_call("mrg32k3a_uniform", floats, uniform(mrg32k3a), tolerance);
  measure_call("mrg32k3a_normal", floats, normal(mrg32k3a), tolerance);
  measure_call("sobol_uniform", floats, uniform(sobol), tolerance);
}
