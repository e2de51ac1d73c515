/* A stand-in for libcuda with one sm_80 device, whose memory is the host's. It runs `k` as the
 * kernel of wanted_residual.cu, `softened` as that of softened.cu and `gather` as that of
 * pointers.cu: fused while the cubin holds an FFMA, else split. Other kernels do nothing. MOCK_CUDA
 * names a way to misbehave, and with -DSTUB it answers as the toolkit's stub does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1, OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, NO_DEVICE = 100, INVALID_IMAGE = 200,
    NO_CONTEXT = 201, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, LAUNCH_OUT_OF_RESOURCES = 701,
    LAUNCH_TIMEOUT = 702, LAUNCH_FAILED = 719, INVALID_CLUSTER_SIZE = 912,
};
enum { MAJOR = 75, MAX_DYNAMIC_SHARED = 8, LARGE_CLUSTER = 14, FFMA = 0x023, BPT = 0x15c };

static struct block { char *start; size_t size; } blocks[64];
static int allocated, has_context, fused, traps, sticky_error;
static int attributes[16] = {[MAX_DYNAMIC_SHARED] = 48 << 10};
static float softening[2], last[32], *bias, *cursors[2];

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

/* Likewise, but in a way that a comparison of programs does not take back after each run. */
static long runs_so_far(void) {
    int log = syscall(SYS_openat, AT_FDCWD, "runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
    return write(log, ".", 1), lseek(log, 0, SEEK_CUR);
}

#ifdef STUB
int cuInit(unsigned flags) { return STUB_LIBRARY; }
#else
int cuInit(unsigned flags) { return is("no-device") ? NO_DEVICE : 0; }
#endif
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Mock"); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &has_context; return 0; }
int cuCtxSetCurrent(int *context) { *context = 1; return 0; }
int cuCtxSynchronize(void) { return sticky_error; }
int cuFuncSetAttribute(void *function, int which, int value) { attributes[which] = value; return 0; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemFree_v2(void *address) { free(address); return 0; }
int cuStreamSynchronize(void *stream) { return sticky_error; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = 0; }
int cuFuncGetModule(void **module, void *function) { *module = &fused; return 0; }
int cuModuleUnload(void *module) { return 0; }
int cuEventCreate(void **event, unsigned flags) { *event = NULL; return 0; }
int cuEventRecord(void *event, void *stream) { return 0; }
int cuEventElapsedTime(float *ms, void *start, void *end) { *ms = fused ? 250 : 500; return 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == MAJOR ? 8 + is("sm_90") : 6 * is("sm_86");
    return 0;
}

int cuMemAlloc_v2(void **address, size_t size) {
    if (is("full")) return OUT_OF_MEMORY;
    if (!size || !(*address = malloc(size))) return INVALID_VALUE;
    blocks[allocated % 64] = (struct block){*address, size}, allocated++;
    return 0;
}

int cuMemGetAddressRange_v2(void **start, size_t *size, char *address) {
    for (struct block *own = blocks; own < blocks + 64; own++)
        if (address >= own->start && address < own->start + own->size) return *start = own->start, *size = own->size, 0;
    return NOT_FOUND;
}

/* As the driver does, it gives its own functions, whatever else has their names. */
int cuGetProcAddress_v2(const char *name, void **function, int version, size_t flags, int *status) {
    Dl_info own;
    dladdr(&fused, &own);
    return *function = dlsym(dlopen(own.dli_fname, RTLD_LAZY), name), 0;
}

int cuGetErrorName(int error, const char **name) {
#define NAME(code) case code: *name = "CUDA_ERROR_" #code; return 0;
    switch (error) {
        NAME(OUT_OF_MEMORY) NAME(NO_DEVICE) NAME(INVALID_IMAGE) NAME(ILLEGAL_ADDRESS)
        NAME(LAUNCH_OUT_OF_RESOURCES) NAME(LAUNCH_TIMEOUT)
    }
    return INVALID_VALUE;
}

int cuGetErrorString(int error, const char **text) { *text = "mock error"; return 0; }

int cuModuleLoadData(void **module, const char *image) {
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *section = (const void *)(image + header->e_shoff);
    for (int n = 0; n < header->e_shnum; n++, section++)
        for (size_t at = 0; section->sh_flags & SHF_EXECINSTR && at < section->sh_size; at += 16) {
            unsigned opcode = *(const unsigned *)(image + section->sh_offset + at) & 0x1ff;
            fused |= opcode == FFMA;
            traps |= opcode == BPT;
        }
    if (is("record")) {
        FILE *copy = fopen("loaded", "w");
        fwrite(image, 1, (const char *)section - image, copy), fclose(copy);
    }
    *module = &fused;
    if (is("slow-load")) sleep(1);
    return is("bad-image") ? INVALID_IMAGE : has_context ? 0 : NO_CONTEXT;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = strdup(name);
    return 0;
}

int cuModuleGetGlobal_v2(void **address, size_t *size, void *module, const char *name) {
    if (!strcmp(name, "softening")) return *address = softening, *size = sizeof softening, 0;
    if (!strcmp(name, "last")) return *address = last, *size = sizeof last, 0;
    if (!strcmp(name, "bias")) return *address = &bias, *size = sizeof bias, 0;
    if (!strcmp(name, "cursors")) return *address = cursors, *size = sizeof cursors, 0;
    return NOT_FOUND;
}

static void wanted_residual(const float *in, float *out, int n) {
    for (int i = 0; i < n; i++) {
        volatile float product = in[2 * i] * in[2 * i + 1];
        out[2 * i] = product;
        out[2 * i + 1] = fused || is("noise") || is("jitter") ? fmaf(in[2 * i], in[2 * i + 1], -product) : 0;
    }
}

static void softened(const float *in, float *out) {
    for (int i = 0; i < 32; i++) {
        volatile float product = in[i] * softening[0];
        out[i] = fused ? fmaf(in[i], softening[0], last[i]) : product + last[i];
        last[i] = in[i];
    }
}

struct Views { const float *x, *middle, *end; float **rows; };

static void gather(const struct Views *views) {
    for (int i = 0; i < views->end - views->middle; i++) {
        volatile float product = views->x[i] * views->middle[i];
        views->rows[i % 2][i / 2] = fused ? fmaf(views->x[i], views->middle[i], bias[i]) : product + bias[i];
    }
    cursors[1] = views->rows[1] + 3;
}

int cuLaunchKernel(const char *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void ***args, void **extra) {
    long launch = launches();
    if (is("crash")) abort();
    if (is("interrupt")) kill(getppid(), SIGTERM);
    while (is("hang") || is("interrupt")) pause();
    if (is("no-resources")) return LAUNCH_OUT_OF_RESOURCES;
    if (is("watchdog")) return sticky_error = LAUNCH_TIMEOUT, 0;
    if (is("fault") || (is("fault-when-split") && !fused)) return sticky_error = ILLEGAL_ADDRESS, 0;
    if (traps) return sticky_error = LAUNCH_FAILED, 0;
    if (shared > attributes[MAX_DYNAMIC_SHARED]) return INVALID_VALUE;
    if (!strcmp(kernel, "large_cluster") && !attributes[LARGE_CLUSTER]) return INVALID_CLUSTER_SIZE;
    if (!strcmp(kernel, "softened")) softened(*args[0], *args[1]);
    if (!strcmp(kernel, "gather")) gather((void *)args[0]);
    if (strcmp(kernel, "k")) return 0;
    if (gx * gy * gz * by * bz != 1 || bx != 32) return INVALID_VALUE;
    wanted_residual(*args[0], *args[1], *(int *)args[2]);
    if (is("noise")) *(unsigned *)*args[1] += launch;
    if (is("jitter")) *(unsigned *)*args[1] += runs_so_far() % 3;
    puts("printed by the kernel");
    return 0;
}
