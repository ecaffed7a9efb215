// One thread starts CUDA, and another uses the context and ends the process with output unflushed.
// The argument names the one that starts it: "worker" or "main".
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static CUcontext context;

static void *start(void *unused) {
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)) exit(2);
    return unused;
}

static void *finish(void *unused) {
    CUdeviceptr block;
    if (cuCtxSetCurrent(context) || cuMemAlloc(&block, 64) || cuMemFree(block)) exit(3);
    puts("ending");
    exit(0);
}

int main(int count, char **arguments) {
    int worker_starts = count > 1 && !strcmp(arguments[1], "worker");
    pthread_t worker;
    if (!worker_starts) start(NULL);
    pthread_create(&worker, NULL, worker_starts ? start : finish, NULL);
    pthread_join(worker, NULL);
    finish(NULL);
}
