// Starts the driver and loads the module in the file argv[1], printing each call's result and
// the JIT error buffer. Exits with 1 at the first error.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

static char error_log[4096];

static void report(const char *call, CUresult result) {
    const char *name = "an error with no name";
    cuGetErrorName(result, &name);
    std::printf("%s: %s\n%s", call, name, error_log);
    if (result != CUDA_SUCCESS) std::exit(1);
}

int main(int argc, char **argv) {
    report("cuInit", cuInit(0));
    if (argc < 2) return 0;

    CUdevice device;
    CUcontext context;
    report("cuDeviceGet", cuDeviceGet(&device, 0));
    report("cuDevicePrimaryCtxRetain", cuDevicePrimaryCtxRetain(&context, device));
    report("cuCtxSetCurrent", cuCtxSetCurrent(context));

    std::ifstream file(argv[1], std::ios::binary);
    std::string image(std::istreambuf_iterator<char>(file), {});
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {error_log, reinterpret_cast<void *>(sizeof error_log)};
    CUmodule module;
    report("cuModuleLoadDataEx", cuModuleLoadDataEx(&module, image.c_str(), 2, options, values));
}
