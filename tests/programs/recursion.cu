// Recursion of several shapes. Each goes as deep as its frames, which `ptxas -v` gives for sm_80, fit
// in CUDA's stack, and is compared with the CPU. With an argument, each goes far too deep.
#include <alloca.h>
#include <stdio.h>

#define BOTH __host__ __device__ __noinline__
#ifdef __CUDACC_DEBUG__
#define FRAME(optimised, debug) debug
#else
#define FRAME(optimised, debug) optimised
#endif

typedef unsigned Step(unsigned depth, const unsigned *p);
const int THREADS = 96, WORDS = 512;

BOTH unsigned plain(unsigned depth, const unsigned *p) {
    return depth ? (plain(depth - 1, p) ^ *p) * 5 + depth : *p;
}

BOTH unsigned live_values(unsigned depth, const unsigned *p) {
    unsigned v[40];
    for (int i = 0; i < 40; i++) v[i] = ((const volatile unsigned *)p)[i + depth % 64];
    unsigned sum = depth ? live_values(depth - 1, p) : 1;
    for (int i = 0; i < 40; i++) sum = sum * v[i] + i;
    return sum;
}

__host__ __device__ __forceinline__ unsigned churn(const unsigned *p) {
    unsigned v[120], sum = 0;
    for (int i = 0; i < 120; i++) v[i] = p[i];
    for (unsigned round = 0; round < p[1] % 3; round++) {
#pragma unroll
        for (int i = 0; i < 120; i++) v[i] = v[i] * v[(i + 1) % 120] + round;
    }
    for (int i = 0; i < 120; i++) sum ^= v[i];
    return sum;
}

// Only the deepest call needs its registers, and every frame has room to save them.
BOTH unsigned spills(unsigned depth, const unsigned *p) {
    return depth ? spills(depth - 1, p) / 3 + 1 : churn(p);
}

BOTH unsigned local_array(unsigned depth, const unsigned *p) {
    unsigned a[16];
    for (int i = 0; i < 16; i++) a[i] = p[i] + depth;
    unsigned below = depth ? local_array(depth - 1, p) : *p;
    return a[below % 16] + below;
}

BOTH unsigned look_up(const unsigned *p) {
    volatile unsigned a[128];
#pragma unroll 1
    for (int i = 0; i < 128; i++) a[i] = p[i] * i;
    return a[*p % 128];
}

// The array is on the stack once.
BOTH unsigned large_leaf(unsigned depth, const unsigned *p) {
    return depth ? large_leaf(depth - 1, p) / 3 + depth : look_up(p);
}

BOTH unsigned many_registers(const unsigned *p) { return churn(p); }

// The registers of the function at the bottom are saved once.
BOTH unsigned busy_leaf(unsigned depth, const unsigned *p) {
    return depth ? busy_leaf(depth - 1, p) / 3 + depth : many_registers(p);
}

BOTH Step odd;
BOTH unsigned mutual(unsigned depth, const unsigned *p) { return depth ? odd(depth - 1, p) / 3 + *p : 1; }
BOTH unsigned odd(unsigned depth, const unsigned *p) { return depth ? mutual(depth - 1, p) / 5 ^ depth : 2; }

BOTH Step indirect;
BOTH unsigned detour(unsigned depth, const unsigned *p) { return depth ? indirect(depth - 1, p) / 7 + *p : 3; }
BOTH unsigned indirect(unsigned depth, const unsigned *p) {
    Step *volatile next = (*p + depth) % 2 ? indirect : detour;
    return depth ? next(depth - 1, p) / 3 + depth : *p;
}

BOTH unsigned allocates(unsigned depth, const unsigned *p) {
    volatile unsigned *room = (unsigned *)alloca(4 + *p % 2 * 4);
    *room = *p + depth;
    return depth ? allocates(depth - 1, p) * 3 + *room : 0;
}

// The callee's frame comes after the allocation, which grows until there is no room for it.
BOTH unsigned calls_after_alloca(unsigned depth, const unsigned *p) {
    unsigned sum = 0;
    for (unsigned i = 0; i <= depth; i++) {
        volatile unsigned *room = (unsigned *)alloca(64 + *p % 2 * 4);
        *room = i;
        sum += look_up(p) + *room;
    }
    return sum;
}

template <Step step> __global__ void kernel(unsigned *out, unsigned depth, const unsigned *in) {
    out[threadIdx.x] = step(depth - threadIdx.x % 2, in + threadIdx.x);
}

static bool too_deep;

// `once` is the part of the stack that does not grow with the depth.
template <Step step> void check(const char *name, unsigned frame, unsigned once = 0) {
    unsigned *in, *out;
    cudaMallocManaged(&in, WORDS * 4);
    cudaMallocManaged(&out, THREADS * 4);
    for (unsigned i = 0; i < WORDS; i++) in[i] = i * 2654435761u >> 7;
    size_t limit;
    cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    unsigned depth = too_deep ? 100000 : (limit - once) / frame - 1, wrong = 0;
    kernel<step><<<1, THREADS>>>(out, depth, in);
    cudaDeviceSynchronize();
    cudaError_t status = cudaGetLastError();
    for (int i = 0; i < THREADS && !status; i++) wrong += out[i] != step(depth - i % 2, in + i);
    printf("%s in %zu: %s\n", name, limit, status ? cudaGetErrorName(status) : wrong ? "wrong" : "right");
    if (status) cudaDeviceReset();
}

#define CHECK(step, ...) check<step>(#step, __VA_ARGS__)

int main(int argc, char **argv) {
    too_deep = argc > 1;
    CHECK(plain, FRAME(24, 32));
    CHECK(live_values, FRAME(176, 200));
    CHECK(spills, FRAME(264, 504));
    CHECK(local_array, FRAME(136, 104));
    CHECK(large_leaf, FRAME(16, 24), FRAME(536, 512));
    CHECK(busy_leaf, FRAME(16, 24), FRAME(248, 480));
    CHECK(mutual, FRAME(24 + 16, 32 + 24) / 2);
    CHECK(indirect, FRAME(24, 32));
    CHECK(allocates, FRAME(24, 40) + 8);
    CHECK(calls_after_alloca, 72, 512 + FRAME(0, 56));
    if (too_deep) return 0;
    cudaDeviceSetLimit(cudaLimitStackSize, 48 << 10);
    CHECK(plain, FRAME(24, 32));
    // Four times this is more than a thread can have.
    cudaDeviceSetLimit(cudaLimitStackSize, 100 << 10);
    CHECK(plain, FRAME(24, 32));
}
