// Uses the parts of the HSA runtime that HIP seldom or never reaches. Runs one case.
#include "check.h"

#include <hsa/hsa_ext_amd.h>

#include <cstring>
#include <thread>
#include <unistd.h>

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t device_pool;
// Callbacks store what they were told here.
static hsa_signal_t told;

static hsa_signal_t new_signal(int64_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

static int64_t await_change(hsa_signal_t signal, int64_t from, uint64_t nanoseconds = UINT64_MAX) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_NE, from, nanoseconds,
                                   HSA_WAIT_STATE_ACTIVE);
}

static bool stays_pending(hsa_signal_t signal) { return await_change(signal, 1, 20000000) == 1; }

static hsa_queue_t *new_queue() {
  hsa_queue_t *queue;
  auto on_error = [](hsa_status_t it, hsa_queue_t *, void *) {
    hsa_signal_store_relaxed(told, it);
  };
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, nullptr, 0, 0, &queue));
  return queue;
}

// Returns the packet's completion signal.
template <typename Packet> static hsa_signal_t submit(hsa_queue_t *queue, Packet packet) {
  packet.completion_signal = new_signal(1);
  uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
  ((Packet *)queue->base_address)[index % queue->size] = packet;
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  return packet.completion_signal;
}

static void barriers() {
  hsa_queue_t *queue = new_queue();
  hsa_signal_t a = new_signal(1), b = new_signal(1), bits = new_signal(0x10);
  auto either =
      submit(queue, hsa_barrier_or_packet_t{HSA_PACKET_TYPE_BARRIER_OR, 0, 0, {a, {}, b}});
  auto both = submit(queue, hsa_barrier_and_packet_t{HSA_PACKET_TYPE_BARRIER_AND, 0, 0, {a, b}});
  auto masked = submit(queue, hsa_amd_barrier_value_packet_t{{HSA_PACKET_TYPE_VENDOR_SPECIFIC,
                                                              HSA_AMD_PACKET_TYPE_BARRIER_VALUE},
                                                             0,
                                                             bits,
                                                             3,
                                                             0xf,
                                                             HSA_SIGNAL_CONDITION_GTE});
  REQUIRE(stays_pending(either));
  hsa_signal_subtract_relaxed(b, 1);
  REQUIRE(await_change(either, 1) == 0 && stays_pending(both));
  hsa_signal_store_relaxed(a, 0);
  REQUIRE(await_change(both, 1) == 0 && stays_pending(masked));
  hsa_signal_add_relaxed(bits, 3);
  REQUIRE_EQUAL(await_change(masked, 1), 0);
  REQUIRE_EQUAL(hsa_queue_load_read_index_relaxed(queue), 3);
  OK(hsa_queue_destroy(queue));
  REQUIRE_EQUAL(hsa_queue_destroy(queue), HSA_STATUS_ERROR_INVALID_QUEUE);
}

// Kernels change signals by plain stores, and both waiters and handlers must notice.
static void plain_stores() {
  hsa_signal_t signal = new_signal(1);
  volatile int64_t *value;
  OK(hsa_amd_signal_value_pointer(signal, &value));
  auto handler = [](int64_t it, void *) { return hsa_signal_store_relaxed(told, it), false; };
  OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_GTE, 5, handler, nullptr));
  std::thread writer([&] { usleep(20000), *value = 7; });
  REQUIRE_EQUAL(await_change(signal, 1), 7);
  REQUIRE_EQUAL(await_change(told, 0), 7);
  writer.join();
}

static void bad_packet() {
  hsa_queue_t *queue = new_queue();
  auto dispatch = submit(queue, hsa_kernel_dispatch_packet_t{HSA_PACKET_TYPE_KERNEL_DISPATCH});
  auto next = submit(queue, hsa_barrier_and_packet_t{HSA_PACKET_TYPE_BARRIER_AND});
  REQUIRE_EQUAL(await_change(told, 0), HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  REQUIRE(stays_pending(dispatch) && stays_pending(next));
}

static void bad_copy() {
  auto handler = [](const hsa_amd_event_t *event, void *) {
    REQUIRE_EQUAL(event->event_type, HSA_AMD_GPU_MEMORY_FAULT_EVENT);
    hsa_signal_store_relaxed(told, event->memory_fault.virtual_address);
    return HSA_STATUS_SUCCESS;
  };
  OK(hsa_amd_register_system_event_handler(handler, nullptr));
  char *from, *to;
  OK(hsa_amd_memory_pool_allocate(device_pool, 200, 0, (void **)&from));
  OK(hsa_amd_memory_pool_allocate(device_pool, 100, 0, (void **)&to));
  hsa_signal_t start = new_signal(1), done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, gpu, from, gpu, 101, 1, &start, done));
  REQUIRE(stays_pending(done) && hsa_signal_load_relaxed(told) == 0);
  hsa_signal_store_relaxed(start, 0);
  REQUIRE(await_change(told, 0) == int64_t(to + 100) && stays_pending(done));
  REQUIRE_EQUAL(hsa_amd_memory_pool_free(to + 1), HSA_STATUS_ERROR_INVALID_ALLOCATION);
}

