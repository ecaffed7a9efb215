// Kernels that call another file's functions through pointers.
#include <stdio.h>

#include "pointers.cuh"

static __constant__ int factor = 2;
static __device__ __noinline__ int scale(int x) { return x * factor; }
static __managed__ Operation *own_scale = scale;

static __global__ void take_count(Operation **place) { *place = count; }
static __global__ void apply(Operation *operation, int x, int *out) { *out = operation(x); }

static __global__ void apply_by_lane(Operation *even, Operation *odd, int *out) {
    atomicAdd(out, (threadIdx.x % 2 ? odd : even)(threadIdx.x));
}

static __global__ void compare(Operation **pointers, int *out) {
    *out = (pointers[0] == count) * 10 + (pointers[1] == count);
}

static __global__ void use_and_delete(Shape **shape, int *out) {
    *out = (*shape)->area();
    delete *shape;
}

static int *out;

static void report(const char *step) {
    cudaError_t status = cudaDeviceSynchronize();
    if (status == cudaSuccess) printf("%s: %d\n", step, *out);
    else printf("%s: %s\n", step, cudaGetErrorName(status));
    *out = 0;
}

int main() {
    Operation **counts;
    Shape **shape;
    cudaMallocManaged(&out, sizeof *out);
    cudaMallocManaged(&counts, 2 * sizeof *counts);
    cudaMalloc(&shape, sizeof *shape);

    Operation *own = own_scale;
    apply<<<1, 1>>>(own, 3, out);
    report("own");
    Operation *theirs = library_operation(0);
    apply<<<1, 1>>>(theirs, 3, out);
    report("from a symbol");
    apply<<<1, 1>>>(library_operation(1), 6, out);
    report("recursive");
    library_applies(own, 4, out);
    report("the other way");
    apply_by_lane<<<1, 4>>>(own, theirs, out);
    report("both in one warp");

    take_count<<<1, 1>>>(counts);
    library_takes_count(counts + 1);
    compare<<<1, 1>>>(counts, out);
    report("equal");
    apply<<<1, 1>>>(counts[0], 100, out);
    apply<<<1, 1>>>(counts[1], 20, out);
    library_applies(counts[1], 3, out);
    report("their counter");
    library_applies(counts[0], 1, out);
    report("our counter");

    library_makes_shape(shape);
    use_and_delete<<<1, 1>>>(shape, out);
    report("virtual");
}
