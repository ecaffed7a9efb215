// Sorts with CUB, at a size that takes its one-sweep kernel, in which a block waits for earlier ones.
// The argument is "keys", "pairs" or "wide-keys".
#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <random>
#include <string>
#include <vector>

const int COUNT = 8192;

template <class Key, bool HasValues> int sort() {
  Key *keys;
  int *values;
  if (cudaMallocManaged(&keys, 2 * COUNT * sizeof(Key)) || cudaMallocManaged(&values, 2 * COUNT * sizeof(int))) return 2;
  std::mt19937_64 random;
  std::vector<std::pair<Key, int>> expected;
  for (int i = 0; i < COUNT; i++) {
    // Equal keys show whether the sort is stable.
    keys[i] = i % 8 == 7 ? keys[random() % i] : Key(random()), values[i] = i;
    expected.push_back({keys[i], i});
  }
  std::sort(expected.begin(), expected.end());

  size_t bytes = 0;
  auto run = [&](void *work) {
    if constexpr (HasValues) return cub::DeviceRadixSort::SortPairs(work, bytes, keys, keys + COUNT, values, values + COUNT, COUNT);
    else return cub::DeviceRadixSort::SortKeys(work, bytes, keys, keys + COUNT, COUNT);
  };
  void *work;
  if (run(nullptr) || cudaMalloc(&work, bytes) || run(work) || cudaDeviceSynchronize()) return 2;
  int wrong = 0;
  for (int i = 0; i < COUNT; i++)
    wrong += keys[COUNT + i] != expected[i].first || (HasValues && values[COUNT + i] != expected[i].second);
  printf("%d of %d are out of place\n", wrong, COUNT);
  return wrong != 0;
}

int main(int argc, char **argv) {
  std::string kind = argc > 1 ? argv[1] : "";
  if (kind == "keys") return sort<int, false>();
  if (kind == "pairs") return sort<int, true>();
  if (kind == "wide-keys") return sort<long long, false>();
  return 2;
}
