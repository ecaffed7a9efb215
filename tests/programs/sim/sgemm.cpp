// A product of single-precision matrices by rocBLAS, to be timed.
#include "check.h"

#include <rocblas/rocblas.h>

static void benchmark() {
  const int size = 768;
  const float one = 1, zero = 0;
  auto a = tabulate(size * size, [](size_t i) { return float(noise(i)); });
  auto b = tabulate(size * size, [](size_t i) { return float(noise(~i)); });
  Buffer<float> left(a), right(b), product(a.size());
  rocblas_handle handle;
  OK(rocblas_create_handle(&handle));
  measure([&] {
    OK(rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, size, size, size, &one,
                     left.data, size, right.data, size, &zero, product.data, size));
  });
  auto results = product.read();
  for (int i = 0; i < size * size; i += 101) {
    double sum = 0;
    for (int k = 0; k < size; k++) sum += double(a[k * size + i % size]) * b[i / size * size + k];
    REQUIRE_NEAR(results[i], sum, 1e-3);
  }
}

int main(int argc, char **argv) { return run_cases(argc, argv, {CASE(benchmark)}); }
