// cuBLAS against rocBLAS.
#include "harness.h"

#ifdef __CUDACC__
#include <cublas_v2.h>
#define EITHER(nvidia, amd) nvidia
#else
#include <rocblas/rocblas.h>
#define EITHER(nvidia, amd) amd
#endif

const auto N = EITHER(CUBLAS_OP_N, rocblas_operation_none), T = EITHER(CUBLAS_OP_T, rocblas_operation_transpose);

template <typename Element> auto small_numbers(size_t count) {
  return tabulate(count, [](size_t index) { return Element(float(index * 7 % 13) / 16 - 0.25f); });
}

int main() {
  const int m = 256, n = 256, k = 1024, length = 1 << 20;
  const float one = 1, zero = 0;
  Buffer<float> a(small_numbers<float>(length)), b(small_numbers<float>(length)), c(m * n), y(k), norm(1);
  Buffer<__half> half_a(small_numbers<__half>(m * k)), half_b(small_numbers<__half>(k * n)), half_c(m * n);
  Buffer<float> triangle(tabulate(m * m, [&](size_t index) { return index % (m + 1) ? 1.0f / m : 2.0f; }));
  Buffer<float> scalars(std::vector<float>{0.5f, 1.5f});

  EITHER(cublasHandle_t, rocblas_handle) handle;
  OK(EITHER(cublasCreate, rocblas_create_handle)(&handle));
  // This is cuBLAS's default, under which results repeat.
  OK(EITHER(cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_NOT_ALLOWED), rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed)));
  auto sgemm = [&](const float *alpha, const float *beta) {
    OK(EITHER(cublasSgemm, rocblas_sgemm)(handle, N, N, m, n, k, alpha, a.data, m, b.data, k, beta, c.data, m));
  };
  measure_call("gemm_f32", c, [&] { sgemm(&one, &zero); });
  measure_call("gemm_f16", half_c, [&] {
    const auto f16 = EITHER(CUDA_R_16F, rocblas_datatype_f16_r);
#ifdef __CUDACC__
    OK(cublasGemmEx(handle, T, N, m, n, k, &one, half_a.data, f16, k, half_b.data, f16, k, &zero, half_c.data, f16, m,
                    CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
#else
    OK(rocblas_gemm_ex(handle, T, N, m, n, k, &one, half_a.data, f16, k, half_b.data, f16, k, &zero, half_c.data, f16, m,
                       half_c.data, f16, m, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
#endif
  });
  measure_call("gemm_strided_batch", c, [&] {
    OK(EITHER(cublasSgemmStridedBatched, rocblas_sgemm_strided_batched)(
        handle, T, N, 64, 64, 128, &one, a.data, 128, 8192, b.data, 128, 8192, &zero, c.data, 64, 4096, 16));
  });
  measure_call("gemv", y, [&] {
    OK(EITHER(cublasSgemv, rocblas_sgemv)(handle, T, k, k, &one, a.data, k, b.data, 1, &zero, y.data, 1));
  });
  measure_call("trsm", c, [&] {
    OK(EITHER(cublasStrsm, rocblas_strsm)(
        handle, EITHER(CUBLAS_SIDE_LEFT, rocblas_side_left), EITHER(CUBLAS_FILL_MODE_LOWER, rocblas_fill_lower), N,
        EITHER(CUBLAS_DIAG_NON_UNIT, rocblas_diagonal_non_unit), m, n, &one, triangle.data, m, c.data, m));
  });
  measure_call("axpy", b, [&] { OK(EITHER(cublasSaxpy, rocblas_saxpy)(handle, length, &one, a.data, 1, b.data, 1)); });

  OK(EITHER(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE), rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device)));
  measure_call("gemm_device_scalars", c, [&] { sgemm(scalars.data, scalars.data + 1); });
  measure_call("nrm2", norm, [&] { OK(EITHER(cublasSnrm2, rocblas_snrm2)(handle, length, a.data, 1, norm.data)); });
}
