// Counts the words in arg bytes of text, in a growing open-addressing table with linear probing.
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

static uint32_t hash_of(const uint8_t *text, int64_t start, int64_t length) {
    uint32_t hash = 2166136261;
    for (int64_t i = 0; i < length; i++)
        hash = (hash ^ text[start + i]) * 16777619;
    return hash;
}

static bool same_bytes(const uint8_t *text, int64_t a, int64_t b, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        if (text[a + i] != text[b + i])
            return false;
    return true;
}

typedef struct {
    int32_t *starts;
    int32_t *lengths;
    int32_t *counts;
    int64_t slots;
    int64_t used;
} Table;

static int64_t slot_of(const Table *table, const uint8_t *text, int64_t start, int64_t length) {
    int64_t mask = table->slots - 1;
    int64_t slot = hash_of(text, start, length) & mask;
    while (table->counts[slot] != 0) {
        if (table->lengths[slot] == length && same_bytes(text, table->starts[slot], start, length))
            break;
        slot = (slot + 1) & mask;
    }
    return slot;
}

static void add(Table *table, const uint8_t *text, int64_t start, int64_t length, int64_t amount) {
    int64_t slot = slot_of(table, text, start, length);
    if (table->counts[slot] == 0) {
        table->starts[slot] = start;
        table->lengths[slot] = length;
        table->used++;
    }
    table->counts[slot] += amount;
}

static Table *make_table(int64_t slots) {
    Table *table = calloc(1, sizeof *table);
    table->starts = calloc(slots, sizeof *table->starts);
    table->lengths = calloc(slots, sizeof *table->lengths);
    table->counts = calloc(slots, sizeof *table->counts);
    table->slots = slots;
    return table;
}

static Table *doubled(const Table *table, const uint8_t *text) {
    Table *larger = make_table(table->slots * 2);
    for (int64_t i = 0; i < table->slots; i++)
        if (table->counts[i] != 0)
            add(larger, text, table->starts[i], table->lengths[i], table->counts[i]);
    return larger;
}

static uint8_t *make_text(int64_t size) {
    const char *letters = "etaoinsh";
    Random random = {1};
    uint8_t *text = calloc(size, 1);
    int64_t left = 3;
    for (int64_t i = 0; i < size; i++) {
        if (left == 0) {
            text[i] = ' ';
            left = 1 + below(&random, 5);
        } else {
            text[i] = letters[below(&random, 8)];
            left--;
        }
    }
    return text;
}

static int64_t run(int64_t arg) {
    uint8_t *text = make_text(arg);
    Table *table = make_table(16);
    int64_t at = 0;
    while (at < arg) {
        int64_t start = at;
        while (at < arg && text[at] != ' ')
            at++;
        if (table->used * 2 >= table->slots)
            table = doubled(table, text);
        add(table, text, start, at - start, 1);
        at++;
    }
    int64_t sum = table->used;
    for (int64_t i = 0; i < table->slots; i++)
        sum = sum * 31 + (int64_t)table->counts[i] * table->lengths[i];
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
