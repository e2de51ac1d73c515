/* Holds the fatbin FATBIN as nvcc's host code does, and at start-up prints the bytes that its
   wrapper leads to, where nvcc's code would hand them to the driver. */
#include <stdint.h>
#include <stdio.h>

#ifndef SECTION
#define SECTION ".nv_fatbin"
#endif

__asm__(".pushsection " SECTION ", \"a\"\n.balign 8\nfatbinData:\n.incbin \"" FATBIN "\"\n.popsection");
extern const uint64_t fatbinData[] __attribute__((visibility("hidden")));

static const volatile struct {
    uint32_t magic, version;
    const uint64_t *fatbin, *unused;
} wrapper __attribute__((section(".nvFatBinSegment"), aligned(8))) = {0x466243b1, 1, fatbinData, 0};

__attribute__((constructor)) static void print(void) {
    fwrite(wrapper.fatbin, 1, 16 + wrapper.fatbin[1], stdout);
}

/* For a program to call, so that linking takes this file. */
void NAME(void) {}
