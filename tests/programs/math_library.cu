// CUDA's math functions, intrinsics and conversions, against the CPU and its C library. NVIDIA's own
// code for them may rely on what its hardware does where the PTX manual says otherwise, or nothing.
// Each runs on all pairs of edge values and on random ones. The bounds are the programming guide's.
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

typedef long double real;
typedef unsigned u32;
typedef long long s64;
typedef unsigned long long u64;
typedef __int128 s128;
typedef unsigned __int128 u128;

constexpr int EDGES = 24, ROWS = EDGES * EDGES + 448;
static int checked, failed;

template <class T> constexpr bool is_float = std::is_floating_point<T>::value;

template <class To, class From> __host__ __device__ To bits_as(From from) {
    To to = {};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class T> T edge(int n) {
    using limits = std::numeric_limits<T>;
    if constexpr (is_float<T>) {
        const T sizes[EDGES / 2] = {0, limits::denorm_min(), limits::min() / 3, limits::min(), .5, 1, 2.5, 3,
                                    2147483648., limits::max(), limits::infinity(), limits::quiet_NaN()};
        return n % 2 ? -sizes[n / 2] : sizes[n / 2];
    } else {
        const u128 top = u128(1) << (8 * sizeof(T) - 1), middle = u128(1) << 4 * sizeof(T);
        const u128 sizes[EDGES / 2] = {0, 1, 7, 31, 32, 64, 256, 0x800000, middle - 1, middle, top / 3, top};
        return T(n % 2 ? ~sizes[n / 2] : sizes[n / 2]);
    }
}

template <class T> T any(std::mt19937_64 &random) {
    u128 bits = u128(random()) << 64 | random();
    if constexpr (is_float<T>) {
        int spread = random() % 2 ? 4 : random() % 2 ? 70 : std::numeric_limits<T>::max_exponent;
        return std::ldexp(T(s64(bits)), int(random() % (2 * spread)) - spread - 63);
    } else {
        return T(bits) >> (random() % 2 ? 0 : random() % (8 * sizeof(T)));
    }
}

// Three columns of operands.
template <class T> const T *operands() {
    static T *all;
    if (all || cudaMallocManaged(&all, 3 * ROWS * sizeof(T))) return all;
    std::mt19937_64 random(1);
    for (int row = 0; row < ROWS; row++) {
        bool crossed = row < EDGES * EDGES;
        all[row] = crossed ? edge<T>(row % EDGES) : any<T>(random);
        all[ROWS + row] = crossed ? edge<T>(row / EDGES) : any<T>(random);
        all[2 * ROWS + row] = row % 2 ? edge<T>(random() % EDGES) : any<T>(random);
    }
    return all;
}

template <class R, class Exact> bool agrees(R got, Exact exact, double ulps) {
    R nearest = R(exact);
    if constexpr (is_float<R>) {
        if (std::isnan(nearest) || std::isnan(got)) return std::isnan(nearest) && std::isnan(got);
        if (ulps > 0 && exact != 0 && !std::isinf(exact)) {
            auto rank = [](R value) { return bits_as<s64>(std::abs(value)) * s128(value < 0 ? -1 : 1); };
            return std::abs(double(rank(got) - rank(nearest))) <= ulps;
        }
    }
    return bits_as<u128>(got) == bits_as<u128>(nearest);
}

template <class T> void show(const char *label, T value) {
    if constexpr (is_float<T>) printf(" %s %La", label, real(value));
    else printf(" %s %llx:%llx", label, u64(u128(value) >> 64), u64(value));
}

template <class T, class R, class Function> __global__ void each(Function function, const T *in, R *out) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    out[row] = function(in[row], in[ROWS + row], in[2 * ROWS + row]);
}

template <class T, class R, class Device, class Host, class Domain>
void check(const char *name, double ulps, Device device, Host host, Domain domain) {
    static R *out;
    const T *in = operands<T>();
    if (!out) cudaMallocManaged(&out, ROWS * sizeof(R));
    each<<<ROWS / 64, 64>>>(device, in, out);
    if (cudaGetLastError() || cudaDeviceSynchronize()) printf("%s did not run\n", name), exit(2);
    int wrong = 0;
    for (int row = 0; row < ROWS; row++) {
        T a = in[row], b = in[ROWS + row], c = in[2 * ROWS + row];
        if (!domain(a, b, c) || agrees(out[row], host(a, b, c), ulps) || wrong++ >= 3) continue;
        printf("%s:", name), show("a", a), show("b", b), show("c", c);
        show("gives", out[row]), show("and not", R(host(a, b, c))), puts("");
    }
    checked++, failed += wrong != 0;
}

