#include <cuda/atomic>
// An atomic of libcu++, which needs no fence.
template <class T, cuda::thread_scope Scope, bool StoresByExchange> struct Ordered {
  T *p;
  INLINE cuda::atomic_ref<T, Scope> atomic() const { return cuda::atomic_ref<T, Scope>(*p); }
  INLINE T cas(T expected, T desired) const {
    atomic().compare_exchange_strong(expected, desired, cuda::memory_order_acquire);
    return expected;
  }
  INLINE T exchange(T value) const { return atomic().exchange(value, cuda::memory_order_acq_rel); }
  INLINE T add(T value) const {
    T old = atomic().fetch_add(value, cuda::memory_order_acq_rel);
    atomic().notify_all();
    return old;
  }
  INLINE T load() const { return atomic().load(cuda::memory_order_acquire); }
  INLINE void store(T value) const {
    if constexpr (StoresByExchange) exchange(value);
    else atomic().store(value, cuda::memory_order_release);
    atomic().notify_all();
  }
  INLINE void wait(T old) const { atomic().wait(old, cuda::memory_order_relaxed); }
  INLINE void fence() const {}
};
