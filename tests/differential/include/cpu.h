// CUDA's functions in plain C++, after their descriptions in the CUDA Math API.
#define __device__ static
#define __forceinline__
#define __noinline__

// Set when a result depends on something that CUDA leaves open. It is then not compared.
static bool is_open;

// The byte before a table says whether anything read it.
#define READ(table, index) (((char *)table)[-1] = 1, table[index])

// On the GPU, this keeps a sum from being merged with its users.
#define KEEP_WIDE(x) (x)

// Producers make a minimum or a maximum of a choice, without regard for the sign of zero.
template <class T> static T CHOOSE(bool condition, T a, T b) {
  is_open |= a == b && __builtin_signbit((double)a) != __builtin_signbit((double)b);
  return condition ? a : b;
}

static float __uint_as_float(u32 x) { return __builtin_bit_cast(float, x); }
static double __longlong_as_double(i64 x) { return __builtin_bit_cast(double, x); }
static u32 __float_as_uint(float x) { return is_open |= x != x, __builtin_bit_cast(u32, x); }
static i64 __double_as_longlong(double x) { return is_open |= x != x, __builtin_bit_cast(i64, x); }

static int __popcll(u64 x) { int n = 0; for (; x; x >>= 1) n += x & 1; return n; }
static int __clzll(u64 x) { int n = 64; for (; x; x >>= 1) n--; return n; }
static int __ffsll(u64 x) { return 64 - __clzll(x & -x); }
static u64 __brevll(u64 x) { u64 r = 0; for (int i = 0; i < 64; i++) r = r << 1 | (x >> i & 1); return r; }
static int __popc(u32 x) { return __popcll(x); }
static int __clz(u32 x) { return __clzll(x) - 32; }
static int __ffs(u32 x) { return __ffsll(x); }
static u32 __brev(u32 x) { return __brevll(x) >> 32; }
static i32 __mulhi(i32 a, i32 b) { return (i64)a * b >> 32; }
static u32 __umulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
static i64 __mul64hi(i64 a, i64 b) { return (i128)a * b >> 64; }
static u64 __umul64hi(u64 a, u64 b) { return (u128)a * b >> 64; }
static u32 __umul24(u32 a, u32 b) { return (a & 0xffffff) * (b & 0xffffff); }
static u32 __sad(i32 a, i32 b, u32 c) { return (a < b ? (u32)b - a : (u32)a - b) + c; }
static u32 __usad(u32 a, u32 b, u32 c) { return (a < b ? b - a : a - b) + c; }
static u32 __funnelshift_l(u32 low, u32 high, u32 n) { return ((u64)high << 32 | low) << (n & 31) >> 32; }
static u32 __funnelshift_r(u32 low, u32 high, u32 n) { return ((u64)high << 32 | low) >> (n & 31); }
static u32 __byte_perm(u32 low, u32 high, u32 selector) {
  u32 r = 0;
  for (int i = 0; i < 4; i++) r |= (u32)(u8)(((u64)high << 32 | low) >> 8 * (selector >> 4 * i & 7)) << 8 * i;
  return r;
}

static double extreme(double a, double b, bool greatest) {
  is_open |= a == b && __builtin_signbit(a) != __builtin_signbit(b);
  double result = a != a ? b : b != b ? a : (a > b) == greatest ? a : b;
  // nvcc takes a lower bound of -0 for one of 0.
  is_open |= greatest && result == 0 && __builtin_signbit(result);
  return result;
}

#define MATH(T, f)                                                     \
  static T fabs##f(T x) { return __builtin_fabs##f(x); }               \
  static T floor##f(T x) { return __builtin_floor##f(x); }             \
  static T ceil##f(T x) { return __builtin_ceil##f(x); }               \
  static T trunc##f(T x) { return __builtin_trunc##f(x); }             \
  static T rint##f(T x) { return __builtin_rint##f(x); }               \
  static T round##f(T x) { return __builtin_round##f(x); }             \
  static T sqrt##f(T x) { return __builtin_sqrt##f(x); }               \
  static T fma##f(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
  static T fmin##f(T a, T b) { return extreme(a, b, false); }          \
  static T fmax##f(T a, T b) { return extreme(a, b, true); }           \
  static T copysign##f(T a, T b) { return is_open |= b != b, __builtin_copysign##f(a, b); }
// A namespace keeps these apart from the C library's, which they call.
namespace math { MATH(float, f) MATH(double, ) }
using namespace math;

static float __saturatef(float x) { return is_open |= x == 0 && __builtin_signbit(x), x > 1 ? 1 : x > 0 ? x : 0; }

// Only the conversions from float to 32 bits agree on what a NaN becomes.
template <class T, class F> static T saturate(F x) {
  const bool is_signed = (T)-1 < 0;
  const T highest = ~0ull >> (64 - 8 * sizeof(T) + is_signed), lowest = ~highest;
  if (x != x) return is_open |= sizeof(T) == 8 || sizeof(F) == 8, 0;
  return x <= (F)lowest ? lowest : x >= (F)highest ? highest : (T)x;
}

