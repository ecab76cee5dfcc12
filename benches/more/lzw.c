// LZW with 12-bit codes: compresses arg bytes of text, expands them again and compares.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int64_t seed;
} Random;

static int64_t below(Random *random, int64_t limit) {
    random->seed = random->seed * 6364136223846793005 + 1442695040888963407;
    return ((int64_t)((uint64_t)random->seed >> 33) * limit) >> 31;
}

enum { CODES = 4096 };

static uint8_t *make_text(int64_t size) {
    static const char sentence[] = "the tide runs over the shoal and the small boats wait for the deep water to return ";
    Random random = {1};
    uint8_t *text = calloc(size, 1);
    int64_t at = 0;
    while (at < size) {
        int64_t from = below(&random, sizeof sentence - 1 - 16);
        int64_t length = 4 + below(&random, 12);
        for (int64_t i = 0; i < length && at < size; i++)
            text[at++] = sentence[from + i];
    }
    return text;
}

static int64_t compress(const uint8_t *text, int64_t size, uint16_t *codes) {
    uint16_t *child = calloc(CODES, sizeof *child);
    uint16_t *sibling = calloc(CODES, sizeof *sibling);
    uint8_t *last = calloc(CODES, 1);
    int64_t known = 256;
    int64_t count = 0;
    int64_t current = text[0];
    for (int64_t i = 1; i < size; i++) {
        int64_t c = text[i];
        int64_t longer = child[current];
        while (longer != 0 && last[longer] != c)
            longer = sibling[longer];
        if (longer != 0) {
            current = longer;
            continue;
        }
        codes[count++] = current;
        if (known < CODES) {
            last[known] = c;
            sibling[known] = child[current];
            child[current] = known++;
        }
        current = c;
    }
    codes[count++] = current;
    return count;
}

static int64_t expand(const uint16_t *codes, int64_t count, uint8_t *out) {
    uint16_t *prefix = calloc(CODES, sizeof *prefix);
    uint8_t *first = calloc(CODES, 1);
    uint8_t *last = calloc(CODES, 1);
    uint16_t *length = calloc(CODES, sizeof *length);
    for (int64_t c = 0; c < 256; c++) {
        first[c] = c;
        last[c] = c;
        length[c] = 1;
    }
    int64_t known = 256;
    int64_t at = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t code = codes[i];
        if (i > 0 && known < CODES) {
            int64_t previous = codes[i - 1];
            prefix[known] = previous;
            first[known] = first[previous];
            last[known] = first[code];
            length[known] = length[previous] + 1;
            known++;
        }
        int64_t end = at + length[code];
        for (int64_t j = end - 1; j >= at; j--) {
            out[j] = last[code];
            code = prefix[code];
        }
        at = end;
    }
    return at;
}

static int64_t run(int64_t arg) {
    uint8_t *text = make_text(arg);
    uint16_t *codes = calloc(arg, sizeof *codes);
    int64_t count = compress(text, arg, codes);
    uint8_t *copy = calloc(arg, 1);
    int64_t sum = expand(codes, count, copy);
    for (int64_t i = 0; i < arg; i++)
        if (copy[i] != text[i])
            return -1;
    for (int64_t i = 0; i < count; i++)
        sum = sum * 31 + codes[i];
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
