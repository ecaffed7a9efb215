// hipBLASLt's matrix products against the CPU's.
#include "check.h"

#include <hipblaslt/hipblaslt.h>

#include <cstring>

struct Bfloat16 {
  uint16_t bits;
  Bfloat16(float value = 0) { memcpy(&bits, (char *)&value + 2, 2); }
  operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};

static hipblasLtMatrixLayout_t layout(hipDataType type, int rows, int columns, bool transposed) {
  hipblasLtMatrixLayout_t result;
  if (transposed) std::swap(rows, columns);
  OK(hipblasLtMatrixLayoutCreate(&result, type, rows, columns, rows));
  return result;
}

// D = 2 A B - C, with each kernel that the library offers first. The numbers are small integers, so
// every format holds the result exactly.
template <typename In, typename Out, typename Scalar>
static void multiply(hipDataType in, hipDataType out, int m, int n, int k, bool flip_a,
                     bool flip_b) {
  auto small = [](size_t i) { return int(scramble(i) % 3) - 1; };
  auto a = tabulate(m * k, [&](size_t i) { return In(small(i)); });
  auto b = tabulate(k * n, [&](size_t i) { return In(small(~i)); });
  auto c = tabulate(m * n, [&](size_t i) { return Out(small(i * 7)); });
  Buffer<In> left(a), right(b);
  Buffer<Out> addend(c);
  Buffer<char> workspace(32 << 20);
  bool integers = in == HIP_R_8I;
  hipblasLtHandle_t handle;
  hipblasLtMatmulDesc_t product;
  hipblasLtMatmulPreference_t preference;
  OK(hipblasLtCreate(&handle));
  OK(hipblasLtMatmulDescCreate(&product, integers ? HIPBLAS_COMPUTE_32I : HIPBLAS_COMPUTE_32F,
                               integers ? HIP_R_32I : HIP_R_32F));
  int32_t operations[] = {flip_a ? HIPBLAS_OP_T : HIPBLAS_OP_N,
                          flip_b ? HIPBLAS_OP_T : HIPBLAS_OP_N};
  OK(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_TRANSA, operations, 4));
  OK(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_TRANSB, operations + 1, 4));
  OK(hipblasLtMatmulPreferenceCreate(&preference));
  OK(hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                           &workspace.count, 8));
  auto of_a = layout(in, m, k, flip_a), of_b = layout(in, k, n, flip_b),
       of_c = layout(out, m, n, false);
  hipblasLtMatmulHeuristicResult_t choices[3];
  int count;
  OK(hipblasLtMatmulAlgoGetHeuristic(handle, product, of_a, of_b, of_c, of_c, preference, 3,
                                     choices, &count));
  REQUIRE(count > 0);
  for (int choice = 0; choice < count; choice++) {
    Buffer<Out> result(c.size());
    Scalar alpha = 2, beta = -1;
    OK(hipblasLtMatmul(handle, product, &alpha, left.data, of_a, right.data, of_b, &beta,
                       addend.data, of_c, result.data, of_c, &choices[choice].algo, workspace.data,
                       workspace.count, nullptr));
    auto d = result.read();
    for (int i = 0; i < m * n; i++) {
      int row = i % m, column = i / m;
      float sum = 0;
      for (int j = 0; j < k; j++)
        sum += float(a[flip_a ? row * k + j : j * m + row]) *
               float(b[flip_b ? j * n + column : column * k + j]);
      REQUIRE_EQUAL(float(d[i]), 2 * sum - float(c[i]));
    }
  }
  OK(hipblasLtDestroy(handle));
}

template <typename In, typename Out = In, typename Scalar = float>
static void shapes(hipDataType in, hipDataType out) {
  for (int flips = 0; flips < 4; flips++) {
    multiply<In, Out, Scalar>(in, out, 128, 96, 64, flips & 1, flips & 2);
    multiply<In, Out, Scalar>(in, out, 67, 45, 83, flips & 1, flips & 2);
  }
}

static void halves() { shapes<_Float16>(HIP_R_16F, HIP_R_16F); }
static void halves_to_singles() { shapes<_Float16, float>(HIP_R_16F, HIP_R_32F); }
static void bfloats() { shapes<Bfloat16>(HIP_R_16BF, HIP_R_16BF); }
static void singles() { shapes<float>(HIP_R_32F, HIP_R_32F); }
static void bytes() { shapes<int8_t, int32_t, int32_t>(HIP_R_8I, HIP_R_32I); }

int main(int argc, char **argv) {
  return run_cases(
      argc, argv,
      {CASE(halves), CASE(halves_to_singles), CASE(bfloats), CASE(singles), CASE(bytes)});
}
