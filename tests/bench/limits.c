/* Measures what the machine can do at best, and prints it as JSON: reading memory, and int8 and float
 * multiply-adds. It is compiled once for each instruction set. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/template.h"
#include "tests/bench/timing.h"

enum { MOST_THREADS = 256, TOTAL_BYTES = 1 << 30, CHAINS = 12, ROUNDS = 1 << 24, SAMPLES = 5 };

typedef struct {
    const uint8_t *memory;
    size_t bytes;
    float result; /* keeps the compiler from dropping the work */
} share;

static void *read_memory(void *argument) {
    share *mine = argument;
    vint sum = splat_int(0);
    for (size_t at = 0; at < mine->bytes; at += LINE_BYTES) {
        prefetch_to_l1((uintptr_t)mine->memory + at + 8192);
        sum += load_int(mine->memory + at);
    }
    mine->result = sum_lanes(to_float(sum));
    return NULL;
}

static void *multiply_int8(void *argument) {
    share *mine = argument;
    dot_sum sums[CHAINS] = {0};
    const volatile vint *codes = (const void *)mine->memory; /* or equal products would be merged */
    vint activations = load_int(mine->memory);
    for (size_t round = 0; round < ROUNDS; round += 8)
        UP_TO (step, 8)
            UP_TO (chain, CHAINS)
                dot_add(&sums[chain], *codes, activations, 15, (int)step, 8);
    UP_TO (chain, CHAINS)
        mine->result += sum_lanes(to_float(sums[chain].total));
    return NULL;
}

static void *multiply_floats(void *argument) {
    share *mine = argument;
    vfloat sums[CHAINS], factor = to_float(load_int(mine->memory));
    UP_TO (chain, CHAINS)
        sums[chain] = splat_float((float)chain);
    for (size_t round = 0; round < ROUNDS; round++)
        UP_TO (chain, CHAINS)
            sums[chain] = multiply_add(factor, factor, sums[chain]);
    UP_TO (chain, CHAINS)
        mine->result += sum_lanes(sums[chain]);
    return NULL;
}

/* In billions a second: the median of a few runs. */
static double rate(void *(*work)(void *), double amount, const uint8_t *memory, size_t threads) {
    double samples[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        pthread_t ids[MOST_THREADS];
        share shares[MOST_THREADS];
        double start = seconds_now();
        for (size_t i = 0; i < threads; i++) {
            size_t bytes = TOTAL_BYTES / threads / LINE_BYTES * LINE_BYTES;
            shares[i] = (share){memory + i * bytes, bytes, 0};
            pthread_create(&ids[i], NULL, work, &shares[i]);
        }
        for (size_t i = 0; i < threads; i++)
            pthread_join(ids[i], NULL);
        samples[sample] = seconds_now() - start;
    }
    return amount / median_of(samples, SAMPLES) / 1e9;
}

int main(int argc, char **argv) {
    size_t threads = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS) {
        fputs("usage: limits THREADS\n", stderr);
        return 2;
    }
    uint8_t *memory = aligned_alloc(LINE_BYTES, TOTAL_BYTES);
    memset(memory, 1, TOTAL_BYTES);
    double lanes = (double)threads * ROUNDS * CHAINS * LANES;
    printf("{\"memory\": %.1f, \"int8\": %.0f, \"float\": %.0f}\n",
           rate(read_memory, TOTAL_BYTES, memory, threads), rate(multiply_int8, 4 * lanes, memory, threads),
           rate(multiply_floats, lanes, memory, threads));
    free(memory);
    return 0;
}
