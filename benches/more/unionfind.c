// Percolation by union-find: arg trials, each opening cells of a square until its top joins its bottom.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int64_t seed;
} Random;

static int64_t below(Random *random, int64_t limit) {
    random->seed = random->seed * 6364136223846793005 + 1442695040888963407;
    return ((int64_t)((uint64_t)random->seed >> 33) * limit) >> 31;
}

typedef struct {
    int32_t *parent;
    int32_t *size;
    int64_t length;
} Sets;

static void reset(Sets *sets) {
    for (int64_t i = 0; i < sets->length; i++) {
        sets->parent[i] = i;
        sets->size[i] = 1;
    }
}

static int64_t find(Sets *sets, int64_t x) {
    while (sets->parent[x] != x) {
        sets->parent[x] = sets->parent[sets->parent[x]];
        x = sets->parent[x];
    }
    return x;
}

static bool unite(Sets *sets, int64_t x, int64_t y) {
    int64_t a = find(sets, x);
    int64_t b = find(sets, y);
    if (a == b)
        return false;
    if (sets->size[a] < sets->size[b]) {
        sets->parent[a] = b;
        sets->size[b] += sets->size[a];
    } else {
        sets->parent[b] = a;
        sets->size[a] += sets->size[b];
    }
    return true;
}

static int64_t trial(Sets *sets, bool *open, int64_t side, Random *random) {
    int64_t top = side * side;
    int64_t bottom = top + 1;
    reset(sets);
    for (int64_t i = 0; i < side * side; i++)
        open[i] = false;
    int64_t opened = 0;
    while (find(sets, top) != find(sets, bottom)) {
        int64_t row = below(random, side);
        int64_t col = below(random, side);
        int64_t cell = row * side + col;
        if (open[cell])
            continue;
        open[cell] = true;
        opened++;
        if (row == 0)
            unite(sets, cell, top);
        else if (open[cell - side])
            unite(sets, cell, cell - side);
        if (row == side - 1)
            unite(sets, cell, bottom);
        else if (open[cell + side])
            unite(sets, cell, cell + side);
        if (col > 0 && open[cell - 1])
            unite(sets, cell, cell - 1);
        if (col < side - 1 && open[cell + 1])
            unite(sets, cell, cell + 1);
    }
    return opened;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    int64_t side = arg + 4;
    Sets *sets = calloc(1, sizeof *sets);
    sets->length = side * side + 2;
    sets->parent = calloc(sets->length, sizeof *sets->parent);
    sets->size = calloc(sets->length, sizeof *sets->size);
    bool *open = calloc(side * side, sizeof *open);
    int64_t sum = 0;
    for (int64_t i = 0; i < arg; i++)
        sum = sum * 31 + trial(sets, open, side, &random);
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
