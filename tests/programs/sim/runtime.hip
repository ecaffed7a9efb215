// Uses each service of the HSA runtime through AMD's HIP.
#include "check.h"

#include <dlfcn.h>
#include <hip/hip_cooperative_groups.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <unistd.h>

constexpr uint32_t GARBAGE = 0xfffbffad;
constexpr size_t MIB = 1 << 20;

extern "C" __global__ void add(uint32_t *values, uint32_t count, uint32_t amount) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;
}

extern "C" __global__ void wait_for(uint32_t *flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM))
    __builtin_amdgcn_s_sleep(1);
}

static void add_to(uint32_t *values, uint32_t count, uint32_t amount, hipStream_t stream = 0) {
  add<<<(count + 255) / 256, 256, 0, stream>>>(values, count, amount);
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static uint32_t *pinned_zeros(size_t count) {
  uint32_t *values;
  OK(hipHostMalloc(&values, count * 4));
  std::fill_n(values, count, 0);
  return values;
}

static void describe() {
  int count;
  OK(hipGetDeviceCount(&count));
  for (int i = 0; i < count; i++) {
    hipDeviceProp_t it;
    OK(hipGetDeviceProperties(&it, i));
    printf("%s, %s, bus %d, %zu MiB, integrated %d\n", it.gcnArchName, it.name, it.pciBusID,
           it.totalGlobalMem / MIB, it.integrated);
  }
}

// HIP takes another road for each of these sizes.
static void copies() {
  for (size_t size : {size_t(1), size_t(4099), size_t(70001), 3 * MIB + 5}) {
    auto bytes = tabulate(size, [](size_t i) { return uint8_t(scramble(i)); });
    Buffer<uint8_t> first(bytes), second(size);
    REQUIRE(first.read() == bytes);
    size_t part = std::min(size, size_t(70001));
    OK(hipMemcpy(second.data, first.data, part, hipMemcpyDeviceToDevice));
    OK(hipMemset(second.data + part / 3, 0x5a, part / 3));
    std::fill_n(bytes.begin() + part / 3, part / 3, 0x5a);
    REQUIRE(std::equal(bytes.begin(), bytes.begin() + part, second.read().begin()));
  }
}

static void rectangles() {
  uint32_t *host = pinned_zeros(64 * 40);
  for (int i = 0; i < 64 * 40; i++) host[i] = scramble(i);
  Buffer<uint32_t> device(std::vector<uint32_t>(48 * 40));
  OK(hipMemcpy2D(device.data + 2, 48 * 4, host + 3, 64 * 4, 20 * 4, 30, hipMemcpyHostToDevice));
  auto result = device.read();
  for (int y = 0; y < 40; y++)
    for (int x = 0; x < 48; x++)
      REQUIRE_EQUAL(result[y * 48 + x], y < 30 && x >= 2 && x < 22 ? host[y * 64 + x + 1] : 0);
}

static void fresh_memory() {
  for (size_t size : {size_t(64), 5 * MIB, 1024 * MIB}) {
    Buffer<uint32_t> buffer(size / 4);
    for (size_t index : {size_t(0), size / 8, size / 4 - 1}) {
      uint32_t value;
      OK(hipMemcpy(&value, buffer.data + index, 4, hipMemcpyDeviceToHost));
      REQUIRE_EQUAL(value, GARBAGE);
    }
  }
}

static void exhaustion() {
  size_t before, during, after, total;
  OK(hipMemGetInfo(&before, &total));
  void *second;
  {
    Buffer<char> most(total / 4 * 3);
    OK(hipMemGetInfo(&during, &total));
    REQUIRE_EQUAL(before - during, most.count);
    REQUIRE_EQUAL(hipMalloc(&second, total / 2), hipErrorOutOfMemory);
    REQUIRE_EQUAL(hipGetLastError(), hipErrorOutOfMemory);
  }
  OK(hipMemGetInfo(&after, &total));
  REQUIRE_EQUAL(after, before);
  Buffer<char> now_it_fits(total / 2);
}

static void host_memory() {
  std::vector<uint32_t> registered(1000, 1);
  uint32_t *pinned = pinned_zeros(1000), *mapped, *managed;
  OK(hipHostRegister(registered.data(), 4000, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void **)&mapped, registered.data(), 0));
  OK(hipMallocManaged(&managed, 4000));
  std::fill_n(managed, 1000, 2);
  for (uint32_t *values : {pinned, mapped, managed}) add_to(values, 1000, 10);
  OK(hipDeviceSynchronize());
  for (int i = 0; i < 1000; i++)
    REQUIRE(pinned[i] == 10 && registered[i] == 11 && managed[i] == 12);
  OK(hipHostUnregister(registered.data()));
}

