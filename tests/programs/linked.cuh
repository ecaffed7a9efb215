// Shared by the two halves of a program that is compiled with -rdc.
struct Shape {
    __device__ virtual int area() const = 0;
};

extern __device__ int calls;
extern __constant__ int factors[2];
__device__ int scale(int value);
__device__ Shape *new_square(int side);
int library_secret();

// Both halves have a copy, and the program has one counter.
inline __device__ __noinline__ int next_ticket() {
    static int ticket;
    return ++ticket;
}
