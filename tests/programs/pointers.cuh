// What the two files of the program with function pointers share. They are not linked with -rdc.
typedef int Operation(int);

struct Shape {
    __device__ virtual int area() const = 0;
    __device__ virtual ~Shape() {}
};

// Each file has a copy of its own.
static __device__ int calls;
static __device__ __noinline__ int count(int step) { return calls += step; }

Operation *library_operation(int index);
void library_makes_shape(Shape **place);
void library_takes_count(Operation **place);
void library_applies(Operation *operation, int x, int *out);