// Maps two physical blocks side by side, and the first of them once more behind them.
static uint32_t *map_blocks(size_t size, hipMemAccessFlags flags) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location.type = hipMemLocationTypeDevice;
  hipMemAccessDesc access = {properties.location, flags};
  char *start;
  OK(hipMemAddressReserve((void **)&start, 3 * size, 0, nullptr, 0));
  hipMemGenericAllocationHandle_t blocks[2];
  for (auto &block : blocks) OK(hipMemCreate(&block, size, &properties, 0));
  for (int i = 0; i < 3; i++) {
    OK(hipMemMap(start + i * size, size, 0, blocks[i % 2], 0));
    OK(hipMemSetAccess(start + i * size, size, &access, 1));
  }
  return (uint32_t *)start;
}

static void virtual_memory() {
  uint32_t *words = map_blocks(4096, hipMemAccessFlagsProtReadWrite), value;
  add_to(words + 1, 2047, 7);
  for (int index : {1, 1024, 2047, 2048, 2049}) {
    OK(hipMemcpy(&value, words + index, 4, hipMemcpyDeviceToHost));
    REQUIRE_EQUAL(value, index == 2048 ? GARBAGE : GARBAGE + 7);
  }
  for (int i = 0; i < 3; i++) OK(hipMemUnmap(words + i * 1024, 4096));
  OK(hipMemAddressFree(words, 3 * 4096));
}

// A kernel that waits for another stream's kernel ends only if queues really run side by side.
static void streams() {
  hipStream_t waiter = new_stream(), follower = new_stream(), releaser = new_stream();
  uint32_t *flag = pinned_zeros(1), *result = pinned_zeros(1);
  Buffer<uint32_t> value(std::vector<uint32_t>{5});
  hipEvent_t start, end;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&end));
  OK(hipEventRecord(start, waiter));
  wait_for<<<1, 1, 0, waiter>>>(flag);
  add_to(value.data, 1, 1, waiter);
  OK(hipEventRecord(end, waiter));
  OK(hipStreamWaitEvent(follower, end));
  OK(hipMemcpyAsync(result, value.data, 4, hipMemcpyDeviceToHost, follower));
  OK(hipEventSynchronize(start));
  usleep(30000);
  REQUIRE_EQUAL(hipStreamQuery(follower), hipErrorNotReady);
  REQUIRE_EQUAL(*result, 0);
  add_to(flag, 1, 1, releaser);
  OK(hipStreamSynchronize(follower));
  REQUIRE_EQUAL(*result, 6);
  float milliseconds;
  OK(hipEventElapsedTime(&milliseconds, start, end));
  REQUIRE(milliseconds >= 30);
  (void)hipGetLastError();
  for (hipStream_t stream : {waiter, follower, releaser}) OK(hipStreamDestroy(stream));
}

static void host_functions() {
  hipStream_t stream = new_stream();
  uint32_t *value = pinned_zeros(1);
  for (int i = 0; i < 10; i++) {
    add_to(value, 1, 1, stream);
    OK(hipLaunchHostFunc(stream, [](void *it) { *(uint32_t *)it *= 2; }, value));
  }
  OK(hipStreamSynchronize(stream));
  REQUIRE_EQUAL(*value, 2046);
}

