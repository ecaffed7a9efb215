// Preloaded, this makes the software GPU lose the stores to a new mapping for LATE_BY seconds: the
// mapping is wiped whenever the GPU is given work.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), #name))

static void *start;
static size_t length;
static double ready;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void wipe(void) {
    if (now() < ready) memset(start, 0, length);
}

int hsa_amd_vmem_set_access(void *address, size_t size, const void *changes, size_t count) {
    start = address, length = size, ready = now() + atof(getenv("LATE_BY"));
    return REAL(hsa_amd_vmem_set_access)(address, size, changes, count);
}

void hsa_signal_store_screlease(uint64_t doorbell, int64_t value) {
    wipe();
    REAL(hsa_signal_store_screlease)(doorbell, value);
}

int hsa_amd_memory_async_copy_on_engine(void *to, uint64_t to_agent, const void *from, uint64_t from_agent,
                                        size_t size, uint32_t count, const void *waits, uint64_t done,
                                        int engine, _Bool force) {
    wipe();
    return REAL(hsa_amd_memory_async_copy_on_engine)(to, to_agent, from, from_agent, size, count, waits, done,
                                                     engine, force);
}
