// Floyd-Warshall shortest paths, with path recovery, in a random graph of arg vertices.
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

enum { FAR = 1000000000 };

static void shortest_paths(int32_t *dist, int32_t *hop, int64_t n) {
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = 0; i < n; i++) {
            if (dist[i * n + k] == FAR)
                continue;
            for (int64_t j = 0; j < n; j++) {
                int32_t through = dist[i * n + k] + dist[k * n + j];
                if (through < dist[i * n + j]) {
                    dist[i * n + j] = through;
                    hop[i * n + j] = hop[i * n + k];
                }
            }
        }
}

static int64_t edges_between(const int32_t *hop, int64_t n, int64_t from, int64_t to) {
    int64_t edges = 0;
    for (int64_t at = from; at != to; at = hop[at * n + to])
        edges++;
    return edges;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    int64_t n = arg;
    int32_t *dist = calloc(n * n, sizeof *dist);
    int32_t *hop = calloc(n * n, sizeof *hop);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            if (i != j)
                dist[i * n + j] = below(&random, 4) == 0 ? 1 + below(&random, 1000) : FAR;
            hop[i * n + j] = j;
        }
    shortest_paths(dist, hop, n);
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            if (dist[i * n + j] < FAR)
                sum = sum * 31 + dist[i * n + j] + edges_between(hop, n, i, j);
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
