// Runs the kernel "staged" of a PTX file in one block, and prints a hash of what it wrote.
#include <cstdio>
#include <cstdlib>
int main(int argc, char **argv) {
  if (argc != 4) return 2;
  unsigned threads = atoi(argv[2]), words = threads * atoi(argv[3]), rounds = 2, hash = 0, *gate;
  float *data;
  cudaLibrary_t library;
  cudaKernel_t kernel;
  if (cudaMallocManaged(&data, 4 * words) || cudaMalloc(&gate, 4) || cudaMemset(gate, 0, 4)) return 2;
  for (unsigned i = 0; i < words; i++) data[i] = (i % 251 + 1) * 1e-6f;
  if (cudaLibraryLoadFromFile(&library, argv[1], 0, 0, 0, 0, 0, 0) || cudaLibraryGetKernel(&kernel, library, "staged")) return 1;
  void *arguments[] = {&data, &gate, &rounds};
  if (cudaLaunchKernel((void *)kernel, 1, threads, arguments) || cudaDeviceSynchronize()) return 1;
  for (unsigned i = 0; i < words; i++) hash = hash * 31 + ((unsigned *)data)[i];
  printf("%08x\n", hash);
}
