// Makes cubins with NVRTC and nvJitLink, and prints what the kernel in each makes of 5.
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define OK(call)                                                                                   \
  if (int status = int(call)) fprintf(stderr, "%s gave %d\n", #call, status), exit(1)

using Options = std::vector<const char *>;

struct Input {
  nvJitLinkInputType type;
  std::string bytes;
};

Input compile(const char *source, nvJitLinkInputType type, Options options) {
  nvrtcProgram program;
  size_t size;
  bool is_cubin = type == NVJITLINK_INPUT_CUBIN;
  options.push_back("--gpu-architecture=sm_80");
  OK(nvrtcCreateProgram(&program, source, "source.cu", 0, nullptr, nullptr));
  OK(nvrtcCompileProgram(program, options.size(), options.data()));
  OK((is_cubin ? nvrtcGetCUBINSize : nvrtcGetLTOIRSize)(program, &size));
  std::string bytes(size, 0);
  OK((is_cubin ? nvrtcGetCUBIN : nvrtcGetLTOIR)(program, &bytes[0]));
  return {type, bytes};
}

std::string link(std::vector<Input> inputs, Options options) {
  nvJitLinkHandle linker;
  size_t size;
  options.push_back("-arch=sm_80");
  OK(nvJitLinkCreate(&linker, options.size(), options.data()));
  for (auto &input : inputs)
    OK(nvJitLinkAddData(linker, input.type, input.bytes.data(), input.bytes.size(), "input"));
  OK(nvJitLinkComplete(linker));
  OK(nvJitLinkGetLinkedCubinSize(linker, &size));
  std::string cubin(size, 0);
  OK(nvJitLinkGetLinkedCubin(linker, &cubin[0]));
  return cubin;
}

void run(const char *name, const std::string &cubin) {
  CUmodule module;
  CUfunction kernel;
  int *value;
  void *arguments[] = {&value};
  OK(cubin.compare(0, 4, "\177ELF"));
  OK(cuModuleLoadData(&module, cubin.data()));
  OK(cuModuleGetFunction(&kernel, module, "kernel"));
  OK(cuMemAllocHost((void **)&value, sizeof *value));
  *value = 5;
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  OK(cuCtxSynchronize());
  printf("%s %d\n", name, *value);
}

int main() {
  CUcontext context;
  OK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  const char *whole = R"(extern "C" __global__ void kernel(int *p) { *p += 1; })";
  const char *caller = R"(__device__ int f(int); extern "C" __global__ void kernel(int *p) { *p = f(*p); })";
  const char *callee = "__device__ int factors[] = {3, 7}; __device__ int f(int x) { return x * factors[x % 2]; }";
  auto object = [](auto source) { return compile(source, NVJITLINK_INPUT_CUBIN, {"-rdc=true"}); };
  auto ir = [](auto source) { return compile(source, NVJITLINK_INPUT_LTOIR, {"-rdc=true", "-dlto"}); };
  run("compiled", compile(whole, NVJITLINK_INPUT_CUBIN, {}).bytes);
  run("linked", link({object(caller), object(callee)}, {}));
  run("optimised", link({ir(caller), ir(callee)}, {"-lto"}));
  run("mixed", link({ir(caller), object(callee)}, {"-lto"}));
}
