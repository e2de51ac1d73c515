/* A program of the driver's calls whose habits are chosen by words: app CUBIN WORD...
 * It runs the kernel of wanted_residual.cu, whose errors are all zero once it is split. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void *driver;
static char **habits;

static const char *has(const char *habit) {
    for (char **word = habits; *word; word++)
        if (!strncmp(*word, habit, strlen(habit))) return *word + strlen(habit);
    return NULL;
}

static void *find(const char *name) {
    void *function;
    int (*lookup)(const char *, void **, int, size_t, int *) = dlsym(driver, "cuGetProcAddress_v2");
    if (!has("lookup") || strchr(name, '_')) return dlsym(driver, name);
    return lookup(name, &function, 12000, 0, NULL) ? NULL : function;
}

typedef size_t word;
typedef int call(word, word, word, word, word, word, word, word, word, word, word);
static int cuda(const char *name, const word *w) {
    return ((call *)find(name))(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}
#define TRY(name, ...) cuda(#name, (word[11]){__VA_ARGS__})
#define CUDA(name, ...) \
    for (int status = TRY(name, __VA_ARGS__); status; exit(9)) printf(#name " gave %d\n", status)
#define AT(variable) (word)&variable

static word upload(const void *bytes, size_t size) {
    word address;
    CUDA(cuMemAlloc_v2, AT(address), size);
    CUDA(cuMemcpyHtoD_v2, address, (word)bytes, size);
    return address;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * time.tv_sec + 1e-6 * time.tv_nsec;
}

/* The kernel of pointers.cu, with pointers in a struct, in a buffer and in a variable. */
static int gather(word module, const float *in) {
    word kernel, bias, size, x = upload(in, 256), values = upload(in + 16, 128);
    float zeros[16] = {0}, row[16];
    word rows[] = {upload(zeros, sizeof zeros), upload(zeros, sizeof zeros)};
    word views[] = {x, x + 128, x + 256, upload(rows, sizeof rows)}, arguments[] = {AT(views)};
    CUDA(cuModuleGetGlobal_v2, AT(bias), AT(size), module, (word) "bias");
    CUDA(cuMemcpyHtoD_v2, bias, AT(values), size);
    CUDA(cuModuleGetFunction, AT(kernel), module, (word) "gather");
    CUDA(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, 0, AT(arguments));
    return TRY(cuMemcpyDtoH_v2, AT(row), rows[1], sizeof row);
}

/* A copy of 256 bytes by the stencil of speed.cu, whose sites change nothing at a rate of 0. */
static word copied(const char *cubin, const float *in) {
    enum { WIDTH = 34, HEIGHT = 3, START = 8 * (WIDTH + 1) };
    char grid[8 * WIDTH * HEIGHT] = {0};
    word module, kernel, to = upload(grid, sizeof grid), width = WIDTH, height = HEIGHT, rate = 0;
    memcpy(grid + START, in, 256);
    word from = upload(grid, sizeof grid), arguments[] = {AT(from), AT(to), AT(width), AT(height), AT(rate)};
    CUDA(cuModuleLoad, AT(module), (word)cubin);
    CUDA(cuModuleGetFunction, AT(kernel), module, (word) "stencil");
    CUDA(cuLaunchKernel, kernel, 1, 1, 1, WIDTH, HEIGHT, 1, 0, 0, AT(arguments));
    return to + START;
}

int main(int count, char **words) {
    habits = words + 2;
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) return 8;
    word context, module, kernel;
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, AT(context), 0);
    CUDA(cuCtxSetCurrent, context);
    double start = now();
    static char image[1 << 20];
    if (!fread(image, 1, sizeof image, fopen(words[1], "rb"))) return 7;
    CUDA(cuModuleLoadData, AT(module), AT(image));
    if (has("unserved")) CUDA(cuMemAddressReserve, AT(context), 1 << 21);

    float in[64], out[64] = {0}, scale = 1;
    if (has("stdin") && scanf("%f", &scale) != 1) return 6;
    if (has("seed")) scale += getpid() % 1000;
    for (int i = 0; i < 64; i++) in[i] = has("exact") ? i : has("nan") ? 0.0f / 0.0f : scale * (i + 1) / 7.0f;
    if (has("gather")) return gather(module, in);
    CUDA(cuModuleGetFunction, AT(kernel), module, (word) "k");
    word from = upload(in, sizeof in - 8 * !!has("halo")), to = upload(out, sizeof out - 8 * !!has("overrun"));
    if (has("copier=")) from = copied(has("copier="), in);
    /* The kernel's loop does not run for a count of 0, which all but the last launch have. */
    for (int left = has("launches=") ? atoi(has("launches=")) : 1; left--;) {
        int pairs = has("idle") || (left && !has("busy")) ? 0 : 32;
        word arguments[] = {AT(from), AT(to), AT(pairs)};
        CUDA(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, 0, AT(arguments));
    }
    CUDA(cuMemcpyDtoH_v2, AT(out), to, sizeof out - 8);

    if (has("time")) printf("took %.0f ms\n", now() - start);
    if (has("products")) printf("product %.9g\n", out[2]);
    if (has("errors")) printf("product %.9g error %.9g\n", out[2], out[3]);
    if (has("file")) {
        FILE *result = fopen("result.txt", "a");
        fprintf(result, "error %.9g\n", out[3]);
        fclose(result), mkdir("logs", 0777), rename("notes", "logs/notes");
    }
    if (has("interrupt")) kill(getppid(), SIGTERM), pause();
    while (has("wait") && out[3] == 0) pause();
    return has("status") && out[3] != 0 ? 5 : 0;
}
