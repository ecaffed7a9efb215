// Common shapes of kernel, each with an assertion that holds.
#include <cassert>
#define KERNEL(name) extern "C" __global__ void checked_##name(float *out, const float *in, const int *index, int n)

KERNEL(gather) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  assert(index[i] >= 0 && index[i] < n);
  out[i] = in[index[i]];
}

KERNEL(reverse) {
  __shared__ float tile[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  assert(i < n);
  tile[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = tile[255 - threadIdx.x];
}

__device__ void reduce(float *sums, float *out, const float *in, const int *index, int n) {
  int t = threadIdx.x, from = index[blockIdx.x * blockDim.x + t];
  assert(from >= 0 && from < n);
  sums[t] = in[from];
  __syncthreads();
  for (int half = blockDim.x / 2; half; half /= 2) {
    if (t < half) sums[t] += sums[t + half];
    __syncthreads();
  }
  if (!t) out[blockIdx.x] = sums[0];
}
KERNEL(reduce) {
  __shared__ float sums[256];
  reduce(sums, out, in, index, n);
}
KERNEL(reduce_dynamic) {
  extern __shared__ float dynamic[];
  reduce(dynamic, out, in, index, n);
}

template <bool EACH_TILE> __device__ void product(float *out, const float *in, int n) {
  __shared__ float a[16][16], b[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  assert(EACH_TILE || (row < n && column < n));
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    assert(!EACH_TILE || (tile + x < n && tile + y < n));
    a[y][x] = in[row * n + tile + x], b[y][x] = in[(tile + y) * n + column];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}
KERNEL(product_once) { product<false>(out, in, n); }
KERNEL(product_each_tile) { product<true>(out, in, n); }

int main() {
  const int side = 128, n = side * side;
  float *memory;
  if (cudaMalloc(&memory, 12 * n) || cudaMemset(memory, 0, 12 * n)) return 2;
  float *in = memory + n;
  int *index = (int *)memory + 2 * n;
  for (auto kernel : {checked_gather, checked_reverse, checked_reduce}) kernel<<<n / 256, 256>>>(memory, in, index, n);
  checked_reduce_dynamic<<<n / 256, 256, 1024>>>(memory, in, index, n);
  for (auto kernel : {checked_product_once, checked_product_each_tile}) kernel<<<dim3(2, 2), dim3(16, 16)>>>(memory, in, index, side);
  return cudaDeviceSynchronize() != cudaSuccess;
}
