// Copies to the GPU, and prints the first status that is not success.
#include <cuda.h>
#include <stdio.h>

int main(void) {
    CUcontext context;
    CUdeviceptr block;
    char bytes[256] = {0};
    CUresult status = cuInit(0);
    if (!status) status = cuDevicePrimaryCtxRetain(&context, 0);
    if (!status) status = cuCtxSetCurrent(context);
    if (!status) status = cuMemAlloc(&block, sizeof bytes);
    if (!status) status = cuMemcpyHtoD(block, bytes, sizeof bytes);
    printf("survived, with status %d\n", status);
    return 0;
}
