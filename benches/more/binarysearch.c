// Binary search in a sorted table: arg exact lookups and arg range counts.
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

static int64_t index_of(const int32_t *table, int64_t length, int64_t key) {
    int64_t low = 0;
    int64_t high = length - 1;
    while (low <= high) {
        int64_t mid = (low + high) / 2;
        if (table[mid] < key)
            low = mid + 1;
        else if (table[mid] > key)
            high = mid - 1;
        else
            return mid;
    }
    return -1;
}

static int64_t lower_bound(const int32_t *table, int64_t length, int64_t key) {
    int64_t low = 0;
    int64_t high = length;
    while (low < high) {
        int64_t mid = low + ((high - low) >> 1);
        if (table[mid] < key)
            low = mid + 1;
        else
            high = mid;
    }
    return low;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    int64_t length = arg / 32 + 20;
    int32_t *table = calloc(length, sizeof *table);
    int64_t largest = 0;
    for (int64_t i = 0; i < length; i++) {
        largest += 1 + below(&random, 4);
        table[i] = largest;
    }
    int64_t sum = 0;
    for (int64_t i = 0; i < arg; i++) {
        int64_t key = below(&random, largest + 10);
        int64_t width = below(&random, 500);
        sum = sum * 31 + index_of(table, length, key);
        sum += lower_bound(table, length, key + width) - lower_bound(table, length, key);
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
