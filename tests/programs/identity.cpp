// Prints what libcuda, and then NVML, says of the driver and of each device, in the same words.

#include <cuda.h>
#include <nvml.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    if (int status = (call)) std::exit(std::printf("%s gave %d\n", #call, status))

static int attribute(CUdevice_attribute which, CUdevice device) {
    int value;
    CHECK(cuDeviceGetAttribute(&value, which, device));
    return value;
}

static void ask_cuda() {
    int version, count;
    CHECK(cuInit(0));
    CHECK(cuDriverGetVersion(&version));
    CHECK(cuDeviceGetCount(&count));
    std::printf("CUDA %d\n", version);
    for (int index = 0; index < count; index++) {
        CUdevice device;
        CUuuid uuid;
        size_t memory;
        char name[96], address[32];
        CHECK(cuDeviceGet(&device, index));
        CHECK(cuDeviceGetName(name, sizeof name, device));
        CHECK(cuDeviceGetUuid(&uuid, device));
        CHECK(cuDeviceGetPCIBusId(address, sizeof address, device));
        CHECK(cuDeviceTotalMem(&memory, device));
        std::printf("%s, GPU", name);
        for (int i = 0; i < 16; i++) {
            bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
            std::printf("%s%02x", dash ? "-" : "", uuid.bytes[i] & 0xff);
        }
        std::printf(", %s, %zu MiB, capability %d.%d, %d MHz, %d bits\n", address, memory >> 20,
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
                    attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device) / 1000,
                    attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, device));
    }
}

static void ask_nvml() {
    int version;
    unsigned count;
    CHECK(nvmlInit());
    CHECK(nvmlSystemGetCudaDriverVersion(&version));
    CHECK(nvmlDeviceGetCount(&count));
    std::printf("CUDA %d\n", version);
    for (unsigned index = 0; index < count; index++) {
        nvmlDevice_t device;
        nvmlPciInfo_t pci;
        nvmlMemory_t memory;
        int major, minor;
        unsigned clock, width;
        char name[96], uuid[96];
        CHECK(nvmlDeviceGetHandleByIndex(index, &device));
        CHECK(nvmlDeviceGetName(device, name, sizeof name));
        CHECK(nvmlDeviceGetUUID(device, uuid, sizeof uuid));
        CHECK(nvmlDeviceGetPciInfo(device, &pci));
        CHECK(nvmlDeviceGetMemoryInfo(device, &memory));
        CHECK(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
        CHECK(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_SM, &clock));
        CHECK(nvmlDeviceGetMemoryBusWidth(device, &width));
        std::printf("%s, %s, %s, %llu MiB, capability %d.%d, %u MHz, %u bits\n", name, uuid,
                    pci.busIdLegacy, memory.total >> 20, major, minor, clock, width);
    }
    CHECK(nvmlShutdown());
}

int main() {
    ask_cuda();
    std::puts("---");
    ask_nvml();
}
