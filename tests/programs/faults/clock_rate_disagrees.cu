// %clock, %clock64 and %clock_hi count at the rate of cudaDevAttrClockRate. Each reading of them lies
// between two of %globaltimer, so the bounds hold however long the kernel is held up.
#include <cstdio>

struct Reading {
  unsigned long long before, cycles, after;
  unsigned low, high;
  unsigned long long later_cycles;
};

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ void read(Reading &reading) {
  reading.before = nanoseconds();
  reading.cycles = clock64();
  asm volatile("mov.u32 %0, %%clock; mov.u32 %1, %%clock_hi;" : "=r"(reading.low), "=r"(reading.high));
  reading.later_cycles = clock64();
  reading.after = nanoseconds();
}

__global__ void pause(Reading *readings, long long cycles) {
  // The first reading of all is slow.
  read(readings[0]), read(readings[0]);
  while (clock64() - readings[0].cycles < cycles) __nanosleep(1000);
  read(readings[1]);
}

int main() {
  int kilohertz;
  Reading *readings;
  if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0)) return 2;
  if (cudaMallocManaged(&readings, 2 * sizeof *readings)) return 2;
  pause<<<1, 1>>>(readings, kilohertz * 100LL);
  if (cudaDeviceSynchronize()) return 2;
  const Reading first = readings[0], last = readings[1];
  double counted = (last.cycles - first.cycles) * 1e6 / kilohertz;
  double least = last.before - first.after, most = last.after - first.before;
  printf("%.0f ns at %d kHz, expected %.0f to %.0f\n", counted, kilohertz, least, most);
  bool halves_agree = unsigned(last.low - last.cycles) <= last.later_cycles - last.cycles &&
                      last.cycles >> 32 <= last.high && last.high <= last.later_cycles >> 32;
  return counted < least - 10 || counted > most + 10 || !halves_agree;
}
