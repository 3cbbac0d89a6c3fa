/* Filters and hashes frames. -DPLANTED=NAME plants one regression. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NONE, INLINED, COPY, SLEEP, SORT };
enum { FRAMES = 40, PIXELS = 1 << 19, KEYS = 3000 };

static unsigned frame[PIXELS], spare[PIXELS], keys[KEYS];

static inline __attribute__((always_inline)) unsigned checksum(const unsigned *pixels) {
    unsigned sum = 0;
    for (int at = 0; at < PIXELS; at += PLANTED == INLINED ? 1 : 4)
        sum = (sum * 31 + pixels[at]) ^ (sum >> 7);
    return sum;
}

__attribute__((noinline)) static void blur(unsigned *pixels) {
    for (int at = 1; at < PIXELS; at++)
        pixels[at] = (pixels[at - 1] * 3 + pixels[at] * 5 + at) / 7;
}

__attribute__((noinline)) static void keep_for_undo(void) {
    for (int level = 0; level < (PLANTED == COPY ? 12 : 1); level++) {
        memcpy(spare, frame, sizeof frame);
        __asm__ volatile("" : : "r"(spare) : "memory");
    }
}

static int by_value(const void *left, const void *right) {
    unsigned one = *(const unsigned *)left, other = *(const unsigned *)right;
    return (one > other) - (one < other);
}

__attribute__((noinline)) static void insertion_sort(unsigned *values) {
    for (int next = 1; next < KEYS; next++)
        for (int at = next; at > 0 && values[at - 1] > values[at]; at--) {
            unsigned held = values[at];
            values[at] = values[at - 1];
            values[at - 1] = held;
        }
}

int main(void) {
    unsigned sum = 0;
    for (int number = 0; number < FRAMES; number++) {
        keep_for_undo();
        blur(frame);
        sum += checksum(frame);
        for (int at = 0; at < KEYS; at++)
            keys[at] = (at + sum) * 2654435761u;
        if (PLANTED == SORT)
            insertion_sort(keys);
        else
            qsort(keys, KEYS, sizeof *keys, by_value);
        if (PLANTED == SLEEP)
            usleep(1000);
    }
    printf("%u\n", sum + keys[0]);
}