static void stream_values() {
  hipStream_t stream = new_stream();
  uint64_t *signal;
  uint32_t *result = pinned_zeros(1);
  OK(hipExtMallocWithFlags((void **)&signal, 8, hipMallocSignalMemory));
  __atomic_store_n(signal, 0, __ATOMIC_SEQ_CST);
  OK(hipStreamWaitValue64(stream, signal, 3, hipStreamWaitValueGte));
  OK(hipStreamWriteValue32(stream, result, 9, 0));
  usleep(10000);
  REQUIRE_EQUAL(*result, 0);
  __atomic_store_n(signal, 4, __ATOMIC_SEQ_CST);
  OK(hipStreamSynchronize(stream));
  REQUIRE_EQUAL(*result, 9);
}

static void graphs() {
  hipStream_t stream = new_stream();
  Buffer<uint32_t> values(300);
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipMemset(values.data, 0, 1200));
  OK(hipDeviceSynchronize());
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int amount : {1, 10, 100}) add_to(values.data, 300, amount, stream);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  REQUIRE(values.read() == std::vector<uint32_t>(300, 333));
}

// More packets than a ring holds, from threads whose streams share queues.
static void many_launches() {
  std::vector<std::thread> threads;
  for (uint32_t launches : {17000, 500, 500, 500, 500, 500})
    threads.emplace_back([launches] {
      hipStream_t stream = new_stream();
      uint32_t *value = pinned_zeros(1);
      for (uint32_t i = 0; i < launches; i++) add<<<1, 1, 0, stream>>>(value, 1, 1);
      OK(hipStreamSynchronize(stream));
      REQUIRE_EQUAL(*value, launches);
    });
  for (auto &thread : threads) thread.join();
}

__device__ int table[3] = {1, 20, 300};
__device__ int *pointer_into_table = &table[2];
__constant__ int factor;

__global__ void use_variables() { table[0] = *pointer_into_table * factor + table[1]; }

static void variables() {
  int value = 7;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(factor), &value, 4));
  use_variables<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(table), 4));
  REQUIRE_EQUAL(value, 2120);
}

__global__ void greet(const char *word) {
  if (threadIdx.x == 33) printf("%s from block %d: %.2f\n", word, blockIdx.x, 1.5 * blockIdx.x);
}

static void device_printf() {
  Buffer<char> word(std::vector<char>{'h', 'i', 0});
  greet<<<4, 64>>>(word.data);
}

__global__ void sum_after_sync(uint32_t *parts, uint32_t *sums) {
  if (threadIdx.x == 0) parts[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) sums[blockIdx.x] = parts[0] + parts[gridDim.x - 1 - blockIdx.x];
}

// The largest grid that the occupancy calculation allows must be resident all at once.
static void grid_sync() {
  int per_processor, processors;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, sum_after_sync, 256, 0));
  OK(hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, 0));
  uint32_t blocks = per_processor * processors;
  Buffer<uint32_t> parts(blocks), sums(blocks);
  void *arguments[] = {&parts.data, &sums.data};
  OK(hipLaunchCooperativeKernel(sum_after_sync, blocks, 256, arguments, 0, 0));
  REQUIRE(sums.read() == tabulate(blocks, [&](size_t i) { return uint32_t(1 + blocks - i); }));
}

