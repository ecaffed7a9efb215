// Three corners of .ftz: cvt.rp.ftz.f16.f32 keeps a subnormal operand, and a product and a reciprocal
// that round up to the smallest normal number are flushed.
#include <cstdio>

__global__ void corners(unsigned *out, unsigned zero) {
    unsigned short half;
    float product, reciprocal;
    asm("cvt.rp.ftz.f16.f32 %0, %1;" : "=h"(half) : "f"(__uint_as_float(zero + 0x1000)));
    asm("mul.rn.ftz.f32 %0, %1, %2;" : "=f"(product) : "f"(__uint_as_float(zero + 0x800000)), "f"(__uint_as_float(zero + 0x3f7fffff)));
    asm("rcp.rp.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(__uint_as_float(zero + 0x7e800001)));
    out[0] = half, out[1] = __float_as_uint(product), out[2] = __float_as_uint(reciprocal);
}

int main() {
    const unsigned want[3] = {1, 0, 0};
    unsigned got[3], *out;
    if (cudaMalloc(&out, sizeof got)) return 2;
    corners<<<1, 1>>>(out, 0);
    if (cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost)) return 2;
    int wrong = 0;
    for (int i = 0; i < 3; i++)
        if (got[i] != want[i]) wrong = 1, printf("case %d: expected %#x, got %#x\n", i, want[i], got[i]);
    return wrong;
}
