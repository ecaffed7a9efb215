// Goes through the core of the CUDA runtime and checks every value on the host. Does it twice,
// with a device reset between. Exits with 1 if a call fails, and with 2 if a value is wrong.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define TRY(call) succeed(call, #call)

static void succeed(cudaError_t error, const char *call) {
    if (error == cudaSuccess) return;
    std::printf("%s: %s\n", call, cudaGetErrorName(error));
    std::exit(1);
}

constexpr int THREADS = 128, BLOCKS = 8, COUNT = THREADS * BLOCKS;
static int checks_passed;

template <typename T, typename Expected>
static void check(const char *name, const T *device, int count, Expected expected) {
    TRY(cudaGetLastError());
    std::vector<T> values(count);
    TRY(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; i++) {
        if (values[i] == T(expected(i))) continue;
        std::printf("%s[%d] is %.17g, not %.17g\n", name, i, double(values[i]), double(expected(i)));
        std::exit(2);
    }
    checks_passed++;
}

template <typename T> static T *allocate() {
    T *memory;
    TRY(cudaMalloc(&memory, COUNT * sizeof(T)));
    TRY(cudaMemset(memory, 0, COUNT * sizeof(T)));
    return memory;
}

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct Line {
    char unused;
    double slope;
    float offset;
};

__host__ __device__ double evaluate(Line line, int i) {
    return sqrt(line.slope / (i + 1)) + sqrtf(float(i)) / line.offset;
}

__global__ void arithmetic(Line line, double *out) {
    out[thread_index()] = evaluate(line, thread_index());
}

// The array is indexed at run time, which puts it in local memory.
__host__ __device__ __noinline__ int collatz(long long n, int *last_digits) {
    int steps = 0;
    for (; n != 1; steps++) {
        last_digits[n % 10]++;
        n = n % 2 ? 3 * n + 1 : n / 2;
    }
    return steps;
}

__host__ __device__ int collatz_summary(int i) {
    int last_digits[10] = {};
    int steps = collatz(i + 1, last_digits);
    return steps * 1000 + last_digits[i % 10];
}

__global__ void calls(int *out) { out[thread_index()] = collatz_summary(thread_index()); }

__device__ int total = 1000;
__device__ int *where_total_is = &total;
__constant__ int weights[4];

__global__ void variables() { atomicAdd(where_total_is, weights[threadIdx.x % 4]); }

__global__ void reverse_blocks(int *out) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = thread_index();
    __syncthreads();
    out[thread_index()] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void warp_sums(unsigned *out) {
    unsigned sum = thread_index();
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    out[thread_index()] = sum ^ __ballot_sync(~0u, thread_index() % 3 == 0);
}

static unsigned expected_warp_sum(int i) {
    unsigned sum = 0, ballot = 0;
    for (int lane = 0, first = i / 32 * 32; lane < 32; lane++) {
        sum += first + lane;
        ballot |= unsigned((first + lane) % 3 == 0) << lane;
    }
    return sum ^ ballot;
}

__global__ void scale_and_add(int *values, int factor, int addend) {
    values[thread_index()] = values[thread_index()] * factor + addend;
}

// The second stream's kernel must see the first stream's work.
static void streams_and_events() {
    int *values = allocate<int>(), *pinned;
    TRY(cudaMallocHost(&pinned, COUNT * sizeof(int)));
    for (int i = 0; i < COUNT; i++) pinned[i] = i;
    cudaStream_t first, second;
    cudaEvent_t start, handover;
    TRY(cudaStreamCreate(&first));
    TRY(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    TRY(cudaEventCreate(&start));
    TRY(cudaEventCreate(&handover));

    TRY(cudaEventRecord(start, first));
    TRY(cudaMemcpyAsync(values, pinned, COUNT * sizeof(int), cudaMemcpyHostToDevice, first));
    scale_and_add<<<BLOCKS, THREADS, 0, first>>>(values, 3, 1);
    TRY(cudaEventRecord(handover, first));
    TRY(cudaStreamWaitEvent(second, handover));
    scale_and_add<<<BLOCKS, THREADS, 0, second>>>(values, 5, 2);
    TRY(cudaStreamSynchronize(second));
    float milliseconds;
    TRY(cudaEventElapsedTime(&milliseconds, start, handover));
    check("streams", values, COUNT, [](int i) { return (i * 3 + 1) * 5 + 2; });

    TRY(cudaEventDestroy(start));
    TRY(cudaEventDestroy(handover));
    TRY(cudaStreamDestroy(first));
    TRY(cudaStreamDestroy(second));
    TRY(cudaFreeHost(pinned));
    TRY(cudaFree(values));
}

static void check_everything() {
    double *reals = allocate<double>();
    Line line = {0, 2.5, 7.0f};
    arithmetic<<<BLOCKS, THREADS>>>(line, reals);
    check("arithmetic", reals, COUNT, [&](int i) { return evaluate(line, i); });

    int *integers = allocate<int>();
    calls<<<BLOCKS, THREADS>>>(integers);
    check("calls", integers, COUNT, collatz_summary);

    int *total_address, host_weights[4] = {1, 2, 3, 4};
    TRY(cudaGetSymbolAddress(reinterpret_cast<void **>(&total_address), total));
    check("initialiser", total_address, 1, [](int) { return 1000; });
    TRY(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
    variables<<<BLOCKS, THREADS>>>();
    check("variables", total_address, 1, [](int) { return 1000 + COUNT / 4 * 10; });

    reverse_blocks<<<BLOCKS, THREADS, THREADS * sizeof(int)>>>(integers);
    check("shared memory", integers, COUNT, [](int i) { return i ^ (THREADS - 1); });

    unsigned *sums = allocate<unsigned>();
    warp_sums<<<BLOCKS, THREADS>>>(sums);
    check("warps", sums, COUNT, expected_warp_sum);

    streams_and_events();
}

int main() {
    int devices, version;
    cudaDeviceProp properties;
    TRY(cudaGetDeviceCount(&devices));
    TRY(cudaGetDeviceProperties(&properties, 0));
    TRY(cudaRuntimeGetVersion(&version));
    std::printf("runtime %d.%d on %s\n", version / 1000, version % 1000 / 10, properties.name);

    check_everything();
    TRY(cudaDeviceReset());
    check_everything();
    std::printf("%d checks passed\n", checks_passed);
}
