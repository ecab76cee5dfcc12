// Game of life on a torus stored as an array of rows; arg is the side and the number of generations.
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

static uint8_t **make_grid(int64_t side) {
    uint8_t **grid = calloc(side, sizeof *grid);
    for (int64_t y = 0; y < side; y++)
        grid[y] = calloc(side, 1);
    return grid;
}

static int64_t step(uint8_t **grid, uint8_t **next, int64_t side) {
    int64_t population = 0;
    for (int64_t y = 0; y < side; y++) {
        const uint8_t *above = grid[y == 0 ? side - 1 : y - 1];
        const uint8_t *row = grid[y];
        const uint8_t *under = grid[y == side - 1 ? 0 : y + 1];
        uint8_t *out = next[y];
        for (int64_t x = 0; x < side; x++) {
            int64_t left = x == 0 ? side - 1 : x - 1;
            int64_t right = x == side - 1 ? 0 : x + 1;
            int64_t neighbours = above[left] + above[x] + above[right] + row[left] + row[right]
                + under[left] + under[x] + under[right];
            int64_t alive = neighbours == 3 || (neighbours == 2 && row[x] == 1);
            out[x] = alive;
            population += alive;
        }
    }
    return population;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    uint8_t **grid = make_grid(arg);
    uint8_t **next = make_grid(arg);
    for (int64_t y = 0; y < arg; y++) {
        uint8_t *row = grid[y];
        for (int64_t x = 0; x < arg; x++)
            row[x] = below(&random, 3) == 0;
    }
    int64_t sum = 0;
    for (int64_t generation = 0; generation < arg; generation++) {
        sum = sum * 31 + step(grid, next, arg);
        uint8_t **old = grid;
        grid = next;
        next = old;
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
