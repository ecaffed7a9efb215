// Goes through the runtime's calls for memory, streams and graphs, each of which reaches the driver
// in a way of its own. Exits with 1 if a call fails, and with 2 if a value is wrong.

#include <cstdio>
#include <cstdlib>
#include <thread>

#define TRY(call) fails_with(cudaSuccess, call, #call)
#define FAILS(error, call) fails_with(error, call, #call)
#define CHECK(condition) check(condition, #condition)

static void fails_with(cudaError_t expected, cudaError_t error, const char *call) {
    cudaGetLastError();
    if (error == expected) return;
    std::printf("%s: %s\n", call, cudaGetErrorName(error));
    std::exit(1);
}

static void check(bool holds, const char *condition) {
    if (holds) return;
    std::printf("not true: %s\n", condition);
    std::exit(2);
}

// Its decimal digits show which launches ran, and in what order.
__managed__ int digits = 9;

__global__ void append(int *value, int digit) { *value = *value * 10 + digit; }
__global__ void append_to_variable(int digit) { digits = digits * 10 + digit; }
__global__ void give_up() { __trap(); }

static int take_digits() {
    TRY(cudaDeviceSynchronize());
    int taken = digits;
    digits = 0;
    return taken;
}

static cudaMemoryType type_of(const void *pointer) {
    cudaPointerAttributes attributes;
    TRY(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void kinds_of_memory() {
    static int registered[1024];
    int *device, *pinned, *managed, *alias;
    TRY(cudaMalloc(&device, 4));
    TRY(cudaMallocHost(&pinned, 4));
    TRY(cudaMallocManaged(&managed, 4));
    CHECK(type_of(registered) == cudaMemoryTypeUnregistered);
    TRY(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
    TRY(cudaHostGetDevicePointer(&alias, registered, 0));
    CHECK(type_of(device) == cudaMemoryTypeDevice && type_of(managed) == cudaMemoryTypeManaged);
    CHECK(type_of(pinned) == cudaMemoryTypeHost && type_of(registered) == cudaMemoryTypeHost);

    int *views[] = {device, pinned, managed, alias};
    TRY(cudaMemset(device, 0, 4));
    for (int i = 0; i < 4; i++) {
        if (i > 0) TRY(cudaMemcpy(views[i], views[i - 1], 4, cudaMemcpyDefault));
        append<<<1, 1>>>(views[i], i + 1);
    }
    TRY(cudaDeviceSynchronize());
    CHECK(*pinned == 12 && *managed == 123 && registered[0] == 1234);
    TRY(cudaHostUnregister(registered));
    TRY(cudaFree(managed));
    FAILS(cudaErrorMemoryAllocation, cudaMalloc(&device, size_t(1) << 50));
}

static void boxes() {
    cudaPitchedPtr device;
    char host[2][3][5] = {};
    TRY(cudaMalloc3D(&device, make_cudaExtent(5, 3, 2)));
    TRY(cudaMemset3D(device, 1, make_cudaExtent(5, 3, 2)));
    TRY(cudaMemset3D(device, 2, make_cudaExtent(4, 2, 2)));
    TRY(cudaMemcpy2D(device.ptr, device.pitch, "ab", 1, 1, 2, cudaMemcpyHostToDevice));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = device;
    copy.dstPtr = make_cudaPitchedPtr(host, 5, 5, 3);
    copy.extent = make_cudaExtent(5, 3, 2);
    copy.kind = cudaMemcpyDeviceToHost;
    TRY(cudaMemcpy3D(&copy));
    CHECK(host[0][0][0] == 'a' && host[0][1][0] == 'b' && host[0][2][0] == 1);
    CHECK(host[1][1][3] == 2 && host[1][1][4] == 1 && host[1][2][3] == 1);
}

static cudaGraph_t capture(cudaStream_t stream, int digit) {
    cudaGraph_t graph;
    int *scratch, *variable;
    TRY(cudaGetSymbolAddress(reinterpret_cast<void **>(&variable), digits));
    TRY(cudaMallocAsync(&scratch, 4, stream));
    CHECK(type_of(scratch) == cudaMemoryTypeDevice);
    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TRY(cudaMemsetAsync(scratch, 0, 4, stream));
    append<<<1, 1, 0, stream>>>(scratch, digit);
    TRY(cudaMemcpyAsync(variable, scratch, 4, cudaMemcpyDefault, stream));
    TRY(cudaLaunchHostFunc(stream, [](void *) { digits++; }, nullptr));
    append_to_variable<<<1, 1, 0, stream>>>(digit);
    TRY(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void graphs() {
    cudaStream_t stream;
    cudaGraphExec_t executable;
    TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cudaGraph_t graph = capture(stream, 1);
    TRY(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    TRY(cudaGraphLaunch(executable, stream));
    CHECK(take_digits() == 21);

#if CUDART_VERSION >= 12000
    cudaGraphExecUpdateResultInfo info;
    TRY(cudaGraphExecUpdate(executable, capture(stream, 4), &info));
#else
    cudaGraphExecUpdateResult result;
    cudaGraphNode_t culprit;
    TRY(cudaGraphExecUpdate(executable, capture(stream, 4), &culprit, &result));
#endif
    TRY(cudaGraphLaunch(executable, stream));
    CHECK(take_digits() == 54);

    cudaGraphNode_t nodes[5], added;
    size_t count = 5;
    cudaKernelNodeParams parameters;
    TRY(cudaGraphGetNodes(graph, nodes, &count));
    TRY(cudaGraphKernelNodeGetParams(nodes[4], &parameters));
    CHECK(parameters.func == reinterpret_cast<void *>(append_to_variable));
    int digit = 7;
    void *arguments[] = {&digit};
    parameters.kernelParams = arguments;
    TRY(cudaGraphAddKernelNode(&added, graph, &nodes[4], 1, &parameters));
    TRY(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    TRY(cudaGraphLaunch(executable, stream));
    CHECK(take_digits() == 217);
}

static void functions() {
    cudaFuncAttributes attributes;
    int grid, block;
    TRY(cudaFuncSetAttribute(append, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    TRY(cudaFuncSetCacheConfig(append, cudaFuncCachePreferShared));
    TRY(cudaFuncGetAttributes(&attributes, append));
    CHECK(attributes.maxDynamicSharedSizeBytes == 60000 && attributes.ptxVersion >= 50);
    TRY(cudaOccupancyMaxPotentialBlockSize(&grid, &block, append));
    CHECK(grid > 0 && block == attributes.maxThreadsPerBlock);
    append<<<1, 2000>>>(nullptr, 0);
    CHECK(cudaGetLastError() != cudaSuccess);
}

int main() {
    // A managed variable can be the first thing that a program touches.
    CHECK(digits == 9);
    std::thread([] { append_to_variable<<<1, 1>>>(8); }).join();
    CHECK(take_digits() == 98);
    kinds_of_memory();
    boxes();
    graphs();
    functions();

    give_up<<<1, 1>>>();
    FAILS(cudaErrorLaunchFailure, cudaDeviceSynchronize());
    TRY(cudaDeviceReset());
    boxes();
    std::puts("all services work");
}
