// Radix-2 fast Fourier transform: arg round trips of a signal of at least arg samples.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double PI = 3.141592653589793;

static void swap(double *items, int64_t i, int64_t j) {
    double first = items[i];
    items[i] = items[j];
    items[j] = first;
}

static void reverse_bits(double *re, double *im, int64_t n) {
    int64_t j = 0;
    for (int64_t i = 1; i < n; i++) {
        int64_t bit = n >> 1;
        while (j & bit) {
            j ^= bit;
            bit >>= 1;
        }
        j |= bit;
        if (i < j) {
            swap(re, i, j);
            swap(im, i, j);
        }
    }
}

static void transform(double *re, double *im, int64_t n, const double *cosines, const double *sines, double sign) {
    reverse_bits(re, im, n);
    for (int64_t half = 1; half < n; half *= 2) {
        int64_t stride = n / (2 * half);
        for (int64_t start = 0; start < n; start += 2 * half)
            for (int64_t k = 0; k < half; k++) {
                double wr = cosines[k * stride];
                double wi = sign * sines[k * stride];
                int64_t a = start + k;
                int64_t b = a + half;
                double tr = re[b] * wr - im[b] * wi;
                double ti = re[b] * wi + im[b] * wr;
                re[b] = re[a] - tr;
                im[b] = im[a] - ti;
                re[a] += tr;
                im[a] += ti;
            }
    }
}

static int64_t run(int64_t arg) {
    int64_t n = 8;
    while (n < arg)
        n *= 2;
    double *cosines = calloc(n / 2, sizeof *cosines);
    double *sines = calloc(n / 2, sizeof *sines);
    for (int64_t k = 0; k < n / 2; k++) {
        cosines[k] = cos(2.0 * PI * k / n);
        sines[k] = sin(2.0 * PI * k / n);
    }
    double *re = calloc(n, sizeof *re);
    double *im = calloc(n, sizeof *im);
    for (int64_t i = 0; i < n; i++)
        re[i] = ((i * i + 7 * i) & 255) / 128.0 - 1.0;
    int64_t sum = 0;
    for (int64_t round = 0; round < arg; round++) {
        re[round] += 0.5;
        transform(re, im, n, cosines, sines, -1.0);
        sum = sum * 31 + lround((re[round] + im[round]) * 1e4);
        transform(re, im, n, cosines, sines, 1.0);
        for (int64_t i = 0; i < n; i++) {
            re[i] /= n;
            im[i] /= n;
        }
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
