// Dijkstra's algorithm with a binary heap, from every 64th vertex of a random graph of arg vertices.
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

static const int64_t FAR = INT64_C(1) << 60;
enum { DEGREE = 6 };

typedef struct Edge {
    int64_t target;
    int64_t weight;
    struct Edge *next;
} Edge;

typedef struct {
    int64_t *keys;
    int64_t *values;
    int64_t size;
} Heap;

static void heap_push(Heap *heap, int64_t key, int64_t value) {
    int64_t i = heap->size++;
    while (i > 0) {
        int64_t parent = (i - 1) / 2;
        if (heap->keys[parent] <= key)
            break;
        heap->keys[i] = heap->keys[parent];
        heap->values[i] = heap->values[parent];
        i = parent;
    }
    heap->keys[i] = key;
    heap->values[i] = value;
}

static int64_t heap_pop(Heap *heap) {
    int64_t top = heap->values[0];
    heap->size--;
    int64_t key = heap->keys[heap->size];
    int64_t value = heap->values[heap->size];
    int64_t i = 0;
    while (2 * i + 1 < heap->size) {
        int64_t child = 2 * i + 1;
        if (child + 1 < heap->size && heap->keys[child + 1] < heap->keys[child])
            child++;
        if (key <= heap->keys[child])
            break;
        heap->keys[i] = heap->keys[child];
        heap->values[i] = heap->values[child];
        i = child;
    }
    heap->keys[i] = key;
    heap->values[i] = value;
    return top;
}

static void search(Edge **graph, int64_t vertices, int64_t source, int64_t *dist, Heap *heap) {
    for (int64_t v = 0; v < vertices; v++)
        dist[v] = FAR;
    dist[source] = 0;
    heap_push(heap, 0, source);
    while (heap->size > 0) {
        int64_t reached = heap->keys[0];
        int64_t v = heap_pop(heap);
        if (reached > dist[v])
            continue;
        for (const Edge *e = graph[v]; e; e = e->next) {
            int64_t candidate = reached + e->weight;
            if (candidate < dist[e->target]) {
                dist[e->target] = candidate;
                heap_push(heap, candidate, e->target);
            }
        }
    }
}

static int64_t run(int64_t arg) {
    Random random = {1};
    Edge **graph = calloc(arg, sizeof *graph);
    for (int64_t v = 0; v < arg; v++)
        for (int64_t k = 0; k < DEGREE; k++) {
            Edge *edge = calloc(1, sizeof *edge);
            edge->target = below(&random, arg);
            edge->weight = 1 + below(&random, 100);
            edge->next = graph[v];
            graph[v] = edge;
        }
    Heap *heap = calloc(1, sizeof *heap);
    heap->keys = calloc(arg * DEGREE + 1, sizeof *heap->keys);
    heap->values = calloc(arg * DEGREE + 1, sizeof *heap->values);
    int64_t *dist = calloc(arg, sizeof *dist);
    int64_t sum = 0;
    for (int64_t source = 0; source < arg; source += 64) {
        search(graph, arg, source, dist, heap);
        for (int64_t v = 0; v < arg; v++)
            sum = sum * 31 + dist[v];
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