static void host_copy() {
  char from[] = "on the host", to[sizeof from] = {};
  hsa_signal_t start = new_signal(1), done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, cpu, from, cpu, sizeof from, 1, &start, done));
  REQUIRE(stays_pending(done) && to[0] == 0);
  hsa_signal_store_relaxed(start, 0);
  REQUIRE(await_change(done, 1) == 0 && strcmp(to, from) == 0);
  hsa_amd_profiling_async_copy_time_t time;
  OK(hsa_amd_profiling_get_async_copy_time(done, &time));
  REQUIRE(time.start > 0 && time.end >= time.start);
}

static uint64_t available() {
  uint64_t bytes;
  OK(hsa_agent_get_info(gpu, hsa_agent_info_t(HSA_AMD_AGENT_INFO_MEMORY_AVAIL), &bytes));
  return bytes;
}

static void shared_handles() {
  uint64_t before = available();
  hsa_amd_vmem_alloc_handle_t original, imported;
  int descriptor;
  char *start;
  OK(hsa_amd_vmem_address_reserve((void **)&start, 8192, 0, 0));
  OK(hsa_amd_vmem_handle_create(device_pool, 4096, MEMORY_TYPE_PINNED, 0, &original));
  OK(hsa_amd_vmem_export_shareable_handle(&descriptor, original, 0));
  OK(hsa_amd_vmem_import_shareable_handle(descriptor, &imported));
  OK(close(descriptor));
  OK(hsa_amd_vmem_map(start, 4096, 0, original, 0));
  REQUIRE_EQUAL(hsa_amd_vmem_map(start, 4096, 0, imported, 0), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  OK(hsa_amd_vmem_map(start + 4096, 4096, 0, imported, 0));
  for (auto handle : {original, imported}) OK(hsa_amd_vmem_handle_release(handle));
  hsa_amd_memory_access_desc_t access = {HSA_ACCESS_PERMISSION_RW, cpu};
  OK(hsa_amd_vmem_set_access(start, 8192, &access, 1));
  OK(hsa_memory_copy(start, "shared", 7));
  REQUIRE(strcmp(start + 4096, "shared") == 0);
  REQUIRE_EQUAL(before - available(), 4096);
  REQUIRE_EQUAL(hsa_amd_vmem_unmap(start, 8192), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  REQUIRE_EQUAL(hsa_amd_vmem_address_free(start, 8192), HSA_STATUS_ERROR_RESOURCE_FREE);
  for (char *mapping : {start, start + 4096}) OK(hsa_amd_vmem_unmap(mapping, 4096));
  OK(hsa_amd_vmem_address_free(start, 8192));
  REQUIRE_EQUAL(available(), before);
}

static void restart() {
  hsa_signal_t signal;
  OK(hsa_shut_down());
  REQUIRE_EQUAL(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
  REQUIRE_EQUAL(hsa_signal_create(0, 0, nullptr, &signal), HSA_STATUS_ERROR_NOT_INITIALIZED);
  OK(hsa_init());
  barriers();
}

int main(int, char **argv) {
  OK(hsa_init());
  OK(hsa_iterate_agents(
      [](hsa_agent_t it, void *) { return cpu = gpu, gpu = it, HSA_STATUS_SUCCESS; }, 0));
  auto first = [](hsa_amd_memory_pool_t it, void *) {
    return device_pool = it, HSA_STATUS_INFO_BREAK;
  };
  REQUIRE_EQUAL(hsa_amd_agent_iterate_memory_pools(gpu, first, nullptr), HSA_STATUS_INFO_BREAK);
  told = new_signal(0);
  std::map<std::string, void (*)()> cases = {CASE(barriers), CASE(plain_stores),   CASE(bad_packet),
                                             CASE(bad_copy), CASE(shared_handles), CASE(restart),
                                             CASE(host_copy)};
  cases.at(argv[1])();
  printf("%s passed\n", argv[1]);
}
