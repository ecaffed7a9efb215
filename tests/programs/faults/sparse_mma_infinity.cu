// An infinity in B reaches only the sums of mma.sp whose row of A selects it. Two products share their
// A and add up in a loop, in one round of which B has infinities.
#include <cmath>
#include <cstdio>

constexpr unsigned ONES = 0x3c003c00, INFINITIES = 0x7c007c00;
constexpr int ROUNDS = 3;

__device__ void multiply(float (&d)[4], unsigned a, unsigned b, unsigned metadata) {
  asm("mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%5,%5}, {%0,%1,%2,%3}, %6, 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a), "r"(b), "r"(metadata));
}

__global__ void kernel(float (*out)[2][4], unsigned (*b)[2][32], unsigned a, unsigned metadata, int rounds) {
  float left[4] = {}, right[4] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    multiply(left, a, b[round][0][threadIdx.x], metadata);
    multiply(right, a, b[round][1][threadIdx.x], metadata);
  }
  for (int i = 0; i < 4; i++) out[threadIdx.x][0][i] = left[i], out[threadIdx.x][1][i] = right[i];
}

int main() {
  float(*out)[2][4];
  unsigned(*b)[2][32];
  if (cudaMallocManaged(&out, 32 * sizeof *out) || cudaMallocManaged(&b, ROUNDS * sizeof *b)) return 2;
  for (int round = 0; round < ROUNDS; round++)
    for (int lane = 0; lane < 32; lane++) b[round][0][lane] = ONES, b[round][1][lane] = 0x40004000;
  // Rows 2 and 3 of a four, in column 5 of the right product.
  b[1][1][4 * 5 + 1] = INFINITIES;
  // The upper rows of A select the first two of each four, and the lower rows the last two.
  kernel<<<1, 32>>>(out, b, ONES, 0xeeee4444, ROUNDS);
  if (cudaDeviceSynchronize()) return 2;
  int wrong = 0;
  for (int lane = 0; lane < 32; lane++)
    for (int side = 0; side < 2; side++)
      for (int i = 0; i < 4; i++) {
        int row = lane / 4 + i / 2 * 8, column = lane % 4 * 2 + i % 2;
        float expected = side == 1 && row >= 8 && column == 5 ? INFINITY : 8 * ROUNDS * (side + 1);
        if (out[lane][side][i] == expected) continue;
        printf("product %d, row %d, column %d: %g, not %g\n", side, row, column, out[lane][side][i], expected);
        wrong = 1;
      }
  return wrong;
}
