// A `.extern .shared` array that has a size and that no module defines is static shared memory; only
// `name[]` is dynamic. LLVM's NVPTX back end writes this form for a shared global with external linkage.
// Expects 512 static bytes and two separate arrays, with and without dynamic memory.
#include <cuda.h>
#include <stdio.h>

static const char ptx[] =
    ".version 7.1\n.target sm_80\n.address_size 64\n"
    ".extern .shared .align 4 .b8 first[256];\n"
    ".extern .shared .align 4 .b8 second[256];\n"
    ".visible .entry mirror(.param .u64 out) {\n"
    "  .reg .u32 t, u, a, b, x, y; .reg .u64 p, o;\n"
    "  mov.u32 t, %tid.x; mov.u32 a, first; mov.u32 b, second;\n"
    "  mad.lo.u32 x, t, 4, a; st.shared.u32 [x], t;\n"
    "  mad.lo.u32 y, t, 4, b; mul.lo.u32 u, t, 1000; st.shared.u32 [y], u;\n"
    "  bar.sync 0;\n"
    "  sub.u32 u, 63, t; mad.lo.u32 x, u, 4, a;\n"
    "  ld.shared.u32 x, [x]; ld.shared.u32 y, [y]; add.u32 x, x, y;\n"
    "  ld.param.u64 p, [out]; cvta.to.global.u64 p, p; mul.wide.u32 o, t, 4; add.u64 p, p, o;\n"
    "  st.global.u32 [p], x; ret;\n}\n";

#define MUST(call) do { CUresult r = call; if (r) { printf("%s = %d\n", #call, r); return 2; } } while (0)

int main(void) {
    CUcontext context; CUmodule module; CUfunction kernel; CUdeviceptr out;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&kernel, module, "mirror"));
    MUST(cuMemAlloc(&out, 256));
    int bytes;
    MUST(cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel));
    printf("static shared bytes: %d, expected 512\n", bytes);
    int failed = bytes != 512;
    for (unsigned dynamic = 0; dynamic <= 512; dynamic += 512) {
        unsigned got[64], wrong = 0;
        void *arguments[] = {&out};
        MUST(cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, dynamic, 0, arguments, 0));
        MUST(cuMemcpyDtoH(got, out, sizeof got));
        for (unsigned t = 0; t < 64; t++) wrong += got[t] != 63 - t + 1000 * t;
        printf("sharedMemBytes %u: %u of 64 wrong\n", dynamic, wrong);
        failed |= wrong != 0;
    }
    return failed;
}
