// Runs a kernel's LLVM IR on the CPU, one lane after the other.
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 24 };
static char *stack;
static int lane;

int amdgcn_workitem_id_x(void) { return lane; }
void amdgcn_wave_barrier(void) {}
void amdgcn_sched_barrier(int mask) {}
_Bool amdgcn_is_shared(char *pointer) { return 0; }
_Bool amdgcn_is_private(char *pointer) { return (uintptr_t)(pointer - stack) < STACK_SIZE; }
float amdgcn_rcp_f32(float x) { return 1 / x; }
double amdgcn_rcp_f64(double x) { return 1 / x; }

int amdgcn_frexp_exp_i32_f64(double x) { int e = 0; return isfinite(x) ? frexp(x, &e), e : 0; }
int amdgcn_frexp_exp_i32_f32(float x) { return amdgcn_frexp_exp_i32_f64(x); }
double amdgcn_frexp_mant_f64(double x) { int e; return frexp(x, &e); }
float amdgcn_frexp_mant_f32(float x) { return amdgcn_frexp_mant_f64(x); }

// zluda uses only the selectors that name a byte.
uint32_t amdgcn_perm(uint32_t high, uint32_t low, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 32; i += 8)
    result |= (uint32_t)(uint8_t)(((uint64_t)high << 32 | low) >> 8 * (selectors >> i & 7)) << i;
  return result;
}

// Older versions of libgcc lack this.
__bf16 __truncsfbf2(float x) {
  uint32_t bits;
  __bf16 result;
  memcpy(&bits, &x, 4);
  uint16_t rounded = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  memcpy(&result, &rounded, 2);
  return result;
}

void k0(void *parameters);
static void *parameters;
static void run_lane(void) { k0(parameters); }

// Addresses of private memory have 32 bits, so the stack must lie below 4 GiB.
void run_warp(void *packed, int lanes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT;
  if (!stack) stack = mmap(0, STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
  parameters = packed;
  for (lane = 0; lane < lanes; lane++) {
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    callee.uc_link = &caller;
    makecontext(&callee, run_lane, 0);
    swapcontext(&caller, &callee);
  }
}
