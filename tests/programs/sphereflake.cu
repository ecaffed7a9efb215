// Ray-traces a fractal of mirrored spheres on the GPU and again on the CPU, and compares them.
//
// Usage: sphereflake WIDTH HEIGHT OUTPUT, where OUTPUT gets 8-bit RGB rows.
// Built with -fmad=false, both sides round alike, so the pictures must be identical.

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define BOTH __host__ __device__ inline
#define TRY(call) succeed(call, #call)

struct Vec {
    float x, y, z;
};

BOTH Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
BOTH Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
BOTH Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
BOTH Vec operator*(Vec a, float k) { return {a.x * k, a.y * k, a.z * k}; }
BOTH float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
BOTH Vec unit(Vec a) { return a * (1 / sqrtf(dot(a, a))); }
BOTH Vec mix(Vec a, Vec b, float t) { return a + (b - a) * t; }
BOTH Vec cross(Vec a, Vec b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// Spheres are stored depth first. A sphere's descendants lie within twice its radius.
struct Sphere {
    Vec centre;
    float radius;
    Vec colour;
    int after_descendants;
};

constexpr int GENERATIONS = 5, BOUNCES = 4;
constexpr float FLOOR = -1, FAR = 1e9f;

// Returns the nearest sphere that is closer than `distance`, or -1, and shortens `distance`.
BOTH int intersect(const Sphere *spheres, Vec origin, Vec direction, float &distance) {
    int nearest = -1;
    for (int i = 0, end = spheres[0].after_descendants; i < end;) {
        const Sphere &sphere = spheres[i];
        Vec offset = sphere.centre - origin;
        float along = dot(offset, direction), radius = sphere.radius;
        Vec across = offset - direction * along;
        float miss = dot(across, across);
        if (miss > 4 * radius * radius || along < -2 * radius || along - 2 * radius > distance) {
            i = sphere.after_descendants;
            continue;
        }
        if (miss < radius * radius) {
            float entry = along - sqrtf(radius * radius - miss);
            if (entry > 0 && entry < distance) distance = entry, nearest = i;
        }
        i++;
    }
    return nearest;
}

BOTH Vec sky(Vec direction) {
    float height = sqrtf(fmaxf(direction.y, 0));
    return mix({0.95f, 0.62f, 0.42f}, {0.05f, 0.16f, 0.50f}, fminf(height * 1.5f, 1));
}

BOTH Vec trace(const Sphere *spheres, Vec origin, Vec direction) {
    const Vec sun = unit({-0.7f, 0.75f, -0.35f});
    Vec light = {0, 0, 0}, filter = {1, 1, 1};
    for (int bounce = 0; bounce < BOUNCES; bounce++) {
        float distance = direction.y < -1e-4f ? (FLOOR - origin.y) / direction.y : FAR;
        int hit = intersect(spheres, origin, direction, distance);
        if (distance == FAR) return light + filter * sky(direction);

        Vec point = origin + direction * distance, normal = {0, 1, 0}, colour, mirror;
        if (hit >= 0) {
            normal = unit(point - spheres[hit].centre);
            colour = spheres[hit].colour * 0.35f;
            mirror = mix(spheres[hit].colour, {1, 1, 1}, 0.25f) * 0.7f;
        } else {
            bool dark = (int(floorf(point.x)) + int(floorf(point.z))) & 1;
            colour = dark ? Vec{0.02f, 0.025f, 0.04f} : Vec{0.30f, 0.30f, 0.33f};
            mirror = {0.12f, 0.12f, 0.12f};
        }
        origin = point + normal * 2e-4f;
        Vec reflected = direction - normal * (2 * dot(direction, normal));

        Vec shade = colour * 0.2f;
        float facing = dot(normal, sun), to_sun = FAR;
        if (facing > 0 && intersect(spheres, origin, sun, to_sun) < 0) {
            float glint = fmaxf(dot(reflected, sun), 0);
            for (int i = 0; i < 6; i++) glint *= glint;
            shade = shade + colour * facing + Vec{1, 0.9f, 0.7f} * glint;
        }
        float haze = distance * distance / (distance * distance + 900);
        light = light + filter * mix(shade, sky(direction), haze);
        filter = filter * mirror * (1 - haze);
        direction = reflected;
    }
    return light;
}

BOTH unsigned char encode(float linear) { return sqrtf(fminf(linear, 1)) * 255 + 0.5f; }

BOTH uchar3 pixel(const Sphere *spheres, int x, int y, int width, int height) {
    const Vec eye = {2.2f, 1.3f, -4.6f}, forward = unit(Vec{0, 0.15f, 0} - eye);
    const Vec right = unit(cross({0, 1, 0}, forward)), up = cross(forward, right);
    Vec sum = {0, 0, 0};
    for (int sample = 0; sample < 4; sample++) {
        float u = (x + 0.25f + 0.5f * (sample % 2) - 0.5f * width) / height;
        float v = (0.5f * height - y - 0.25f - 0.5f * (sample / 2)) / height;
        sum = sum + trace(spheres, eye, unit(forward * 1.4f + right * u + up * v)) * 0.25f;
    }
    return {encode(sum.x), encode(sum.y), encode(sum.z)};
}

__global__ void render(const Sphere *spheres, uchar3 *picture, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) picture[y * width + x] = pixel(spheres, x, y, width, height);
}

