// Prints the folder in which the software GPU shows its kernel driver's files.
#include <dlfcn.h>
#include <stdio.h>

int main() {
  void *runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  const char *root = ((const char *(*)())dlsym(runtime, "zluda_sim_sysfs_root"))();
  return root ? puts(root) < 0 : 1;
}
