// Prints from kernels. `same` prints the same calls on the device and then on the host.
#include <assert.h>
#include <stdio.h>
#include <string.h>

__host__ __device__ void conversions(int seed) {
    char unterminated[3] = {'a', 'b', char('c' + seed)};
    printf("plain, 100%%\n");
    printf("%d %5u|%-5x|%#o %+05i %c\n", -7 + seed, 42u, 255, 8, 3, 'z');
    printf("%hd %hhu %ld %llu %zu\n", short(-2), (unsigned char)250, -5000000000L, ~0ULL, sizeof(int));
    printf("%d %f %.2e %10.3g|%a\n", 1, 1.5f + seed, 12345.678, 0.000123456, 0.5);
    printf("%s|%8s|%.3s|%.*s|%*d|%-*d|\n", "text", "right", unterminated, 2, unterminated, 4, 1, 4, 2);
    printf("%p\n", (void *)0x1234);
}

__global__ void same(int seed) { conversions(seed); }

__global__ void many(int round) {
    if (threadIdx.x % 3 != 1) printf("round %d block %d thread %d\n", round, blockIdx.x, threadIdx.x);
}

__global__ void failing() { assert(threadIdx.x != 5 || blockIdx.x != 1); }

__global__ void long_lines() {
    __shared__ char line[8192];
    for (int n = threadIdx.x; n < 8192; n += blockDim.x) line[n] = n < 8191 ? 'x' : 0;
    __syncthreads();
    printf("%s\n", line);
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "same") == 0) {
        printf("device\n");
        same<<<1, 1>>>(0);
        if (cudaDeviceSynchronize() != cudaSuccess) return 1;
        printf("host\n");
        conversions(0);
    } else if (strcmp(argv[1], "many") == 0) {
        for (int round = 0; round < 2; round++) many<<<3, 70>>>(round);
        return cudaDeviceReset();
    } else if (strcmp(argv[1], "long") == 0) {
        many<<<1, 1>>>(0);
        cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 10 << 20);
        long_lines<<<9, 128>>>();
        return cudaDeviceSynchronize();
    } else {
        failing<<<2, 8>>>();
        printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    }
}
