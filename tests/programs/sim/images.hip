// HIP's textures and surfaces, through AMD's own device library and copy kernels.
#include "check.h"

#include <cmath>

// Not a multiple of any pitch alignment.
constexpr int WIDTH = 75, HEIGHT = 9, DEPTH = 3, COUNT = 256;

static hipTextureObject_t create(const hipResourceDesc &resource, hipTextureAddressMode mode,
                                 hipTextureFilterMode filter, bool normalised,
                                 hipTextureReadMode read = hipReadModeElementType) {
  hipTextureDesc description = {};
  for (auto &axis : description.addressMode) axis = mode;
  description.filterMode = filter;
  description.normalizedCoords = normalised;
  description.readMode = read;
  hipTextureObject_t texture;
  OK(hipCreateTextureObject(&texture, &resource, &description, nullptr));
  return texture;
}

template <typename T>
static hipResourceDesc array_of(const std::vector<T> &texels, int depth, unsigned flags = 0) {
  hipChannelFormatDesc format = hipCreateChannelDesc<T>();
  hipResourceDesc resource = {};
  resource.resType = hipResourceTypeArray;
  OK(hipMalloc3DArray(&resource.res.array.array, &format, {WIDTH, HEIGHT, size_t(depth)}, flags));
  hipMemcpy3DParms copy = {};
  copy.srcPtr = {(void *)texels.data(), WIDTH * sizeof(T), WIDTH, HEIGHT};
  copy.dstArray = resource.res.array.array;
  copy.extent = {WIDTH, HEIGHT, size_t(std::max(depth, 1))};
  copy.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&copy));
  return resource;
}

// Multiples of 1/8, so that weights are exact, which go beyond both edges.
static __host__ __device__ float place(int i, int axis, int size) {
  return int(scramble(3 * i + axis) % (24 * size)) / 8.0f - size + 0.125f;
}

__global__ void sample_2d(hipTextureObject_t texture, float scale_x, float scale_y, float *out) {
  int i = threadIdx.x;
  out[i] = tex2D<float>(texture, place(i, 0, WIDTH) * scale_x, place(i, 1, HEIGHT) * scale_y);
}

__global__ void sample_3d(hipTextureObject_t texture, float4 *out) {
  int i = threadIdx.x;
  out[i] = tex3D<float4>(texture, i % WIDTH + 0.5f, i % HEIGHT + 0.5f, i % 2 + 0.75f);
}

__global__ void sample_layers(hipTextureObject_t texture, int *out) {
  int i = threadIdx.x;
  out[i] = tex2DLayered<short2>(texture, i % WIDTH, i % HEIGHT, i % DEPTH).y;
}

__global__ void fetch(hipTextureObject_t texture, float *out) {
  out[threadIdx.x] = tex1Dfetch<float2>(texture, COUNT - 1 - threadIdx.x).y;
}

__global__ void negate(hipSurfaceObject_t surface) {
  int value, x = threadIdx.x * sizeof(int);
  surf2Dread(&value, surface, x, blockIdx.x);
  surf2Dwrite(-value, surface, x, blockIdx.x);
}

// The texel that an index stands for, or -1 for the border.
static int confine(hipTextureAddressMode mode, int at, int size) {
  int period = (at + 4 * size) % (2 * size);
  switch (mode) {
  case hipAddressModeWrap: return period % size;
  case hipAddressModeMirror: return period < size ? period : 2 * size - 1 - period;
  case hipAddressModeClamp: return std::min(std::max(at, 0), size - 1);
  default: return at >= 0 && at < size ? at : -1;
  }
}

