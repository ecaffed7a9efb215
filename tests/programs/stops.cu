// A fault in one thread must end the whole grid. Each case prints its name, its error, and whether any
// thread did what it must not. The context is then reset, and has to work again.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda/barrier>

struct Memory {
  int zero, ticket, flag, started;
  // Set by a thread that got past a barrier which the failed one never reached.
  int escaped;
};
using Kernel = void (*)(Memory *);

#define CASE(name) __global__ void name(Memory *m)
__device__ void escape(Memory *m) { *(volatile int *)&m->escaped = 1; }
__device__ void wait_for(int *flag) { while (!*(volatile int *)flag) {} }
__device__ bool is(Memory *m, unsigned thread) { return threadIdx.x == thread + m->zero; }

// Gives the others time to start waiting.
__device__ bool false_later() {
  for (auto start = clock64(); clock64() - start < 20000000;) {}
  return false;
}

CASE(grid) {
  if (blockIdx.x == 1 && is(m, 0)) assert(false_later());
  cooperative_groups::this_grid().sync();
  escape(m);
}

CASE(chain) {
  if (threadIdx.x) return;
  if (blockIdx.x == 0) assert(false_later()), m->flag = 1;
  else wait_for(&m->flag), escape(m);
}

CASE(named) {
  if (threadIdx.x / 32 == 1) assert(false_later());
  if (threadIdx.x < 64) {
    asm volatile("bar.sync 1, 64;");
    escape(m);
  }
}

CASE(guard) {
  if (is(m, 0)) __trap();
  __syncthreads();
  escape(m);
}

CASE(whole_warp) {
  if (threadIdx.x / 32 == m->zero + 2) __trap();
  __syncthreads();
  escape(m);
}

CASE(tally) {
  assert(!is(m, 40));
  if (__syncthreads_count(threadIdx.x % 2) != 1000) escape(m);
}

CASE(object) {
  __shared__ uint64_t state;
  auto *barrier = reinterpret_cast<cuda::barrier<cuda::thread_scope_block> *>(&state);
  if (threadIdx.x == 0) init(barrier, blockDim.x);
  __syncthreads();
  assert(!is(m, 33));
  barrier->arrive_and_wait();
  escape(m);
}

__device__ __noinline__ void check_apart(bool holds) { assert(holds); }
__device__ __forceinline__ void check_in_place(bool holds) { assert(holds); }

CASE(called) {
  check_apart(!is(m, 200)), check_apart(!is(m, 70));
  __syncthreads();
  escape(m);
}

CASE(inlined) {
  if (threadIdx.x % 2) check_in_place(!is(m, 7));
  __syncthreads();
  escape(m);
}

__device__ __noinline__ int synchronise_deeply(Memory *m, int depth) {
  if (depth == 0) return assert(!is(m, 5)), 1;
  int below = synchronise_deeply(m, depth - 1);
  __syncthreads();
  escape(m);
  return below * depth + threadIdx.x;
}

CASE(barrier_in_callee) { m->ticket = synchronise_deeply(m, m->zero + 2); }

CASE(in_loop) {
  for (int round = 0; round < m->zero + 9; round++) {
    __syncthreads();
    if (threadIdx.x > 32) assert(round != 5 || !is(m, 50));
    __syncthreads();
    if (round >= 5) escape(m);
  }
}

CASE(before_loop) {
  assert(!is(m, 50));
  for (int round = 0; round < m->zero + 9; round++) __syncthreads(), escape(m);
}

CASE(between_loops) {
  for (int round = 0; round < gridDim.x; round++) __syncthreads();
  assert(!is(m, 50));
  for (int round = 0; round < blockDim.x; round++) __syncthreads(), escape(m);
}

// One warp leaves the loop a round before the others.
CASE(after_loop) {
  for (int round = 0; round < m->zero + (threadIdx.x < 32 ? 3 : 4); round++) {
    __syncthreads();
    if (round == 3) escape(m);
  }
  assert(!is(m, 2));
}

// The warps are at different instructions, and one leaves its loop first.
CASE(specialised) {
  if (threadIdx.x < 32) {
    for (int round = 0; round < m->zero + 3; round++) asm volatile("bar.sync 0;");
    assert(!is(m, 3));
  } else {
    for (int round = 0; round < m->zero + 5; round++) {
      asm volatile("barrier.sync 0;");
      if (round >= 3) escape(m);
    }
  }
}

CASE(on_the_way_out) {
  if (threadIdx.x % 32 >= 30) {
    assert(!is(m, 31));
    return;
  }
  __syncthreads();
  escape(m);
}

CASE(same_warp_waits) {
  if (threadIdx.x == 9) assert(false_later()), m->flag = 1;
  else wait_for(&m->flag), escape(m);
}

CASE(one_waits_for_all) {
  if (blockIdx.x == 0) return assert(false_later());
  if (threadIdx.x == 0) wait_for(&m->flag);
  __syncthreads();
  escape(m);
}

CASE(endless) {
  if (blockIdx.x == 0 && is(m, 0)) assert(false_later());
  for (;;) atomicAdd(&m->ticket, 1);
}

CASE(endless_but_for_a_trap) {
  for (int round = 0;; round++) {
    atomicAdd(&m->ticket, 1);
    if (round == 3 && is(m, 4)) __trap();
  }
}

