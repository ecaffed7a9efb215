// A load from one address for the whole warp must not run in a branch that no thread takes. Here the
// address is an unused null argument.
#include <cstdio>

__global__ void gather(const int *index, const int *table, const int *fallback, int *out) {
    int i = index[threadIdx.x], value;
    if (i >= 0) value = table[i] * 10;
    else value = *fallback;
    out[threadIdx.x] = value + (fallback != nullptr);
}

int main() {
    int *m;
    if (cudaMallocManaged(&m, 128 * sizeof(int))) return 2;
    for (int t = 0; t < 32; t++) m[t] = 31 - t, m[32 + t] = t;
    gather<<<1, 32>>>(m, m + 32, nullptr, m + 64);
    if (cudaError_t error = cudaDeviceSynchronize()) return printf("error %d\n", error), 1;
    for (int t = 0; t < 32; t++)
        if (m[64 + t] != 10 * (31 - t)) return puts("wrong values"), 1;
    return puts("ok"), 0;
}
