// Uses the GPU, and says whether a child then inherits what one did before.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    CUcontext context;
    CUdeviceptr block;
    if (system("env > before")) return 2;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&block, 64) || cuMemsetD8(block, 1, 64) || cuCtxSynchronize())
        return 3;
    if (!system("env | diff before -")) puts("the same");
    return 0;
}
