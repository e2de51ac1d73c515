/* A stand-in for libcuda with one sm_80 device, whose memory is the host's. Whatever it is given,
 * it runs the kernel of wanted_residual.cu: fused while the cubin holds an FFMA, else split.
 * MOCK_CUDA names a way to misbehave. */
#include <elf.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, NO_DEVICE = 100, NO_CONTEXT = 201, ILLEGAL_ADDRESS = 700 };
enum { MAJOR = 75, FFMA = 0x023 };

static int has_context, fused, sticky_error;

static int is(const char *mode) {
    const char *given = getenv("MOCK_CUDA");
    return given && !strcmp(given, mode);
}

/* Counts launches across processes, in a file of the working folder. */
static long launches(void) {
    FILE *log = fopen("launches", "a");
    fputc('.', log);
    long count = ftell(log);
    fclose(log);
    return count;
}

int cuInit(unsigned flags) { return is("no-device") ? NO_DEVICE : 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == MAJOR ? 8 : 0; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Mock"); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &has_context; return 0; }
int cuCtxSetCurrent(int *context) { *context = 1; return 0; }
int cuCtxSynchronize(void) { return sticky_error; }
int cuFuncSetAttribute(void *function, int which, int value) { return 0; }
int cuMemAlloc_v2(void **address, size_t size) { return size && (*address = malloc(size)) ? 0 : INVALID_VALUE; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuEventCreate(void **event, unsigned flags) { *event = NULL; return 0; }
int cuEventRecord(void *event, void *stream) { return 0; }
int cuEventElapsedTime(float *ms, void *start, void *end) { *ms = fused ? 250 : 500; return 0; }

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : error == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "?";
    return 0;
}

int cuGetErrorString(int error, const char **text) { *text = "mock error"; return 0; }

int cuModuleLoadData(void **module, const char *image) {
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *section = (const void *)(image + header->e_shoff);
    for (int n = 0; n < header->e_shnum; n++, section++)
        for (size_t at = 0; section->sh_flags & SHF_EXECINSTR && at < section->sh_size; at += 16)
            fused |= (*(const unsigned *)(image + section->sh_offset + at) & 0x1ff) == FFMA;
    *module = &fused;
    return has_context ? 0 : NO_CONTEXT;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    return strcmp(name, "k") ? INVALID_VALUE : 0;
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **args, void **extra) {
    long launch = launches();
    if (gx * gy * gz * by * bz != 1 || bx != 32) return INVALID_VALUE;
    if (is("crash")) abort();
    if (is("interrupt")) kill(getppid(), SIGINT);
    while (is("hang") || is("interrupt")) pause();
    if (is("fault") || (is("fault-when-split") && !fused)) {
        sticky_error = ILLEGAL_ADDRESS;
        return 0;
    }
    float *in = *(float **)args[0], *out = *(float **)args[1];
    for (int i = 0; i < *(int *)args[2]; i++) {
        volatile float product = in[2 * i] * in[2 * i + 1];
        out[2 * i] = product;
        out[2 * i + 1] = fused || is("noise") ? fmaf(in[2 * i], in[2 * i + 1], -product) : 0;
    }
    if (is("noise")) ((unsigned *)out)[0] += launch;
    puts("printed by the kernel");
    return 0;
}