// Expressions of `a`, `b` and `c`, which are of type T. The result is of type R.
#define WHERE(domain, T, R, ulps, device, host)                                  \
    check<T, R>(#T " " #device, ulps, [] __device__(T a, T b, T c) -> R { return device; }, \
                [](T a, T b, T c) { return host; }, [](T a, T b, T c) -> bool { return domain; })
#define CHECK(T, R, ulps, device, host) WHERE(true, T, R, ulps, device, host)
#define SAME(domain, T, R, expression) WHERE(domain, T, R, 0, expression, R(expression))
#define BOTH(ulps32, ulps64, name, arguments, host) \
    CHECK(float, float, ulps32, name##f arguments, host), CHECK(double, double, ulps64, name arguments, host)
#define LIBM(ulps32, ulps64, name, ...) BOTH(ulps32, ulps64, name, (__VA_ARGS__), name##l(__VA_ARGS__))

// The CPU's result in a rounding mode.
#define IN_MODE(mode, T, R, host)                           \
    ([&] {                                                  \
        volatile T x = a, y = b, z = c;                     \
        fesetround(mode);                                   \
        volatile R result = [](T a, T b, T c) { return host; }(x, y, z); \
        fesetround(FE_TONEAREST);                           \
        return R(result);                                   \
    }())
#define DIRECTED(T, R, name, arguments, host)                                 \
    CHECK(T, R, 0, name##_rz arguments, IN_MODE(FE_TOWARDZERO, T, R, host)),  \
    CHECK(T, R, 0, name##_rd arguments, IN_MODE(FE_DOWNWARD, T, R, host)),    \
    CHECK(T, R, 0, name##_ru arguments, IN_MODE(FE_UPWARD, T, R, host))

template <class R> R saturated(real value, R for_nan) {
    using limits = std::numeric_limits<R>;
    if (std::isnan(value)) return for_nan;
    return value <= limits::min() ? limits::min() : value >= limits::max() ? limits::max() : R(value);
}

// The nearest value with `digits` significant bits, in a format whose normal exponents end at `highest`.
float narrowed(real value, int digits, int highest) {
    if (value == 0 || !std::isfinite(value)) return value;
    int last = std::max(ilogbl(value), 1 - highest) - digits + 1;
    real rounded = ldexpl(rintl(ldexpl(value, -last)), last);
    return fabsl(rounded) < ldexpl(2, highest) ? rounded : rounded * INFINITY;
}
float as_half(real value) { return narrowed(value, 11, 15); }
float as_bfloat(real value) { return narrowed(value, 8, 127); }

// `operation` on each lane of type Lane in two words.
template <class Lane, class Operation> u32 lanes(u32 a, u32 b, Operation operation) {
    u32 result = 0, width = 8 * sizeof(Lane);
    for (u32 at = 0; at < 32; at += width)
        result |= (operation(s64(Lane(a >> at)), s64(Lane(b >> at))) & ((1 << width) - 1)) << at;
    return result;
}
#define LANES(name, Lane, host) \
    CHECK(u32, u32, 0, name(a, b), lanes<Lane>(a, b, [](s64 a, s64 b) { return s64(host); }))

// Only the low three bits of each selector count.
u32 permuted(u64 bytes, u32 selectors) {
    u32 result = 0;
    for (int n = 0; n < 4; n++) result |= u32(bytes >> 8 * (selectors >> 4 * n & 7) & 0xff) << 8 * n;
    return result;
}

void library() {
    LIBM(2, 2, sin, a), LIBM(2, 2, cos, a), LIBM(4, 2, tan, a), LIBM(2, 2, asin, a), LIBM(2, 2, acos, a);
    LIBM(2, 2, atan, a), LIBM(3, 2, atan2, a, b), LIBM(3, 2, sinh, a), LIBM(2, 1, cosh, a), LIBM(2, 1, tanh, a);
    LIBM(3, 3, asinh, a), LIBM(4, 3, acosh, a), LIBM(3, 2, atanh, a), LIBM(2, 1, exp, a), LIBM(2, 1, exp2, a);
    LIBM(2, 1, exp10, a), LIBM(1, 1, expm1, a), LIBM(1, 1, log, a), LIBM(1, 1, log2, a), LIBM(2, 1, log10, a);
    LIBM(1, 1, log1p, a), LIBM(4, 2, pow, a, b), LIBM(1, 1, cbrt, a), LIBM(3, 2, hypot, a, b);
    LIBM(2, 2, erf, a), LIBM(4, 5, erfc, a), LIBM(5, 10, tgamma, a), LIBM(0, 0, fmod, a, b);
    LIBM(0, 0, remainder, a, b), LIBM(0, 0, round, a), LIBM(0, 0, logb, a), BOTH(2, 1, rsqrt, (a), 1 / sqrtl(a));
    BOTH(1, 1, rcbrt, (a), 1 / cbrtl(a)), BOTH(2, 1, rhypot, (a, b), 1 / hypotl(a, b));
    BOTH(0, 0, nextafter, (a, b), std::nextafter(a, b)), BOTH(0, 0, fdim, (a, b), std::fdim(a, b));
    WHERE(a > 0, float, float, 6, lgammaf(a), lgammal(a)), WHERE(a > 0, double, double, 4, lgamma(a), lgammal(a));
    SAME(std::abs(b) < 1e9, float, float, ldexpf(a, int(b))), SAME(std::abs(b) < 1e9, double, double, ldexp(a, int(b)));
    SAME(std::isfinite(a), float, int, ilogbf(a)), SAME(std::isfinite(a), double, int, ilogb(a));
    SAME(std::abs(a) < 9e18, float, s64, llroundf(a)), SAME(std::abs(a) < 9e18, double, s64, llround(a));
    SAME(true, float, float, modff(a, &b)), SAME(true, double, double, modf(a, &b));
    SAME(true, float, float, frexpf(a, (int *)&b)), SAME(true, double, double, frexp(a, (int *)&b));
}

void float_intrinsics() {
    DIRECTED(float, float, __fmaf, (a, b, c), std::fma(a, b, c)), DIRECTED(float, float, __fdiv, (a, b), a / b);
    DIRECTED(double, double, __dsqrt, (a), std::sqrt(a)), DIRECTED(double, float, __double2float, (a), float(a));
    DIRECTED(u64, float, __ull2float, (a), float(a));
    CHECK(float, float, 0, __frsqrt_rn(a), 1 / sqrtl(a));
    CHECK(float, float, 0, __saturatef(a), a > 1 ? 1 : a > 0 ? a : 0);
    WHERE(!(std::abs(b) > 0x1p126f && std::isfinite(b)), float, float, 2, __fdividef(a, b), real(a) / b);
    WHERE(!(std::abs(a) > 4 && std::isfinite(a)), float, float, 6, __expf(a), expl(a));
    WHERE(!(a > .5 && a < 2), float, float, 3, __logf(a), logl(a));
    CHECK(float, int, 0, __float2int_rn(a), saturated<int>(rintl(a), 0));
    CHECK(float, u32, 0, __float2uint_ru(a), saturated<u32>(ceill(a), 0));
    CHECK(float, s64, 0, __float2ll_rd(a), saturated<s64>(floorl(a), INT64_MIN));
    CHECK(double, int, 0, __double2int_rz(a), saturated<int>(a, INT32_MIN));
    CHECK(double, u64, 0, __double2ull_rn(a), saturated<u64>(rintl(a), 1ull << 63));
}

// The header tunes these to the last bits of NVIDIA's approximations, so they may miss the nearest
// result by one place. They run on every value.
template <class Half, class Function> __global__ void every(Function function, float *out) {
    unsigned short bits = blockIdx.x * blockDim.x + threadIdx.x;
    out[bits] = function(bits_as<Half>(bits));
}

template <class Half, class Device> void check_every(const char *name, Device device, real host(real)) {
    static float *out;
    if (!out) cudaMallocManaged(&out, sizeof(float) << 16);
    every<Half><<<256, 256>>>(device, out);
    if (cudaGetLastError() || cudaDeviceSynchronize()) printf("%s did not run\n", name), exit(2);
    int wrong = 0;
    for (int bits = 0; bits < 1 << 16; bits++) {
        float a = bits_as<Half>(bits);
        Half got = out[bits], nearest = double(host(a));
        int distance = std::abs(bits_as<int>(got) - bits_as<int>(nearest));
        if (std::isnan(float(nearest)) ? std::isnan(out[bits]) : distance <= 1) continue;
        if (wrong++ < 3) printf("%s of %a gives %a and not %a\n", name, a, out[bits], float(nearest));
    }
    checked++, failed += wrong != 0;
}
#define EVERY(Half, name, host) \
    check_every<Half>(#Half " " #name, [] __device__(Half a) { return name(a); }, [](real a) { return host; })
#define HALVES(name, host) EVERY(half, name, host), EVERY(nv_bfloat16, name, host)

void halves() {
    HALVES(hexp, expl(a)), HALVES(hexp2, exp2l(a)), HALVES(hexp10, exp10l(a)), HALVES(hlog, logl(a));
    HALVES(hlog2, log2l(a)), HALVES(hlog10, log10l(a)), HALVES(hsin, sinl(a)), HALVES(hcos, cosl(a));
    HALVES(hrcp, 1 / a), HALVES(hsqrt, sqrtl(a)), HALVES(hrsqrt, 1 / sqrtl(a)), HALVES(htanh, tanhl(a));
    CHECK(float, float, 0, half(a) / half(b), as_half(real(as_half(a)) / as_half(b)));
    CHECK(float, float, 0, nv_bfloat16(a) / nv_bfloat16(b), as_bfloat(real(as_bfloat(a)) / as_bfloat(b)));
    CHECK(float, float, 0, nv_bfloat16(a) * nv_bfloat16(b), as_bfloat(real(as_bfloat(a)) * as_bfloat(b)));
    CHECK(double, float, 0, half(a), as_half(a)), CHECK(double, float, 0, nv_bfloat16(a), as_bfloat(a));
    CHECK(s64, float, 0, half(a), as_half(a)), CHECK(s64, float, 0, nv_bfloat16(a), as_bfloat(a));
    CHECK(float, s64, 0, __half2ll_rz(half(a)), saturated<s64>(as_half(a), INT64_MIN));
    CHECK(float, short, 0, __bfloat162short_rz(nv_bfloat16(a)), saturated<short>(as_bfloat(a), 0));
}

void integers() {
    CHECK(u32, u32, 0, __byte_perm(a, b, c), permuted(u64(b) << 32 | a, c));
    CHECK(u32, u32, 0, __funnelshift_lc(a, b, c), (u64(b) << 32 | a) << std::min(c, 32u) >> 32);
    CHECK(u32, u32, 0, __funnelshift_r(a, b, c), (u64(b) << 32 | a) >> c % 32);
    CHECK(u32, u32, 0, __umul24(a, b), (a & 0xffffff) * (b & 0xffffff));
    CHECK(int, int, 0, __mul24(a, b), s64(int(u32(a) << 8) >> 8) * (int(u32(b) << 8) >> 8));
    CHECK(int, int, 0, __rhadd(a, b), (s64(a) + b + 1) >> 1), CHECK(int, u32, 0, __sad(a, b, c), llabs(s64(a) - b) + c);
    CHECK(s64, s64, 0, __mul64hi(a, b), s128(a) * b >> 64), CHECK(s64, int, 0, __ffsll(a), __builtin_ffsll(a));
    CHECK(s64, int, 0, __clzll(a), a ? __builtin_clzll(a) : 64), SAME(true, u64, u64, a << b % 64 | a >> -b % 64);
    LANES(__vaddss4, signed char, saturated<signed char>(a + b, 0)), LANES(__vsubus2, unsigned short, std::max(a - b, 0ll));
    LANES(__vabsdiffs4, signed char, llabs(a - b)), LANES(__vavgs2, short, (a + b + (a + b >= 0)) >> 1);
    LANES(__vhaddu4, unsigned char, (a + b) / 2), LANES(__vcmplts4, signed char, -(a < b));
    LANES(__vsetgeu2, unsigned short, a >= b), LANES(__vmaxs2, short, std::max(a, b));
    LANES(__vminu4, unsigned char, std::min(a, b)), LANES(__vsubss2, short, saturated<short>(a - b, 0));
}

void wide_integers() {
    SAME(b, u128, u128, a / b), SAME(b, u128, u128, a % b), SAME(true, u128, u128, a * b - c);
    SAME(b && b != -1, s128, s128, a / b), SAME(b && b != -1, s128, s128, a % b), SAME(true, s128, s128, a / 10);
    SAME(true, u128, u128, a << b % 128), SAME(true, s128, s128, a >> (b & 127)), SAME(true, s128, s128, a < b ? a : c);
    SAME(true, u128, float, a), SAME(true, s128, float, a), SAME(true, u128, double, a), SAME(true, s128, double, a);
    SAME(std::abs(a) < 1e38, float, s128, a), SAME(std::abs(a) < 1e38, double, s128, a);
    SAME(a >= 0 && a < 3e38, float, u128, a), SAME(a >= 0 && a < 3e38, double, u128, a);
}

int main() {
    library(), float_intrinsics(), halves(), integers(), wide_integers();
    printf("%d functions, %d wrong\n", checked, failed);
    return failed != 0;
}