__global__ void count_up(uint32_t *counts) {
  uint32_t before = 0;
  while (blockIdx.x > 0 && !(before = __hip_atomic_load(counts + blockIdx.x - 1, __ATOMIC_ACQUIRE,
                                                        __HIP_MEMORY_SCOPE_AGENT)))
    __builtin_amdgcn_s_sleep(1);
  __hip_atomic_store(counts + blockIdx.x, before + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

// Each of more blocks than the device holds waits for the one before it, as in a one-pass scan.
static void chain() {
  Buffer<uint32_t> counts(std::vector<uint32_t>(20000, 0));
  count_up<<<counts.count, 1>>>(counts.data);
  REQUIRE(counts.read() == tabulate(counts.count, [](size_t i) { return uint32_t(i + 1); }));
}

// Passes values through every device, each of which also adds to the first one's memory.
static void peers() {
  int count;
  OK(hipGetDeviceCount(&count));
  Buffer<uint32_t> first(std::vector<uint32_t>(20000, 0));
  for (int device = 1; device < count; device++) {
    OK(hipSetDevice(device));
    Buffer<uint32_t> own(first.count);
    OK(hipMemcpyPeer(own.data, device, first.data, 0, first.count * 4));
    add_to(own.data, own.count, 100);
    OK(hipDeviceSynchronize());
    OK(hipMemcpyPeer(first.data, 0, own.data, device, first.count * 4));
    OK(hipDeviceEnablePeerAccess(0, 0));
    add_to(first.data, first.count, 1);
    OK(hipDeviceSynchronize());
  }
  OK(hipSetDevice(0));
  REQUIRE(count > 1 && first.read() == std::vector<uint32_t>(20000, 101 * (count - 1)));
}

// Keeps 256 MiB, and the GPU busy, until it is killed.
static void hold() {
  Buffer<char> held(256 * MIB);
  wait_for<<<1, 1>>>(pinned_zeros(1));
  puts("holding");
  fflush(stdout);
  pause();
}

static void overrun() {
  Buffer<uint32_t> values(1001);
  add_to(values.data, 1002, 1);
}

static void use_after_free() {
  uint32_t *values = Buffer<uint32_t>(1000).data;
  add_to(values, 1000, 1);
}

static void unmapped_host_memory() {
  std::vector<uint32_t> values(1000);
  add_to(values.data(), 1000, 1);
  OK(hipDeviceSynchronize());
}

static void read_only_mapping() { add_to(map_blocks(4096, hipMemAccessFlagsProtRead), 1, 1); }

static void peer_without_access() {
  Buffer<uint32_t> values(1000);
  OK(hipSetDevice(1));
  add_to(values.data, 1000, 1);
  OK(hipDeviceSynchronize());
}

extern "C" __global__ void trapping() { __builtin_trap(); }
static void trap() { trapping<<<1, 1>>>(); }

extern "C" __global__ void nonsense() { asm volatile(".long 0xbfff0000"); }
static void illegal_instruction() { nonsense<<<1, 1>>>(); }

extern "C" __global__ void host_maximum(int *value) {
  asm volatile(
#ifdef __gfx1030__
      "global_atomic_smax %0, %1, off"
#else
      "global_atomic_max_i32 %0, %1, off"
#endif
      ::"v"(value),
      "v"(7));
}
static void atomic_over_pcie() { host_maximum<<<1, 1>>>((int *)pinned_zeros(1)); }

static void unsupported() {
  // HIP 7 crashes when this fails under it, so it is called directly.
  using SetMask = int(const void *queue, uint32_t bits, const uint32_t *mask);
  auto set_mask = (SetMask *)dlsym(RTLD_DEFAULT, "hsa_amd_queue_cu_set_mask");
  REQUIRE(set_mask);
  for (int i = 0; i < 2; i++) REQUIRE(set_mask(nullptr, 0, nullptr) != 0);
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {CASE(describe),
                    CASE(copies),
                    CASE(rectangles),
                    CASE(fresh_memory),
                    CASE(exhaustion),
                    CASE(host_memory),
                    CASE(virtual_memory),
                    CASE(streams),
                    CASE(host_functions),
                    CASE(stream_values),
                    CASE(graphs),
                    CASE(many_launches),
                    CASE(variables),
                    CASE(device_printf),
                    CASE(grid_sync),
                    CASE(chain),
                    CASE(peers),
                    CASE(hold),
                    CASE(overrun),
                    CASE(use_after_free),
                    CASE(unmapped_host_memory),
                    CASE(read_only_mapping),
                    CASE(peer_without_access),
                    CASE(trap),
                    CASE(illegal_instruction),
                    CASE(atomic_over_pcie),
                    CASE(unsupported)});
}
