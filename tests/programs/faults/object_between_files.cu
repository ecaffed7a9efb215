// An object is made by a kernel of one source file, and used by a kernel of another, without -rdc.
// Its area() gives 12, though the two files number their functions differently. The other file is
// this one, compiled with -DMAKER.
#include <cstdio>
#include <new>
struct Aid { __device__ virtual int one() { return 1; } };
struct Box {
  int w = 3, h = 4;
  __device__ virtual int area() { return w * h; }
  __device__ virtual int perimeter() { return 2 * (w + h); }
};
void make(Box *place);
#ifdef MAKER
__global__ void make_aid(Aid *place) { new (place) Aid; }
__global__ void make_box(Box *place) { new (place) Box; }
void make(Box *place) { make_box<<<1, 1>>>(place); }
#else
__global__ void make_another(Box *place) { new (place) Box; }
__global__ void use(Box *box, int *out) { *out = box->area(); }
int main() {
  Box *box;
  int *out;
  cudaMalloc(&box, sizeof *box), cudaMallocManaged(&out, 4);
  make(box);
  use<<<1, 1>>>(box, out);
  cudaError_t error = cudaDeviceSynchronize();
  printf("expected 12, got %d (%s)\n", *out, cudaGetErrorName(error));
  return *out != 12;
}
#endif
