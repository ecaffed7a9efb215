// Starts cuSPARSE, and prints which releases of HIP are then loaded.
#include <dlfcn.h>
#include <stdio.h>
int cusparseCreate(void **);
int main(void) {
  void *handle;
  int status = cusparseCreate(&handle);
  int six = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD) != NULL;
  int seven = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD) != NULL;
  printf("status %d, HIP 6 loaded: %d, HIP 7 loaded: %d\n", status, six, seven);
  return status == 0 && six && seven;
}
