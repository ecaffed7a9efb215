// The half of a separately compiled program that linked_main.cu calls.
#include "linked.cuh"

__device__ int calls;
__constant__ int factors[2] = {1, 1};
static __device__ int secret = 22;

static __device__ __noinline__ int helper(int value) { return value * factors[1]; }

__device__ int scale(int value) {
    atomicAdd(&calls, 1);
    return helper(value) + next_ticket();
}

struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};

__device__ Shape *new_square(int side) { return new Square(side); }

static __global__ void reveal() { secret += 100; }

int library_secret() {
    int value = 0;
    reveal<<<1, 1>>>();
    cudaMemcpyFromSymbol(&value, secret, sizeof value);
    return value;
}
