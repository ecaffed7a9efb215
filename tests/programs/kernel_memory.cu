// Memory that kernels get for themselves: the heap, the stack, and that of cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <stdio.h>
#include <string.h>

__managed__ int *kept;
__managed__ int result;

__global__ void allocate(size_t bytes) {
    kept = (int *)malloc(bytes);
    if (kept) kept[bytes / 4 - 1] = 42;
    result = kept != nullptr;
}

__global__ void release(size_t bytes) {
    result = kept[bytes / 4 - 1];
    free(kept);
}

__global__ void use_stack(int words) {
    volatile int *room = (int *)alloca(words * 4);
    room[0] = 1;
    room[words - 1] = 2;
    result = room[0] + room[words - 1];
}

__global__ void sum_in_tiles() {
    namespace cg = cooperative_groups;
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, int(threadIdx.x), cg::plus<int>());
    if (threadIdx.x == 127) result = sum;
}

static void report(const char *step) {
    cudaError_t status = cudaDeviceSynchronize();
    if (status == cudaSuccess) printf("%s: %d\n", step, result);
    else printf("%s: %s\n", step, cudaGetErrorName(status));
}

int main(int argc, char **argv) {
    const size_t large = 12 << 20;
    if (strcmp(argv[1], "heap") == 0) {
        allocate<<<1, 1>>>(large);
        report("beyond the default");
        cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20);
        allocate<<<1, 1>>>(large);
        report("within the limit");
        printf("%s\n", cudaGetErrorName(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20)));
        release<<<1, 1>>>(large);
        report("in the next kernel");
        release<<<1, 1>>>(large);
        report("freed twice");
    } else if (strcmp(argv[1], "stack") == 0) {
        cudaDeviceSetLimit(cudaLimitStackSize, 8192);
        use_stack<<<1, 1>>>(1500);
        report("within the limit");
        use_stack<<<1, 1>>>(30000);
        report("beyond it");
    } else {
        sum_in_tiles<<<1, 128>>>();
        report("second tile");
    }
}
