#include <cuda/semaphore>
// With one permit, its base is `cuda::binary_semaphore`.
template <cuda::thread_scope Scope, int Count> struct Permits : cuda::counting_semaphore<Scope, Count> {
  __host__ __device__ constexpr Permits() : cuda::counting_semaphore<Scope, Count>(Count) {}
};
