// Stands in for Csmith's header, and makes its program a kernel `k0` that stores the checksum.
#include <float.h>
#include <limits.h>
#include <stdint.h>

#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#define UNSAFE_FLOAT
#include "safe_math.h"

static uint64_t crc32_context;
#define transparent_crc(value, name, flag) (crc32_context = crc32_context * 33 + (uint64_t)(value))
#define printf(...) 0
#define platform_main_begin()
#define platform_main_end(checksum, flag)
#define crc32_gentab()

#ifdef __NVPTX__
static int program(void);
__attribute__((nvptx_kernel)) void k0(char *in, uint64_t *out) { program(), *out = crc32_context; }
#elif defined ALONE
static int program(void);
int main(void) { return program(), __builtin_printf("%lu", crc32_context), 0; }
#else
// Some of the programs never end. The compiler calls this in every block, to give up on those.
static void *start[5];
__attribute__((no_sanitize("coverage"), visibility("hidden"))) void __sanitizer_cov_trace_pc(void) {
  static int blocks;
  if (++blocks == 100000) __builtin_longjmp(start, 1);
}
static int program(void);
void k0(char *in, uint64_t *out, _Bool *open) {
  *open = 1;
  if (!__builtin_setjmp(start)) program(), *out = crc32_context, *open = 0;
}
#endif
#define main program
// An optimiser that knew every use of the variables would leave little but the checksum.
#define static
