// A pool that grows inside one reserved range, by pieces of unequal size, as ggml's does.
// The arguments are the sizes in MiB.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#define CHECK(call) do { CUresult r = call; if (r) { printf("piece %d: %s gave %d\n", i, #call, r); return 1; } } while (0)
int main(int argc, char **argv) {
  char *usual[] = {"", "2", "4", "2", "8", "6"};
  if (argc == 1) argc = 6, argv = usual;
  int i = 0;
  CUcontext context;
  CUdeviceptr base;
  size_t used = 0;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuMemAddressReserve(&base, 1ull << 35, 0, 0, 0));
  CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
  CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
  CUmemAccessDesc access = {.location = device, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  for (i = 1; i < argc; i++) {
    size_t size = (size_t)atoi(argv[i]) << 20;
    CUmemGenericAllocationHandle piece;
    unsigned back = 0;
    CHECK(cuMemCreate(&piece, size, &kind, 0));
    CHECK(cuMemMap(base + used, size, 0, piece, 0));
    CHECK(cuMemRelease(piece));
    CHECK(cuMemSetAccess(base + used, size, &access, 1));
    CHECK(cuMemsetD32(base + used, i, 1));
    CHECK(cuMemcpyDtoH(&back, base + used, 4));
    if (back != (unsigned)i) return printf("piece %d holds %u\n", i, back), 1;
    used += size;
  }
  CHECK(cuMemUnmap(base, used));
  CHECK(cuMemAddressFree(base, 1ull << 35));
  puts("ok");
  return 0;
}
