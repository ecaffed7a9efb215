// Prints one line for each device as NVML sees it: its PCI address and id, total and used bytes,
// load, and the bytes of each compute process. Built with -DROCM_SMI, it asks AMD's library instead.

#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    if (int status = (call)) std::exit(std::printf("%s gave %d\n", #call, status))

static void print(unsigned bus, unsigned id, size_t total, size_t used, unsigned load) {
    std::printf("bus %02x id %04x total %zu used %zu load %u", bus, id, total, used, load);
}

#ifdef ROCM_SMI
#include <rocm_smi/rocm_smi.h>

int main() {
    uint32_t count;
    CHECK(rsmi_init(0));
    CHECK(rsmi_num_monitor_devices(&count));
    for (uint32_t device = 0; device < count; device++) {
        uint64_t address, total, used;
        uint32_t load;
        uint16_t id;
        CHECK(rsmi_dev_pci_id_get(device, &address));
        CHECK(rsmi_dev_id_get(device, &id));
        CHECK(rsmi_dev_memory_total_get(device, RSMI_MEM_TYPE_VRAM, &total));
        CHECK(rsmi_dev_memory_usage_get(device, RSMI_MEM_TYPE_VRAM, &used));
        CHECK(rsmi_dev_busy_percent_get(device, &load));
        print(address >> 8 & 0xff, id, total, used, load);
        std::puts("");
    }
}
#else
#include <nvml.h>

int main() {
    unsigned count;
    CHECK(nvmlInit());
    CHECK(nvmlDeviceGetCount(&count));
    for (unsigned index = 0; index < count; index++) {
        nvmlDevice_t device;
        nvmlPciInfo_t pci;
        nvmlMemory_t memory;
        nvmlUtilization_t load;
        nvmlProcessInfo_t processes[16];
        unsigned process_count = 16;
        CHECK(nvmlDeviceGetHandleByIndex(index, &device));
        CHECK(nvmlDeviceGetPciInfo(device, &pci));
        CHECK(nvmlDeviceGetMemoryInfo(device, &memory));
        CHECK(nvmlDeviceGetUtilizationRates(device, &load));
        CHECK(nvmlDeviceGetComputeRunningProcesses(device, &process_count, processes));
        print(pci.bus, pci.pciDeviceId >> 16, memory.total, memory.used, load.gpu);
        for (unsigned i = 0; i < process_count; i++) {
            std::printf(" process %llu", processes[i].usedGpuMemory);
        }
        std::puts("");
    }
}
#endif
