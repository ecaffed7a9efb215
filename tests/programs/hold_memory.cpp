// hold_memory MIB PROGRAM [ARGUMENT...]: runs a program while this process holds that much memory
// on each device, and exits as the program did.

#include <cuda.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    if (int status = (call)) std::exit(std::printf("%s gave %d\n", #call, status))

int main(int, char **argv) {
    int count;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    for (int index = 0; index < count; index++) {
        CUdevice device;
        CUcontext context;
        CUdeviceptr memory;
        CHECK(cuDeviceGet(&device, index));
        CHECK(cuDevicePrimaryCtxRetain(&context, device));
        CHECK(cuCtxSetCurrent(context));
        CHECK(cuMemAlloc(&memory, std::atoll(argv[1]) << 20));
    }
    pid_t child;
    int outcome;
    CHECK(posix_spawnp(&child, argv[2], nullptr, nullptr, argv + 2, environ));
    return waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 1;
}
