// Linked with squares.cu, this makes a program of two PTX modules.
__global__ void nothing() {}
