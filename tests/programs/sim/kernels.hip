// Kernels of many kinds, whose results are compared with the CPU's.
#include "check.h"

#include <algorithm>
#include <cmath>
#include <limits>

// Without this, the host has the math functions only for doubles.
using namespace std;

#define BOTH __host__ __device__
constexpr uint32_t COUNT = 1500;

template <typename Function, typename T> __global__ void apply(Function function, T *results) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < COUNT) results[i] = function(i);
}

// Runs one function on both sides. They may differ by `tolerance`, relative to the result.
template <typename Function> static void compare(Function function, double tolerance = 0) {
  Buffer<decltype(function(0))> buffer(COUNT);
  apply<<<(COUNT + 95) / 96, 96>>>(function, buffer.data);
  auto results = buffer.read();
  for (uint32_t i = 0; i < COUNT; i++)
    REQUIRE_NEAR(results[i], function(i), tolerance * abs(double(function(i))));
}

BOTH static uint64_t wide(uint32_t i) { return uint64_t(scramble(i)) << 32 | scramble(~i); }
// From 2^-8 to 2^8, with every bit of the fraction in use.
template <typename T> BOTH static T positive(uint32_t i) {
  return T(wide(i) >> 11 | 1ull << 52) / T(1ull << (45 + i % 16));
}

static void integers() {
  compare([] BOTH(uint32_t i) { return scramble(i) / (scramble(i + 1) >> i % 32 | 1); });
  compare([] BOTH(uint32_t i) { return int32_t(scramble(i)) % int32_t(i - 700 | 1); });
  compare([] BOTH(uint32_t i) { return wide(i) / (wide(i + 1) >> i % 64 | 1); });
  compare([] BOTH(uint32_t i) { return int64_t(wide(i)) >> i % 64 ^ wide(i) * wide(i + 7); });
  compare([] BOTH(uint32_t i) { return uint64_t((unsigned __int128)wide(i) * wide(~i) >> 64); });
  compare([] BOTH(uint32_t i) {
    uint64_t x = wide(i) >> i % 40 << i % 20 | 1 << 20;
    return __builtin_popcountll(x) + 100 * __builtin_clzll(x) + 10000 * __builtin_ctzll(x);
  });
  compare([] BOTH(uint32_t i) {
    return __builtin_bitreverse32(scramble(i)) + __builtin_bswap32(__builtin_rotateleft32(i, i));
  });
  compare([] BOTH(uint32_t i) {
    int16_t a = scramble(i), b = scramble(i) >> 16;
    return int16_t(max(a, b) * int8_t(a) - (uint16_t(b) >> i % 16));
  });
}

template <typename T> static void floats() {
  compare([] BOTH(uint32_t i) { return positive<T>(i) / -positive<T>(i + 5); });
  compare([] BOTH(uint32_t i) { return sqrt(positive<T>(i)); });
  compare(
      [] BOTH(uint32_t i) { return fma(positive<T>(i), positive<T>(i + 1), -positive<T>(~i)); });
  compare([] BOTH(uint32_t i) { return positive<T>(i) * numeric_limits<T>::min() / 3; });
  compare(
      [] BOTH(uint32_t i) { return int64_t(positive<T>(i) * T(1 << 30)) + T(int64_t(wide(i))); });
  compare([] BOTH(uint32_t i) {
    T x = i % 2 ? positive<T>(i) : -positive<T>(i);
    return floor(x) + 4 * ceil(x) + 16 * rint(x) + 64 * trunc(x) + fmod(x, T(0.75));
  });
  double tolerance = 4 * numeric_limits<T>::epsilon();
  compare([] BOTH(uint32_t i) { return exp(positive<T>(i) / 4); }, tolerance);
  compare([] BOTH(uint32_t i) { return log(positive<T>(i)); }, tolerance);
  compare([] BOTH(uint32_t i) { return sin(ldexp(positive<T>(i), i % 100)); }, tolerance);
  compare([] BOTH(uint32_t i) { return atan2(positive<T>(i), -positive<T>(~i)); }, tolerance);
  compare([] BOTH(uint32_t i) { return pow(positive<T>(i), positive<T>(~i) / 32); }, tolerance);
}

static void singles() { floats<float>(); }
static void doubles() { floats<double>(); }

static void halves() {
  using Pair = _Float16 __attribute__((ext_vector_type(2)));
  compare([] BOTH(uint32_t i) {
    _Float16 a = positive<float>(i), b = positive<float>(~i) + 1;
    _Float16 quotient = a / b;
    return float(quotient < b ? quotient : -a);
  });
  compare([] BOTH(uint32_t i) {
    Pair a = {_Float16(positive<float>(i)), _Float16(-positive<float>(i + 1))};
    Pair b = {_Float16(positive<float>(~i) / 4), _Float16(positive<float>(i + 2) / 4)};
    return __builtin_bit_cast(uint32_t, a *b) ^ __builtin_bit_cast(uint32_t, a.yx + b) << 1;
  });
}

