/* Gives a C twin an allocator like shoal's, to tell how much of a difference in run time is the allocator's. */
#include <stdlib.h>
#include <sys/mman.h>

static char *bump_next, *bump_end;

static void bump_refill(size_t bytes) {
    size_t chunk = bytes + (64 << 20);
    bump_next = mmap(NULL, chunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bump_next == MAP_FAILED)
        abort();
    madvise(bump_next, chunk, MADV_HUGEPAGE);
    bump_end = bump_next + chunk;
}

/* `malloc` says that the result is fresh, as the compilers know it to be of `calloc`. */
__attribute__((malloc)) static inline void *bump(size_t count, size_t size) {
    size_t bytes = (count * size + 7) & ~(size_t)7;
    if (__builtin_expect(bytes > (size_t)(bump_end - bump_next), 0))
        bump_refill(bytes);
    bump_next += bytes;
    return bump_next - bytes;
}

#define calloc bump
