#include <new>
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
#define INLINE __device__ __forceinline__
#define CALLED __device__ __noinline__
#define AT(type, memory, offset) ((type *)((char *)(memory) + (offset)))

INLINE u32 mix(u32 x, u32 value) { return (x << 5 | x >> 27) * 0x9e3779b1u + value; }
INLINE u32 lane_id() { u32 lane; asm("mov.u32 %0, %%laneid;" : "=r"(lane)); return lane; }
INLINE u64 nanoseconds() { u64 now; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); return now; }
// `__syncthreads_count` for threads that may come to different copies of it.
INLINE u32 count_at_barrier(u32 vote) {
  u32 count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }" : "=r"(count) : "r"(vote) : "memory");
  return count;
}

// An atomic as it was written before libcu++.
template <class T, bool LoadsByAdding, bool StoresByExchange> struct Fenced {
  T *p;
  INLINE T cas(T expected, T desired) const {
    if constexpr (sizeof(T) > 1) return atomicCAS(p, expected, desired);
    else {
      u32 skew = (size_t)p & 3, *word = (u32 *)(p - skew), old = *(volatile u32 *)word;
      for (u32 seen; (T)(old >> 8 * skew) == expected;) {
        seen = old;
        old = atomicCAS(word, seen, seen ^ (expected ^ desired) << 8 * skew);
        if (old == seen) break;
      }
      return old >> 8 * skew;
    }
  }
  INLINE T update(T kept, T added) const {
    for (T seen = 0, old;; seen = old)
      if ((old = cas(seen, (seen & kept) + added)) == seen) return old;
  }
  INLINE T exchange(T value) const {
    if constexpr (sizeof(T) >= 4) return atomicExch(p, value);
    else return update(0, value);
  }
  INLINE T add(T value) const {
    if constexpr (sizeof(T) >= 4) return atomicAdd(p, value);
    else return update(~0, value);
  }
  INLINE T load() const {
    if constexpr (LoadsByAdding) return add(0);
    else return *(volatile T *)p;
  }
  INLINE void store(T value) const {
    if constexpr (StoresByExchange) exchange(value);
    else *(volatile T *)p = value;
  }
  INLINE void fence() const { __threadfence(); }
};

// The ways to run a piece of a kernel, `f`, in another function. None changes the value `x`.
template <class F> CALLED bool attempt(F f) { return f(); }
template <class F> CALLED u32 call(F f, u32 x) { return f(x); }

// The tags give each program's function pointers a type of their own, so that a kernel cannot be
// taken to call those of the others in its module.
template <int Size> struct Tag { char bytes[Size + 1]; };
template <class F, int Copy, class A, class B> CALLED u32 pointee(const F *f, u32 x, A, B) {
  asm volatile("// copy %0" ::"n"(Copy));
  return (*f)(x);
}
template <int Number, class F> INLINE u32 call_pointer(u32 copy, F f, u32 x) {
  typedef Tag<Number / 10> A;
  typedef Tag<Number % 10> B;
  u32 (*volatile pointer)(const F *, u32, A, B) = copy ? pointee<F, 1, A, B> : pointee<F, 0, A, B>;
  return pointer(&f, x, A(), B());
}

// A local array, which must be as it was after a call.
struct Frame {
  volatile u32 words[4];
  u32 seed;
  INLINE Frame(u32 seed) : seed(seed) { for (u32 i = 0; i < 4; i++) words[(seed + i) % 4] = seed + i; }
  INLINE u32 damage() const { return words[(seed + 2) % 4] - (seed + 2); }
};
struct Nothing { INLINE u32 operator()(u32 x) const { return x; } };

// Runs `f` at the bottom of a recursion. One level has `enter` before its call and `leave` after it.
// They are passed by value, because nvcc 12.9 never finishes some recursions that take references.
template <class F, class Enter = Nothing, class Leave = Nothing>
CALLED u32 descend(u32 depth, u32 level, u32 x, F f, Enter enter = {}, Leave leave = {}) {
  Frame frame(x + depth);
  if (depth == level) x = enter(x);
  x = depth ? descend(depth - 1, level, x, f, enter, leave) : f(x);
  if (depth == level) x = leave(x);
  return x + frame.damage();
}

// A loop as a recursion, whose first iteration is `delay` levels down.
template <class F> CALLED u32 iterate(u32 delay, u32 i, u32 trips, u32 x, F f) {
  if (i == trips) return x;
  Frame frame(x + i);
  if (delay) delay--;
  else x = f(x, i++);
  return iterate(delay, i, trips, x, f) + frame.damage();
}