static void filters() {
  auto texels = tabulate(WIDTH * HEIGHT, [](int i) { return float(noise(i)); });
  hipResourceDesc pitched = {};
  pitched.resType = hipResourceTypePitch2D;
  Buffer<float> rows(256 * HEIGHT), out(COUNT);
  pitched.res.pitch2D = {rows.data, hipCreateChannelDesc<float>(), WIDTH, HEIGHT, 1024};
  OK(hipMemcpy2D(rows.data, 1024, texels.data(), 4 * WIDTH, 4 * WIDTH, HEIGHT, hipMemcpyDefault));
  for (auto &resource : {array_of(texels, 0), pitched})
    for (auto mode :
         {hipAddressModeWrap, hipAddressModeMirror, hipAddressModeClamp, hipAddressModeBorder}) {
      bool repeats = mode == hipAddressModeWrap || mode == hipAddressModeMirror;
      auto texture = create(resource, mode, hipFilterModeLinear, repeats);
      sample_2d<<<1, COUNT>>>(texture, repeats ? 1.0f / WIDTH : 1, repeats ? 1.0f / HEIGHT : 1,
                              out.data);
      auto results = out.read();
      for (int i = 0; i < COUNT; i++) {
        double x = place(i, 0, WIDTH) - 0.5, y = place(i, 1, HEIGHT) - 0.5, sum = 0;
        for (int row : {floor(y), floor(y) + 1})
          for (int column : {floor(x), floor(x) + 1}) {
            int u = confine(mode, column, WIDTH), v = confine(mode, row, HEIGHT);
            if (u >= 0 && v >= 0)
              sum += (1 - fabs(x - column)) * (1 - fabs(y - row)) * texels[v * WIDTH + u];
          }
        REQUIRE_NEAR(results[i], sum, 1e-6);
      }
      OK(hipDestroyTextureObject(texture));
    }
}

static void volumes_and_layers() {
  auto index = [](int i, int z) { return (z * HEIGHT + i % HEIGHT) * WIDTH + i % WIDTH; };
  auto bytes = tabulate(WIDTH * HEIGHT * DEPTH,
                        [](int i) { return make_uchar4(i, i / 3, scramble(i), 255); });
  Buffer<float4> colours(COUNT);
  sample_3d<<<1, COUNT>>>(create(array_of(bytes, DEPTH), hipAddressModeClamp, hipFilterModeLinear,
                                 false, hipReadModeNormalizedFloat),
                          colours.data);
  auto pairs = tabulate(bytes.size(), [](int i) { return make_short2(i, scramble(i)); });
  Buffer<int> numbers(COUNT);
  sample_layers<<<1, COUNT>>>(create(array_of(pairs, DEPTH, hipArrayLayered), hipAddressModeClamp,
                                     hipFilterModePoint, false),
                              numbers.data);
  auto blends = colours.read();
  auto picks = numbers.read();
  for (int i = 0; i < COUNT; i++) {
    double blue = 0.75 * bytes[index(i, i % 2)].z + 0.25 * bytes[index(i, i % 2 + 1)].z;
    REQUIRE_NEAR(blends[i].z, blue / 255, 1e-6);
    REQUIRE_EQUAL(blends[i].w, 1);
    REQUIRE_EQUAL(picks[i], pairs[index(i, i % DEPTH)].y);
  }
}

static void linear_memory() {
  Buffer<float> in(tabulate(2 * COUNT, [](int i) { return float(i); })), out(COUNT);
  hipResourceDesc resource = {};
  resource.resType = hipResourceTypeLinear;
  resource.res.linear = {in.data, hipCreateChannelDesc<float2>(), 2 * COUNT * sizeof(float)};
  fetch<<<1, COUNT>>>(create(resource, hipAddressModeClamp, hipFilterModePoint, false), out.data);
  auto results = out.read();
  for (int i = 0; i < COUNT; i++) REQUIRE_EQUAL(results[i], 2 * (COUNT - i) - 1);
}

static void surfaces() {
  auto texels = tabulate(WIDTH * HEIGHT, [](int i) { return i * 1001; });
  hipResourceDesc resource = array_of(texels, 0, hipArraySurfaceLoadStore);
  hipSurfaceObject_t surface;
  OK(hipCreateSurfaceObject(&surface, &resource));
  negate<<<HEIGHT, WIDTH>>>(surface);
  OK(hipMemcpy2DFromArray(texels.data(), 4 * WIDTH, resource.res.array.array, 0, 0, 4 * WIDTH,
                          HEIGHT, hipMemcpyDeviceToHost));
  for (int i = 0; i < WIDTH * HEIGHT; i++) REQUIRE_EQUAL(texels[i], i * -1001);
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {CASE(filters), CASE(volumes_and_layers), CASE(linear_memory), CASE(surfaces)});
}