extern "C" int fesetround(int);
#define IN_MODE(mode, T, value) { fesetround(mode); volatile T r = value; fesetround(0); return r; }

#define ROUNDING(r, whole, mode)                                                         \
  static i32 __float2int_##r(float x) { return saturate<i32>(whole##f(x)); }             \
  static u32 __float2uint_##r(float x) { return saturate<u32>(whole##f(x)); }            \
  static i64 __float2ll_##r(float x) { return saturate<i64>(whole##f(x)); }              \
  static u64 __float2ull_##r(float x) { return saturate<u64>(whole##f(x)); }             \
  static i32 __double2int_##r(double x) { return saturate<i32>(whole(x)); }              \
  static u32 __double2uint_##r(double x) { return saturate<u32>(whole(x)); }             \
  static i64 __double2ll_##r(double x) { return saturate<i64>(whole(x)); }               \
  static u64 __double2ull_##r(double x) { return saturate<u64>(whole(x)); }              \
  static float __int2float_##r(i32 x) IN_MODE(mode, float, x)                            \
  static float __ll2float_##r(i64 x) IN_MODE(mode, float, x)                             \
  static float __double2float_##r(double x) IN_MODE(mode, float, x)                      \
  static float __fadd_##r(float a, float b) IN_MODE(mode, float, a + b)                  \
  static float __fmul_##r(float a, float b) IN_MODE(mode, float, a * b)                  \
  static float __fdiv_##r(float a, float b) IN_MODE(mode, float, a / b)                  \
  static double __dadd_##r(double a, double b) IN_MODE(mode, double, a + b)              \
  static double __dmul_##r(double a, double b) IN_MODE(mode, double, a * b)
ROUNDING(rn, rint, 0) ROUNDING(rd, floor, 0x400) ROUNDING(ru, ceil, 0x800) ROUNDING(rz, trunc, 0xc00)

// A 16-bit float with this many bits of fraction.
template <int Fraction> struct Narrow {
  static const int infinity = 0x7fff >> Fraction << Fraction, least_exponent = 2 - (1 << (14 - Fraction));
  u16 bits;
  Narrow() = default;
  explicit Narrow(double x) {
    int exponent = x == 0 ? least_exponent : __builtin_ilogb(x);
    if (exponent < least_exponent) exponent = least_exponent;
    double size = infinity;
    if (exponent < 1000 && x == x)
      size = ((exponent - least_exponent) << Fraction) + rint(__builtin_ldexp(fabs(x), Fraction - exponent));
    bits = x != x ? 0x7fff : (size < infinity ? (int)size : infinity) | (__builtin_signbit(x) ? 0x8000 : 0);
  }
  operator float() const {
    int size = bits & 0x7fff, above = size >> Fraction ? (size >> Fraction) - 1 : 0;
    float x = size > infinity    ? __builtin_nanf("")
              : size == infinity ? __builtin_inff()
                                 : __builtin_ldexp(size - (above << Fraction), above + least_exponent - Fraction);
    return bits >> 15 ? -x : x;
  }
};
typedef Narrow<10> __half;
typedef Narrow<7> __nv_bfloat16;

// Rounded to odd, so that rounding it again gives what one rounding would.
static double odd_sum(double a, double b) {
  double sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
  bool is_even = !(__builtin_bit_cast(u64, sum) & 1);
  return lost == lost && lost != 0 && is_even ? __builtin_nextafter(sum, lost * __builtin_inf()) : sum;
}

#define NARROW(T, name)                                                         \
  static T __ushort_as_##name(u16 x) { return __builtin_bit_cast(T, x); }       \
  static u16 __##name##_as_ushort(T x) { return is_open |= x != x, x.bits; }    \
  static T __hadd_rn(T a, T b) { return T((double)a + b); }                     \
  static T __hsub_rn(T a, T b) { return T((double)a - b); }                     \
  static T __hmul_rn(T a, T b) { return T((double)a * b); }                     \
  static T __hfma(T a, T b, T c) { return T(odd_sum((double)a * b, c)); }       \
  static T __hmin(T a, T b) { return T(extreme(a, b, false)); }                 \
  static T __hmax(T a, T b) { return T(extreme(a, b, true)); }                  \
  static T __hneg(T x) { return T(-x); }                                        \
  static T __habs(T x) { return T(fabs(x)); }                                   \
  static T hfloor(T x) { return T(floor(x)); }                                  \
  static T hceil(T x) { return T(ceil(x)); }                                    \
  static T htrunc(T x) { return T(trunc(x)); }                                  \
  static T hrint(T x) { return T(rint(x)); }                                    \
  struct T##2 { T x, y; };                                                      \
  static T##2 make_##name##2(T x, T y) { return {x, y}; }                       \
  PAIRED(T##2, __hadd2_rn, __hadd_rn) PAIRED(T##2, __hmul2_rn, __hmul_rn)       \
  PAIRED(T##2, __hmin2, __hmin) PAIRED(T##2, __hmax2, __hmax)
#define PAIRED(P, name, single) static P name(P a, P b) { return {single(a.x, b.x), single(a.y, b.y)}; }
NARROW(__half, half) NARROW(__nv_bfloat16, bfloat16)
