// Edit distance and longest common subsequence of random DNA strands of about arg letters.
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

static int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

static uint8_t *strand(Random *random, int64_t length) {
    const char *letters = "ACGT";
    uint8_t *text = calloc(length, 1);
    for (int64_t i = 0; i < length; i++)
        text[i] = letters[below(random, 4)];
    return text;
}

static int64_t distance(const uint8_t *a, int64_t a_length, const uint8_t *b, int64_t b_length) {
    int64_t *previous = calloc(b_length + 1, sizeof *previous);
    int64_t *current = calloc(b_length + 1, sizeof *current);
    for (int64_t j = 0; j <= b_length; j++)
        previous[j] = j;
    for (int64_t i = 1; i <= a_length; i++) {
        current[0] = i;
        for (int64_t j = 1; j <= b_length; j++) {
            int64_t cost = a[i - 1] == b[j - 1] ? 0 : 1;
            current[j] = min(min(previous[j] + 1, current[j - 1] + 1), previous[j - 1] + cost);
        }
        int64_t *done = previous;
        previous = current;
        current = done;
    }
    return previous[b_length];
}

static int64_t common_length(const uint8_t *a, int64_t a_length, const uint8_t *b, int64_t b_length) {
    int32_t *row = calloc(b_length + 1, sizeof *row);
    for (int64_t i = 0; i < a_length; i++) {
        int64_t diagonal = 0;
        for (int64_t j = 0; j < b_length; j++) {
            int64_t above = row[j + 1];
            row[j + 1] = a[i] == b[j] ? diagonal + 1 : max(above, row[j]);
            diagonal = above;
        }
    }
    return row[b_length];
}

static int64_t run(int64_t arg) {
    Random random = {1};
    int64_t sum = 0;
    for (int64_t round = 0; round < 4; round++) {
        int64_t b_length = arg + round * 3;
        uint8_t *a = strand(&random, arg);
        uint8_t *b = strand(&random, b_length);
        sum = sum * 31 + distance(a, arg, b, b_length);
        sum = sum * 31 + common_length(a, arg, b, b_length);
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
