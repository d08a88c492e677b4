# Names for C11's atomic operations. No logic belongs here.
cdef extern from * nogil:
    """
    #include <stdatomic.h>
    #define anytok_load_acquire(word) atomic_load_explicit((atomic_uint *)(word), memory_order_acquire)
    #define anytok_store_release(word, value) atomic_store_explicit((atomic_uint *)(word), value, memory_order_release)
    #define anytok_fetch_add(count, more) atomic_fetch_add((atomic_llong *)(count), more)
    #define anytok_set_if_zero(word, value) \\
        atomic_compare_exchange_strong((atomic_ullong *)(word), &(unsigned long long){0}, value)
    """
    unsigned int load_acquire "anytok_load_acquire" (unsigned int *word)
    void store_release "anytok_store_release" (unsigned int *word, unsigned int value)
    long long fetch_add "anytok_fetch_add" (long long *count, long long more)
    bint set_if_zero "anytok_set_if_zero" (unsigned long long *word, unsigned long long value)
