// Big numbers in base 10^9: computes arg factorial, squares it, and divides the factors out again.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { BASE = 1000000000 };

typedef struct {
    uint32_t *limbs;
    int64_t size;
} Big;

static void trim(Big *big) {
    while (big->size > 1 && big->limbs[big->size - 1] == 0)
        big->size--;
}

static void scale(Big *big, int64_t factor) {
    int64_t carry = 0;
    for (int64_t i = 0; i < big->size; i++) {
        int64_t product = big->limbs[i] * factor + carry;
        carry = product / BASE;
        big->limbs[i] = product % BASE;
    }
    if (carry > 0)
        big->limbs[big->size++] = carry;
}

static int64_t divide(Big *big, int64_t divisor) {
    int64_t rest = 0;
    for (int64_t i = big->size - 1; i >= 0; i--) {
        int64_t part = rest * BASE + big->limbs[i];
        big->limbs[i] = part / divisor;
        rest = part % divisor;
    }
    trim(big);
    return rest;
}

static int64_t digest(const Big *big) {
    int64_t sum = 0;
    for (int64_t i = 0; i < big->size; i++)
        sum = sum * 31 + big->limbs[i];
    return sum;
}

static Big *multiply(const Big *a, const Big *b) {
    Big *c = calloc(1, sizeof *c);
    c->size = a->size + b->size;
    c->limbs = calloc(c->size, sizeof *c->limbs);
    for (int64_t i = 0; i < a->size; i++) {
        int64_t carry = 0;
        for (int64_t j = 0; j < b->size; j++) {
            int64_t total = c->limbs[i + j] + (int64_t)a->limbs[i] * b->limbs[j] + carry;
            carry = total / BASE;
            c->limbs[i + j] = total % BASE;
        }
        c->limbs[i + b->size] = carry;
    }
    trim(c);
    return c;
}

static int64_t run(int64_t arg) {
    Big *factorial = calloc(1, sizeof *factorial);
    factorial->limbs = calloc(arg + 1, sizeof *factorial->limbs);
    factorial->size = 1;
    factorial->limbs[0] = 1;
    for (int64_t k = 2; k <= arg; k++)
        scale(factorial, k);
    Big *square = multiply(factorial, factorial);
    int64_t sum = digest(factorial) * 31 + digest(square);
    for (int64_t k = arg; k >= 2; k--)
        sum = sum * 31 + divide(factorial, k);
    return sum + digest(factorial);
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
