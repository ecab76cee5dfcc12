// CRC-32, by table and bit by bit, and Adler-32 over a buffer of arg bytes, several times.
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

static const uint32_t POLYNOMIAL = 0xEDB88320;
static const uint32_t ONES = 0xFFFFFFFF;
static const uint32_t ADLER_BASE = 65521;

static uint32_t shift_byte(uint32_t crc) {
    for (int bit = 0; bit < 8; bit++)
        crc = (crc & 1) ? (crc >> 1) ^ POLYNOMIAL : crc >> 1;
    return crc;
}

static uint32_t crc_by_table(const uint32_t *table, const uint8_t *data, int64_t length) {
    uint32_t crc = ONES;
    for (int64_t i = 0; i < length; i++)
        crc = table[(crc ^ data[i]) & 255] ^ (crc >> 8);
    return crc ^ ONES;
}

static uint32_t crc_by_bits(const uint8_t *data, int64_t length) {
    uint32_t crc = ONES;
    for (int64_t i = 0; i < length; i++)
        crc = shift_byte(crc ^ data[i]);
    return crc ^ ONES;
}

static uint32_t adler(const uint8_t *data, int64_t length) {
    uint32_t a = 1;
    uint32_t b = 0;
    for (int64_t i = 0; i < length; i++) {
        a = (a + data[i]) % ADLER_BASE;
        b = (b + a) % ADLER_BASE;
    }
    return (b << 16) | a;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    uint32_t *table = calloc(256, sizeof *table);
    for (int64_t i = 0; i < 256; i++)
        table[i] = shift_byte(i);
    uint8_t *data = calloc(arg, 1);
    for (int64_t i = 0; i < arg; i++)
        data[i] = below(&random, 256);
    int64_t sum = 0;
    for (int64_t round = 0; round < 16; round++) {
        sum = sum * 31 + crc_by_table(table, data, arg);
        sum = sum * 31 + crc_by_bits(data, arg / 4);
        sum = sum * 31 + adler(data, arg);
        data[below(&random, arg)] = sum;
    }
    return sum;
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