__attribute__((noinline)) BOTH static uint32_t recurse(uint32_t depth, uint32_t seed) {
  return depth == 0 ? seed : scramble(recurse(depth - 1, seed + depth)) + seed;
}
__attribute__((noinline)) BOTH static uint32_t subtract(uint32_t a, uint32_t b) { return a - b; }

static void control_flow() {
  compare([] BOTH(uint32_t i) {
    uint32_t steps = 0;
    for (uint32_t x = i + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    return steps;
  });
  compare([] BOTH(uint32_t i) {
    uint32_t (*volatile function)(uint32_t, uint32_t) = i % 3 ? recurse : subtract;
    return function(i % 7, i);
  });
  compare([] BOTH(uint32_t i) {
    uint16_t local[97];
    for (uint32_t j = 0; j < 97; j++) local[(j * 5 + i) % 97] = scramble(i + j);
    return local[i * i % 97] + local[local[3] % 97];
  });
}

__global__ void lanes(const uint32_t *in, uint32_t *out) {
  uint32_t i = threadIdx.x, sum = in[i];
  for (int distance = 1; distance < 32; distance *= 2) {
    uint32_t below = __shfl_up(sum, distance);
    if (i % 32 >= distance) sum += below;
  }
  out[i] = sum ^ __shfl_xor(in[i], 21) ^ uint32_t(__ballot(in[i] & 1));
}

static void shuffles() {
  auto values = tabulate(64, scramble);
  Buffer<uint32_t> in(values), out(64);
  lanes<<<1, 64>>>(in.data, out.data);
  auto results = out.read();
  for (uint32_t i = 0; i < 64; i++) {
    uint32_t sum = 0, odd = 0, first = i / 32 * 32;
    for (uint32_t j = first; j <= i; j++) sum += values[j];
    for (uint32_t j = 0; j < 32; j++) odd |= (values[first + j] & 1) << j;
    REQUIRE_EQUAL(results[i], sum ^ values[i ^ 21] ^ odd);
  }
}

__global__ void multiply(const float *a, const float *b, float *c, int size) {
  __shared__ float left[16][16];
  extern __shared__ float right[];
  int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int k = 0; k < size; k += 16) {
    left[y][x] = a[row * size + k + x];
    right[y * 16 + x] = b[(k + y) * size + column];
    __syncthreads();
    for (int j = 0; j < 16; j++) sum += left[y][j] * right[j * 16 + x];
    __syncthreads();
  }
  c[row * size + column] = sum;
}

static void shared_memory() {
  auto a = tabulate(48 * 48, [](size_t i) { return float(scramble(i) % 17) - 8; });
  auto b = tabulate(48 * 48, [](size_t i) { return float(scramble(~i) % 13) - 6; });
  Buffer<float> left(a), right(b), product(a.size());
  multiply<<<dim3(3, 3), dim3(16, 16), 1024>>>(left.data, right.data, product.data, 48);
  auto results = product.read();
  for (int i = 0; i < 48 * 48; i++) {
    float sum = 0;
    for (int k = 0; k < 48; k++) sum += a[i / 48 * 48 + k] * b[k * 48 + i % 48];
    REQUIRE_EQUAL(results[i], sum);
  }
}

struct Totals {
  uint32_t bins[16], largest;
  unsigned long long sum;
  float halves;
  double quarters;
};

__global__ void accumulate(Totals *totals) {
  __shared__ uint32_t bins[16];
  uint32_t value = scramble(blockIdx.x * blockDim.x + threadIdx.x);
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[value % 16], 1);
  atomicMax(&totals->largest, value);
  atomicAdd(&totals->sum, value);
  atomicAdd(&totals->halves, value % 4 * 0.5f);
  atomicAdd(&totals->quarters, value % 8 * 0.25);
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&totals->bins[threadIdx.x], bins[threadIdx.x]);
}

static void atomics() {
  Buffer<Totals> buffer(vector<Totals>(1));
  accumulate<<<40, 128>>>(buffer.data);
  Totals actual = buffer.read()[0], expected = {};
  for (uint32_t value : tabulate(40 * 128, scramble)) {
    expected.bins[value % 16]++;
    expected.largest = max(expected.largest, value);
    expected.sum += value;
    expected.halves += value % 4 * 0.5f;
    expected.quarters += value % 8 * 0.25;
  }
  for (int i = 0; i < 16; i++) REQUIRE_EQUAL(actual.bins[i], expected.bins[i]);
  REQUIRE_EQUAL(actual.largest, expected.largest);
  REQUIRE_EQUAL(actual.sum, expected.sum);
  REQUIRE_EQUAL(actual.halves, expected.halves);
  REQUIRE_EQUAL(actual.quarters, expected.quarters);
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {CASE(integers), CASE(singles), CASE(doubles), CASE(halves), CASE(control_flow),
                    CASE(shuffles), CASE(shared_memory), CASE(atomics)});
}
