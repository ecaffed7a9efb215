// reload LIBRARY INIT [SHUTDOWN]: loads, initialises and unloads a library 1,000 times, as GPU
// discovery does, and prints how much the process grew. Exits with 1 if the status ever changes.

#include <dlfcn.h>
#include <malloc.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

struct Size {
    long heap, mapped, files, threads;
};

static long entries(const char *folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

static Size measure() {
    long pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    long files = entries("/proc/self/fd"), threads = entries("/proc/self/task");
    struct mallinfo2 heap = mallinfo2();
    return {long(heap.uordblks + heap.hblkhd), pages, files, threads};
}

static int one_round(char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) return -1;
    int status = reinterpret_cast<int (*)(unsigned)>(dlsym(library, argv[2]))(0);
    if (status == 0 && argv[3]) status = reinterpret_cast<int (*)()>(dlsym(library, argv[3]))();
    dlclose(library);
    return status;
}

int main(int, char **argv) {
    // The first rounds fill malloc's caches and whatever the library keeps for good.
    int status = one_round(argv);
    for (int round = 0; round < 50; round++) one_round(argv), measure();
    Size before = measure();
    for (int round = 0; round < 1000; round++) {
        if (one_round(argv) != status) return 1;
    }
    Size after = measure();
    std::printf("status %d\nheap %ld\npages %ld\nfiles %ld\nthreads %ld\n", status,
                after.heap - before.heap, after.mapped - before.mapped, after.files - before.files,
                after.threads - before.threads);
}
