// As a program with several back ends does, opens the HIP that its argument names before cuInit.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
    if (count < 2 || !dlopen(arguments[1], RTLD_NOW)) return 2;
    printf("status %d\n", cuInit(0));
    return 0;
}