CASE(prints) {
  if (blockIdx.x == 0 && is(m, 3)) {
    for (int line = 0; line < m->zero + 2; line++) printf("last words %d\n", line);
    __trap();
  }
  __syncthreads();
  if (blockIdx.x == 0) escape(m);
}

CASE(shares) {
  extern __shared__ int shared[];
  shared[threadIdx.x] = m->zero;
  if (is(m, 64)) __trap();
  __syncthreads();
  if (!shared[blockDim.x - 1 - threadIdx.x]) escape(m);
}

CASE(shares_with_callee) {
  extern __shared__ int shared[];
  shared[threadIdx.x] = m->zero;
  check_apart(!is(m, 200)), check_apart(!is(m, 70));
  __syncthreads();
  if (!shared[blockDim.x - 1 - threadIdx.x]) escape(m);
}

CASE(seated) {
  unsigned multiprocessor;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  if (multiprocessor < 1000 && is(m, 0)) __trap();
  __syncthreads();
  escape(m);
}

__device__ __noinline__ int descend(int depth) { return depth ? descend(depth - 1) * 3 + descend(depth / 2) : 1; }

CASE(overflows) {
  if (is(m, 1)) m->ticket = descend(m->zero + 1000000);
  __syncthreads();
  escape(m);
}

CASE(frees) {
  if (is(m, 1)) free(m);
  __syncthreads();
  escape(m);
}

CASE(strays) {
  if (is(m, 1)) reinterpret_cast<void (*)(Memory *)>(m->zero + 8)(m);
  __syncthreads();
  escape(m);
}

CASE(waits) {
  if (threadIdx.x == 0) *(volatile int *)&m->started = 1, wait_for(&m->flag);
  __syncthreads();
  escape(m);
}

CASE(fails) { wait_for(&m->started), assert(m->zero); }

// It waits and checks, so that what a fault left behind would stop it.
CASE(works) {
  assert(!m->zero);
  __syncthreads();
  if (threadIdx.x == 0 && blockIdx.x == 0) false_later(), *(volatile int *)&m->flag = 1;
  else if (threadIdx.x == 32) wait_for(&m->flag);
  __syncthreads();
  if (threadIdx.x == 0) ((volatile int *)m)[1 + 2 * blockIdx.x] = 1;
}

struct Case {
  const char *name;
  Kernel kernel;
  int blocks = 2, shared = 0;
};

#define NAMED(kernel) #kernel, kernel
const Case CASES[] = {
    {NAMED(grid)}, {NAMED(chain)}, {NAMED(named)}, {NAMED(guard)}, {NAMED(whole_warp)},
    {NAMED(tally)}, {NAMED(object)}, {NAMED(called)}, {NAMED(inlined)}, {NAMED(barrier_in_callee)},
    {NAMED(in_loop)}, {NAMED(before_loop)}, {NAMED(between_loops)}, {NAMED(specialised)},
    {NAMED(on_the_way_out)}, {NAMED(same_warp_waits)}, {NAMED(one_waits_for_all)}, {NAMED(endless)},
    {NAMED(endless_but_for_a_trap)}, {NAMED(prints)}, {NAMED(overflows)}, {NAMED(frees)}, {NAMED(strays)},
    // More blocks than there are seats, and windows of memory.
    {NAMED(seated), 2000}, {"shares_beyond_the_chip", shares, 200, 100 << 10},
    {"shares_the_whole_chip", shares, 2, 64 << 10}, {NAMED(shares_with_callee), 2, 1 << 10},
    {"another_stream", waits}, {NAMED(after_loop)},
};

// It outlasts the reset, which is what waits for the last thread.
alignas(4096) Memory memory;

Memory *fresh_memory() {
  Memory *m;
  memory = {};
  cudaHostRegister(&memory, sizeof memory, cudaHostRegisterMapped);
  cudaHostGetDevicePointer(&m, &memory, 0);
  return m;
}

cudaError_t launch(const Case &it, Memory *m) {
  void *arguments[] = {&m};
  if (it.kernel == grid) return cudaLaunchCooperativeKernel((void *)grid, it.blocks, 96, arguments);
  if (it.kernel != waits) {
    cudaFuncSetAttribute(it.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, it.shared);
    return cudaLaunchKernel((void *)it.kernel, it.blocks, 96, arguments, it.shared);
  }
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaFuncAttributes loaded;
  cudaFuncGetAttributes(&loaded, fails);
  cudaLaunchKernel((void *)waits, it.blocks, 96, arguments, 0, first);
  return cudaLaunchKernel((void *)fails, 1, 1, arguments, 0, second);
}

int main(int argc, char **argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const Case &it : CASES) {
    bool is_wanted = argc == 1;
    for (int i = 1; i < argc; i++) is_wanted |= !strcmp(argv[i], it.name);
    if (!is_wanted) continue;
    Memory *m = fresh_memory();
    cudaError_t launched = launch(it, m), ended = cudaDeviceSynchronize();
    cudaDeviceReset();
    printf("%s: %s, %d escaped\n", it.name, cudaGetErrorName(launched ? launched : ended), memory.escaped);
  }
  Memory *m = fresh_memory();
  works<<<2, 96>>>(m);
  cudaError_t ended = cudaDeviceSynchronize();
  printf("works: %s, %d blocks\n", cudaGetErrorName(ended), memory.ticket + memory.started);
}
