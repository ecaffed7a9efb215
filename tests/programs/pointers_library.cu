#include "pointers.cuh"

static __constant__ int factor = 7;
static __device__ __noinline__ int scale(int x) { return x * factor; }
static __device__ __noinline__ int factorial(int x) { return x < 2 ? 1 : factorial(x - 1) * x % 1000; }
static __device__ Operation *operations[] = {scale, factorial};

struct Square : Shape {
    int side = 5;
    __device__ int area() const override { return side * side; }
};

static __global__ void make_shape(Shape **place) { *place = new Square; }
static __global__ void take_count(Operation **place) { *place = count; }
static __global__ void apply(Operation *operation, int x, int *out) { *out = operation(x); }

Operation *library_operation(int index) {
    Operation *operation;
    cudaMemcpyFromSymbol(&operation, operations, sizeof operation, index * sizeof operation);
    return operation;
}

void library_makes_shape(Shape **place) { make_shape<<<1, 1>>>(place); }
void library_takes_count(Operation **place) { take_count<<<1, 1>>>(place); }
void library_applies(Operation *operation, int x, int *out) { apply<<<1, 1>>>(operation, x, out); }
