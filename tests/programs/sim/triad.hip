// A kernel that does little but move memory, to be timed.
#include "check.h"

__global__ void triad(float *sum, const float *a, const float *b) {
  uint32_t i = blockIdx.x * 256 + threadIdx.x;
  sum[i] = a[i] + 3 * b[i];
}

static void benchmark() {
  const uint32_t count = 1 << 24;
  Buffer<float> a(tabulate(count, [](size_t i) { return float(i % 1000); }));
  Buffer<float> b(tabulate(count, [](size_t i) { return float(i % 77); })), sum(count);
  measure([&] { triad<<<count / 256, 256>>>(sum.data, a.data, b.data); });
  REQUIRE(sum.read() == tabulate(count, [](size_t i) { return float(i % 1000 + i % 77 * 3); }));
}

int main(int argc, char **argv) { return run_cases(argc, argv, {CASE(benchmark)}); }
