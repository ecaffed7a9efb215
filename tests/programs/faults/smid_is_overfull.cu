// Scratch space for each multiprocessor is sized by occupancy and indexed by %smid. So no more blocks
// than that may have one %smid at a time, and blocks that wait for each other must still all run.
#include <cstdio>

struct State {
  int peak, misplaced, arrived, done, live[1024], reached[8192];
};

__device__ __noinline__ unsigned smid() {
  unsigned number;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(number));
  return number;
}

__device__ void await(int *word, int value) {
  while (atomicAdd(word, 0) < value) __nanosleep(200);
}

// What the first thread of a block waits for while it counts as live.
enum Wait { ALL_OTHERS, PREVIOUS_BLOCK, WHOLE_GRID, NOTHING };

__global__ void kernel(State *state, unsigned multiprocessors, char wait) {
  __shared__ unsigned first;
  unsigned count, own = smid();
  asm("mov.u32 %0, %%nsmid;" : "=r"(count));
  if (threadIdx.x == 0) first = own;
  __syncthreads();
  if (own != first || own >= count || count != multiprocessors) atomicAdd(&state->misplaced, 1);
  if (threadIdx.x || own >= count) return;
  int block = blockIdx.y * gridDim.x + blockIdx.x, blocks = gridDim.x * gridDim.y;
  atomicMax(&state->peak, atomicAdd(state->live + own, 1) + 1);
  atomicAdd(&state->arrived, 1);
  // A few blocks outlast the rest. Nothing promises that the rest start meanwhile, so they give up.
  if (wait == ALL_OTHERS && block % multiprocessors == 0)
    for (auto end = clock64() + 2000000000; atomicAdd(&state->arrived, 0) < blocks && clock64() < end;)
      __nanosleep(200);
  if (wait == PREVIOUS_BLOCK && block) await(state->reached + block - 1, 1);
  if (wait == WHOLE_GRID) await(&state->arrived, blocks);
  if (wait == NOTHING) __nanosleep(2000);
  atomicExch(state->reached + block, 1);
  atomicSub(state->live + own, 1);
  atomicAdd(&state->done, 1);
}

static State *state;
static int multiprocessors;

// Launches `rounds` times what the device holds, in each of `streams`.
static bool holds(const char *name, char wait, int threads, int shared, int rounds, int streams) {
  int occupancy;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&occupancy, kernel, threads, shared);
  cudaMemset(state, 0, sizeof *state);
  dim3 grid(multiprocessors, occupancy * rounds);
  void *arguments[] = {&state, &multiprocessors, &wait};
  for (int i = 0; i < streams; i++) {
    cudaStream_t stream = nullptr;
    if (streams > 1) cudaStreamCreate(&stream);
    if (wait == WHOLE_GRID) cudaLaunchCooperativeKernel(kernel, grid, threads, arguments, shared, stream);
    else cudaLaunchKernel(kernel, grid, threads, arguments, shared, stream);
  }
  static State got;
  if (cudaMemcpy(&got, state, sizeof got, cudaMemcpyDeviceToHost)) return false;
  printf("%s: %d blocks had one number, of %d allowed; %d threads were misplaced\n", name, got.peak,
         occupancy, got.misplaced);
  return got.peak <= occupancy && !got.misplaced && got.done == int(grid.x * grid.y) * streams;
}

int main() {
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  if (cudaMalloc(&state, sizeof *state)) return 2;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 80 << 10);
  bool right = holds("slow blocks", ALL_OTHERS, 1024, 0, 2, 1);
  right &= holds("small blocks", ALL_OTHERS, 1, 0, 2, 1);
  right &= holds("a chain with much shared memory", PREVIOUS_BLOCK, 33, 40 << 10, 4, 1);
  right &= holds("more shared memory than the chip has", PREVIOUS_BLOCK, 64, 80 << 10, 3, 1);
  right &= holds("a cooperative launch", WHOLE_GRID, 256, 0, 1, 1);
  right &= holds("three streams", NOTHING, 64, 20 << 10, 2, 3);
  return !right;
}
