// CUDA's functions as clang's own types and builtins, which give other PTX than NVIDIA's headers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __forceinline__ inline __attribute__((always_inline))
#include <__clang_cuda_builtin_vars.h>
#define INLINE static __device__ __forceinline__

INLINE float __uint_as_float(u32 x) { return __builtin_bit_cast(float, x); }
INLINE double __longlong_as_double(i64 x) { return __builtin_bit_cast(double, x); }
INLINE u32 __float_as_uint(float x) { return __builtin_bit_cast(u32, x); }
INLINE i64 __double_as_longlong(double x) { return __builtin_bit_cast(i64, x); }

INLINE int __popc(u32 x) { return __builtin_popcount(x); }
INLINE int __popcll(u64 x) { return __builtin_popcountll(x); }
INLINE int __clz(u32 x) { return __builtin_clzg(x, 32); }
INLINE int __clzll(u64 x) { return __builtin_clzg(x, 64); }
INLINE int __ffs(u32 x) { return __builtin_ffs(x); }
INLINE int __ffsll(u64 x) { return __builtin_ffsll(x); }
INLINE i32 __mulhi(i32 a, i32 b) { return (i64)a * b >> 32; }
INLINE u32 __umulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
INLINE i64 __mul64hi(i64 a, i64 b) { return (i128)a * b >> 64; }
INLINE u64 __umul64hi(u64 a, u64 b) { return (u128)a * b >> 64; }
INLINE u32 __funnelshift_l(u32 low, u32 high, u32 n) { return __builtin_elementwise_fshl(high, low, n); }
INLINE u32 __funnelshift_r(u32 low, u32 high, u32 n) { return __builtin_elementwise_fshr(high, low, n); }
#define __brev __builtin_bitreverse32
#define __brevll __builtin_bitreverse64
#define __umul24 __nvvm_mul24_ui
#define __sad __nvvm_sad_i
#define __usad __nvvm_sad_ui
#define __byte_perm __nvvm_prmt
#define __saturatef __nvvm_saturate_f

#define MATH(T, f)                                                     \
  INLINE T fabs##f(T x) { return __builtin_fabs##f(x); }               \
  INLINE T floor##f(T x) { return __builtin_floor##f(x); }             \
  INLINE T ceil##f(T x) { return __builtin_ceil##f(x); }               \
  INLINE T trunc##f(T x) { return __builtin_trunc##f(x); }             \
  INLINE T rint##f(T x) { return __builtin_rint##f(x); }               \
  INLINE T round##f(T x) { return __builtin_round##f(x); }             \
  INLINE T sqrt##f(T x) { return __builtin_sqrt##f(x); }               \
  INLINE T fma##f(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
  INLINE T fmin##f(T a, T b) { return __builtin_fminimum_num##f(a, b); } \
  INLINE T fmax##f(T a, T b) { return __builtin_fmaximum_num##f(a, b); } \
  INLINE T copysign##f(T a, T b) { return __builtin_copysign##f(a, b); }
MATH(float, f) MATH(double, )

#define ROUNDING(r, n)                                                          \
  INLINE i32 __float2int_##r(float x) { return __nvvm_f2i_##n(x); }             \
  INLINE u32 __float2uint_##r(float x) { return __nvvm_f2ui_##n(x); }           \
  INLINE i64 __float2ll_##r(float x) { return __nvvm_f2ll_##n(x); }             \
  INLINE u64 __float2ull_##r(float x) { return __nvvm_f2ull_##n(x); }           \
  INLINE i32 __double2int_##r(double x) { return __nvvm_d2i_##n(x); }           \
  INLINE u32 __double2uint_##r(double x) { return __nvvm_d2ui_##n(x); }         \
  INLINE i64 __double2ll_##r(double x) { return __nvvm_d2ll_##n(x); }           \
  INLINE u64 __double2ull_##r(double x) { return __nvvm_d2ull_##n(x); }         \
  INLINE float __int2float_##r(i32 x) { return __nvvm_i2f_##n(x); }             \
  INLINE float __ll2float_##r(i64 x) { return __nvvm_ll2f_##n(x); }             \
  INLINE float __double2float_##r(double x) { return __nvvm_d2f_##n(x); }       \
  INLINE float __fadd_##r(float a, float b) { return __nvvm_add_##n##_f(a, b); }    \
  INLINE float __fmul_##r(float a, float b) { return __nvvm_mul_##n##_f(a, b); }    \
  INLINE float __fdiv_##r(float a, float b) { return __nvvm_div_##n##_f(a, b); }    \
  INLINE double __dadd_##r(double a, double b) { return __nvvm_add_##n##_d(a, b); } \
  INLINE double __dmul_##r(double a, double b) { return __nvvm_mul_##n##_d(a, b); }
ROUNDING(rn, rn) ROUNDING(rd, rm) ROUNDING(ru, rp) ROUNDING(rz, rz)

typedef _Float16 __half;
typedef __bf16 __nv_bfloat16;

#define NARROW(T, name)                                                         \
  INLINE T __ushort_as_##name(u16 x) { return __builtin_bit_cast(T, x); }       \
  INLINE u16 __##name##_as_ushort(T x) { return __builtin_bit_cast(u16, x); }   \
  INLINE T __hadd_rn(T a, T b) { return a + b; }                                \
  INLINE T __hsub_rn(T a, T b) { return a - b; }                                \
  INLINE T __hmul_rn(T a, T b) { return a * b; }                                \
  INLINE T __hfma(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); } \
  INLINE T __hmin(T a, T b) { return __builtin_elementwise_minimumnum(a, b); }  \
  INLINE T __hmax(T a, T b) { return __builtin_elementwise_maximumnum(a, b); }  \
  INLINE T __hneg(T x) { return -x; }                                           \
  INLINE T __habs(T x) { return __builtin_elementwise_abs(x); }                 \
  INLINE T hfloor(T x) { return __builtin_elementwise_floor(x); }               \
  INLINE T hceil(T x) { return __builtin_elementwise_ceil(x); }                 \
  INLINE T htrunc(T x) { return __builtin_elementwise_trunc(x); }               \
  INLINE T hrint(T x) { return __builtin_elementwise_rint(x); }                 \
  typedef T T##2 __attribute__((ext_vector_type(2)));                           \
  INLINE T##2 make_##name##2(T x, T y) { return {x, y}; }                       \
  INLINE T##2 __hadd2_rn(T##2 a, T##2 b) { return a + b; }                      \
  INLINE T##2 __hmul2_rn(T##2 a, T##2 b) { return a * b; }                      \
  INLINE T##2 __hmin2(T##2 a, T##2 b) { return __builtin_elementwise_minimumnum(a, b); } \
  INLINE T##2 __hmax2(T##2 a, T##2 b) { return __builtin_elementwise_maximumnum(a, b); }
NARROW(__half, half) NARROW(__nv_bfloat16, bfloat16)
