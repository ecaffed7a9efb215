// The 64-bit bfe and bfi use all 32 bits of the position and the length: bfe at 256 is 0, bfe of
// length 256 is the value, bfi at 256 is the base, and bfi of length 256 is the field.
#include <cstdio>
typedef unsigned long long u64;

__global__ void fields(u64 *out, u64 value, unsigned big) {
    asm("bfe.u64 %0, %1, %2, 8;" : "=l"(out[0]) : "l"(value), "r"(big));
    asm("bfe.u64 %0, %1, 0, %2;" : "=l"(out[1]) : "l"(value), "r"(big));
    asm("bfi.b64 %0, %1, 0, %2, 8;" : "=l"(out[2]) : "l"(value), "r"(big));
    asm("bfi.b64 %0, %1, 0, 0, %2;" : "=l"(out[3]) : "l"(value), "r"(big));
}

int main() {
    const u64 value = 0x0123456789abcdef, want[4] = {0, value, 0, value};
    u64 got[4], *out;
    if (cudaMalloc(&out, sizeof got)) return 2;
    fields<<<1, 1>>>(out, value, 256);
    if (cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost)) return 2;
    int wrong = 0;
    for (int i = 0; i < 4; i++)
        if (got[i] != want[i]) wrong = 1, printf("case %d: expected %#llx, got %#llx\n", i, want[i], got[i]);
    return wrong;
}
