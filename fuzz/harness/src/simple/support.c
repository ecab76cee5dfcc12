/* Simple's operations in C, compiled with -fwrapv, and the twin of `support.smp`. */
typedef long i64; typedef int i32; typedef short i16; typedef signed char i8;
typedef unsigned u32; typedef unsigned short u16; typedef unsigned char u8, u1;
typedef double flt; typedef float f32;
typedef struct { i64 length; char elements[]; } Array;
typedef struct { i64 first, second; } Pair;
typedef i64 (*Callback)(i64, i64);

int printf(const char *, ...), _setjmp(void *);
void *calloc(unsigned long, unsigned long), *memcpy(void *, const void *, unsigned long), _longjmp(void *, int);
double sqrt(double), floor(double);
long labs(long);

static long escape[64], ticks;
static void stop(const char *why) { printf("\2%s", why); _longjmp(escape, 1); }
static int tick(void) { if (++ticks > 3000) stop("too_long"); return 1; }

static i64 quotient(i64 a, i64 b) { if (!b) stop("divide_by_zero"); return b == -1 ? -a : a / b; }
static i64 rest(i64 a, i64 b) { if (!b) stop("divide_by_zero"); return b == -1 ? 0 : a % b; }
static i64 shl(i64 a, i64 b) { return (unsigned long)a << (b & 63); }
static i64 shr(i64 a, i64 b) { return (unsigned long)a >> (b & 63); }
static i64 sar(i64 a, i64 b) { return a >> (b & 63); }
static i64 whole(flt x) { return x != x ? 0 : x >= 0x1p63 ? ~0ul >> 1 : x <= -0x1p63 ? 1ul << 63 : (i64)x; }
/* A call keeps gcc from folding `0.0 - (flt)n` to a negation, which has the wrong sign for zero. */
static flt real(i64 n) { return n; }

static Array *array(i64 length, i64 size) {
    if (length < 0 || length >> 32) stop("length");
    if (length > 1000) stop("too_long");
    Array *made = calloc(1, 8 + length * size);
    made->length = length;
    return made;
}
static Array *literal(i64 length, i64 size, const void *elements) {
    Array *made = array(length, size);
    memcpy(made->elements, elements, length * size);
    return made;
}
static void *at(Array *of, i64 index, i64 size) {
    if (index < 0 || index >= of->length) stop("index");
    return of->elements + index * size;
}
static i64 print(Array *text) { return printf("%.*s", (int)text->length, text->elements); }

#define PRIMES literal(8, 8, (i64[]){2, 3, 5, 7, 11, 13, 17, 19})
static i64 fold(flt x) { return x != x ? 77 : whole(x) * 31 + whole((x - whole(x)) * 0x1p52) + (1.0 / x < 0.0); }
static Pair sorted(i64 a, i64 b) { return a < b ? (Pair){a, b} : (Pair){b, a}; }

/* Prints the script's output, a byte 2, its result or trap, and a byte 1. */
static void run(i64 (*script)(i64), i64 arg) {
    ticks = 0;
    if (!_setjmp(escape)) printf("\2%ld", script(arg));
    printf("\1");
}
