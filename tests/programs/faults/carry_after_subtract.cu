// One carry flag serves add and sub. A subtraction is a + ~b + CF, so CF = 1 means "no borrow":
// 7-3 leaves CF 1 and 3-7 leaves CF 0; subc 10-4 gives 6 with CF set and 5 with CF clear.
#include <cstdio>

__global__ void flags(unsigned *out, unsigned seven, unsigned three) {
    unsigned set = seven != 0, clear = seven == 0;
#define FLAG_AFTER(o, a, b) asm volatile("{ .reg .u32 t; sub.cc.u32 t, %1, %2; addc.u32 %0, 0, 0; }" : "=r"(o) : "r"(a), "r"(b))
#define SUBC_WITH(o, f) asm volatile("{ .reg .u32 t; add.cc.u32 t, %1, -1; subc.u32 %0, 10, 4; }" : "=r"(o) : "r"(f))
    FLAG_AFTER(out[0], seven, three);
    FLAG_AFTER(out[1], three, seven);
    SUBC_WITH(out[2], set);
    SUBC_WITH(out[3], clear);
    // A chain of subtractions alone must not change: 0:3 - 0:7 has a high word of all ones.
    asm volatile("{ .reg .u32 t; sub.cc.u32 t, %1, %2; subc.u32 %0, 0, 0; }" : "=r"(out[4]) : "r"(three), "r"(seven));
}

int main() {
    const unsigned want[5] = {1, 0, 6, 5, 0xffffffffu};
    unsigned got[5], *out;
    if (cudaMalloc(&out, sizeof got)) return 2;
    flags<<<1, 1>>>(out, 7, 3);
    if (cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost)) return 2;
    int wrong = 0;
    for (int i = 0; i < 5; i++)
        if (got[i] != want[i]) wrong = 1, printf("case %d: expected %#x, got %#x\n", i, want[i], got[i]);
    return wrong;
}
