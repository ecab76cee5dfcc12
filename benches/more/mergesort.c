// Top-down merge sort of arg random integers, with insertion sort for short runs.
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

static void insertion_sort(int64_t *items, int64_t low, int64_t high) {
    for (int64_t i = low + 1; i < high; i++) {
        int64_t item = items[i];
        int64_t j = i;
        while (j > low && items[j - 1] > item) {
            items[j] = items[j - 1];
            j--;
        }
        items[j] = item;
    }
}

static void merge(int64_t *items, int64_t *spare, int64_t low, int64_t mid, int64_t high) {
    int64_t i = low;
    int64_t j = mid;
    int64_t k = low;
    while (i < mid && j < high) {
        if (items[i] <= items[j])
            spare[k++] = items[i++];
        else
            spare[k++] = items[j++];
    }
    while (i < mid)
        spare[k++] = items[i++];
    while (j < high)
        spare[k++] = items[j++];
    for (k = low; k < high; k++)
        items[k] = spare[k];
}

static void sort(int64_t *items, int64_t *spare, int64_t low, int64_t high) {
    if (high - low <= 12) {
        insertion_sort(items, low, high);
        return;
    }
    int64_t mid = low + (high - low) / 2;
    sort(items, spare, low, mid);
    sort(items, spare, mid, high);
    merge(items, spare, low, mid, high);
}

static int64_t run(int64_t arg) {
    Random random = {1};
    int64_t *items = calloc(arg, sizeof *items);
    for (int64_t i = 0; i < arg; i++)
        items[i] = below(&random, 1000000000);
    sort(items, calloc(arg, sizeof *items), 0, arg);
    int64_t sum = 0;
    for (int64_t i = 0; i < arg; i++)
        sum = sum * 31 + items[i];
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
