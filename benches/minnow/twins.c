// The programs of this folder, with the tags and the tests that Minnow's code has. `twins NAME` runs one.
// Unlike Minnow's, these functions take no closure, call each other directly, and keep no roots for a collector.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long Value;
#define INT(n) (2L * (n) + 1)
#define LIKELY(x) __builtin_expect(!!(x), 1)
enum { FALSE = 2, ADD = 0, SUBTRACT, MULTIPLY, DIVIDE, LESS, EQUAL };

// No program gets here. The symbol is weak so that the compiler, like shoal, cannot know what it does.
__attribute__((weak, cold)) Value calculate(int operator, Value left, Value right) { abort(); }

static inline Value add(Value a, Value b) {
    Value sum;
    return LIKELY(a & b & 1) && LIKELY(!__builtin_add_overflow(a, b - 1, &sum)) ? sum : calculate(ADD, a, b);
}

static inline Value sub(Value a, Value b) {
    Value rest;
    return LIKELY(a & b & 1) && LIKELY(!__builtin_sub_overflow(a, b - 1, &rest)) ? rest : calculate(SUBTRACT, a, b);
}

static inline Value mul(Value a, Value b) {
    Value twice;
    if (LIKELY(a & b & 1) && LIKELY(!__builtin_mul_overflow(a >> 1, b - 1, &twice))) return twice | 1;
    return calculate(MULTIPLY, a, b);
}

static inline int less(Value a, Value b) { return LIKELY(a & b & 1) ? a < b : calculate(LESS, a, b) != FALSE; }
static inline int equal(Value a, Value b) { return LIKELY(a & b & 1) ? a == b : calculate(EQUAL, a, b) != FALSE; }

// Minnow compiles each function alone, so a loop must not learn its arguments from its caller here either.
#define FUNCTION __attribute__((noinline)) Value

Value fib(Value n) { return less(n, INT(2)) ? n : add(fib(sub(n, INT(1))), fib(sub(n, INT(2)))); }

Value tak(Value x, Value y, Value z) {
    return less(y, x) ? tak(tak(sub(x, INT(1)), y, z), tak(sub(y, INT(1)), z, x), tak(sub(z, INT(1)), x, y)) : z;
}

FUNCTION sum(Value x, Value total) {
    return less(x, INT(1000)) ? sum(add(x, INT(1)), add(total, add(mul(sub(mul(INT(3), x), INT(7)), x), INT(11)))) : total;
}

FUNCTION repeat(Value n, Value total) { return equal(n, INT(0)) ? total : repeat(sub(n, INT(1)), sum(INT(0), total)); }

FUNCTION count(Value r, Value x, Value y, Value found) {
    if (less(y, r))
        return count(r, x, add(y, INT(1)), less(add(mul(x, x), mul(y, y)), mul(r, r)) ? add(found, INT(1)) : found);
    return less(x, r) ? count(r, add(x, INT(1)), INT(0), found) : found;
}

int main(int argc, char **argv) {
    Value result = !strcmp(argv[1], "fib")      ? fib(INT(39))
                   : !strcmp(argv[1], "tak")    ? tak(INT(30), INT(20), INT(10))
                   : !strcmp(argv[1], "horner") ? repeat(INT(70000), INT(0))
                                                : count(INT(8000), INT(0), INT(0), INT(0));
    printf("%ld\n", result >> 1);
}