// Adds a sphere with six children around its equator and three near its pole.
static void grow(std::vector<Sphere> &spheres, Vec centre, float radius, Vec pole, int generation) {
    const Vec colours[GENERATIONS] = {
        {0.75f, 0.8f, 0.9f}, {1, 0.6f, 0.12f}, {0.9f, 0.08f, 0.1f}, {0.1f, 0.75f, 0.7f}, {1, 1, 1}};
    size_t index = spheres.size();
    spheres.push_back({centre, radius, colours[generation], 0});
    Vec east = unit(cross(pole, {0.3f, 0.1f, 1})), north = cross(pole, east);
    for (int child = 0; child < 9 && generation + 1 < GENERATIONS; child++) {
        float longitude = M_PI * (child < 6 ? child / 3.0 : child * 2 / 3.0 + 1 / 6.0);
        float latitude = child < 6 ? 0 : 0.955f;
        Vec around = east * cosf(longitude) + north * sinf(longitude);
        Vec outward = around * cosf(latitude) + pole * sinf(latitude);
        grow(spheres, centre + outward * (radius * 4 / 3), radius / 3, outward, generation + 1);
    }
    spheres[index].after_descendants = spheres.size();
}

static void succeed(cudaError_t error, const char *call) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
    std::exit(1);
}

int main(int argc, char **argv) {
    int width = argc == 4 ? std::atoi(argv[1]) : 0, height = argc == 4 ? std::atoi(argv[2]) : 0;
    if (width < 1 || height < 1 || width > 16384 || height > 16384) {
        std::fprintf(stderr, "usage: sphereflake WIDTH HEIGHT OUTPUT\n");
        return 1;
    }
    std::vector<Sphere> spheres;
    grow(spheres, {0, 0, 0}, 1, {0, 1, 0}, 0);
    std::vector<uchar3> picture(width * height);
    size_t scene_size = spheres.size() * sizeof(Sphere), picture_size = picture.size() * 3;

    cudaDeviceProp device;
    TRY(cudaGetDeviceProperties(&device, 0));
    std::printf("Device:   %s, compute capability %d.%d\n", device.name, device.major, device.minor);
    std::printf("Scene:    %zu spheres, %dx%d pixels, 4 rays each\n", spheres.size(), width, height);

    Sphere *device_spheres;
    uchar3 *device_picture;
    TRY(cudaMalloc(&device_spheres, scene_size));
    TRY(cudaMalloc(&device_picture, picture_size));
    TRY(cudaMemcpy(device_spheres, spheres.data(), scene_size, cudaMemcpyHostToDevice));
    // An empty picture gets the kernel loaded, which keeps that out of the time.
    render<<<1, 1>>>(device_spheres, device_picture, 0, 0);
    TRY(cudaGetLastError());
    TRY(cudaDeviceSynchronize());

    auto start = std::chrono::steady_clock::now();
    dim3 block(8, 8), grid((width + 7) / 8, (height + 7) / 8);
    render<<<grid, block>>>(device_spheres, device_picture, width, height);
    TRY(cudaGetLastError());
    TRY(cudaMemcpy(picture.data(), device_picture, picture_size, cudaMemcpyDeviceToHost));
    std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("Kernel:   %.3f s\n", time.count());

    size_t equal = 0;
    for (size_t i = 0; i < picture.size(); i++) {
        uchar3 cpu = pixel(spheres.data(), i % width, i / width, width, height), gpu = picture[i];
        equal += cpu.x == gpu.x && cpu.y == gpu.y && cpu.z == gpu.z;
    }
    std::printf("Check:    %zu of %zu pixels equal the CPU's\n", equal, picture.size());

    std::FILE *file = std::fopen(argv[3], "wb");
    if (!file || std::fwrite(picture.data(), picture_size, 1, file) != 1 || std::fclose(file)) {
        std::perror(argv[3]);
        return 1;
    }
    return equal == picture.size() ? 0 : 2;
}
