// What the programs that try the software GPU share. Each runs the cases that its arguments name.
#pragma once

#ifndef __CUDACC__
#include <hip/hip_runtime.h>
#endif

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition);                     \
      _Exit(1);                                                                                    \
    }                                                                                              \
  } while (0)

#define REQUIRE_NEAR(actual, expected, tolerance)                                                  \
  do {                                                                                             \
    long double got = (actual), wanted = (expected);                                               \
    if (!(got - wanted <= (tolerance) && wanted - got <= (tolerance))) {                           \
      fprintf(stderr, "%s:%d: %s is %.20Lg, not %.20Lg\n", __FILE__, __LINE__, #actual, got,       \
              wanted);                                                                             \
      _Exit(1);                                                                                    \
    }                                                                                              \
  } while (0)

#define REQUIRE_EQUAL(actual, expected) REQUIRE_NEAR(actual, expected, 0)
// Every ROCm library reports success as zero.
#define OK(call) REQUIRE_EQUAL(int(call), 0)

template <typename T> struct Buffer {
  T *data = nullptr;
  size_t count;

  explicit Buffer(size_t count) : count(count) { OK(hipMalloc(&data, count * sizeof(T))); }
  explicit Buffer(const std::vector<T> &values) : Buffer(values.size()) {
    OK(hipMemcpy(data, values.data(), count * sizeof(T), hipMemcpyHostToDevice));
  }
  Buffer(const Buffer &) = delete;
  ~Buffer() { OK(hipFree(data)); }

  std::vector<T> read() const {
    std::vector<T> values(count);
    OK(hipMemcpy(values.data(), data, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
};

// The values of `make(0)` to `make(count - 1)`.
template <typename Make> auto tabulate(size_t count, Make make) {
  std::vector<decltype(make(0))> values(count);
  for (size_t i = 0; i < count; i++) values[i] = make(i);
  return values;
}

inline __host__ __device__ uint32_t scramble(uint32_t x) {
  x = (x + 1) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x85ebca6bu;
  return x ^ x >> 13;
}

// A number in [-1, 1).
inline double noise(uint32_t index) { return int32_t(scramble(index)) / 2147483648.0; }

// Does `work` once to warm up, then `REPEATS` times more, and prints the seconds that each of those
// took on the clock and of the CPU.
template <typename Work> void measure(Work work) {
  auto seconds = [](clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
  };
  int repeats = getenv("REPEATS") ? atoi(getenv("REPEATS")) : 0;
  for (int i = 0; i <= repeats; i++) {
    double wall = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
    work();
    OK(hipDeviceSynchronize());
    if (i > 0)
      printf("seconds %.9f %.9f\n", seconds(CLOCK_MONOTONIC) - wall,
             seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
  }
}

inline int run_cases(int argc, char **argv, const std::map<std::string, void (*)()> &cases) {
  for (int i = 1; i < argc; i++) {
    REQUIRE(cases.count(argv[i]));
    cases.at(argv[i])();
    OK(hipGetLastError());
    OK(hipDeviceSynchronize());
    printf("%s passed\n", argv[i]);
    fflush(stdout);
  }
  // HIP 7's exit handlers destroy what its own thread may still be using to release finished
  // launches, and it then crashes.
  _Exit(0);
}

#define CASE(name) {#name, name}
