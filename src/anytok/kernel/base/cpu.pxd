# Names for a compiler builtin and a system hint. No logic belongs here.
cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #define anytok_prefetch(address) ((void)(address))
    #else
    #define anytok_prefetch __builtin_prefetch
    #endif
    #ifdef __linux__
    #include <sys/mman.h>
    #define anytok_ask_huge_pages(address, size) madvise(address, size, MADV_HUGEPAGE)
    #else
    #define anytok_ask_huge_pages(address, size) ((void)0)
    #endif
    """
    void prefetch "anytok_prefetch" (const void *address)
    void ask_huge_pages "anytok_ask_huge_pages" (void *address, size_t size)
