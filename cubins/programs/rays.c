/* A CUDA program that needs no toolkit to build: it sends rays through spheres with the kernel of
 * ../launches/chord.cu, by way of the driver's documented calls. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { RAYS = 256 };
static void *driver;

#define CUDA(name, types, ...) check(#name, ((int (*) types)dlsym(driver, #name))(__VA_ARGS__))

static void check(const char *call, int status) {
    if (status) fprintf(stderr, "%s failed with CUDA error %d\n", call, status), exit(1);
}

int main(int count, char **words) {
    if (count != 2) return fprintf(stderr, "usage: %s chord.cubin\n", words[0]), 2;
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 1;
    void *context, *module, *chord, *device[3];
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CUDA(cuCtxSetCurrent, (void *), context);
    CUDA(cuModuleLoad, (void **, const char *), &module, words[1]);
    CUDA(cuModuleGetFunction, (void **, void *, const char *), &chord, module, "chord");

    float host[3][RAYS] = {{0}}, *radius = host[0], *distance = host[1], *absorbance = host[2];
    for (int i = 0; i < RAYS; i++) radius[i] = (100 + i % 97) / 100.0f, distance[i] = i % 31 / 20.0f;
    for (int n = 0; n < 3; n++) {
        CUDA(cuMemAlloc_v2, (void **, size_t), &device[n], sizeof host[n]);
        CUDA(cuMemcpyHtoD_v2, (void *, const void *, size_t), device[n], host[n], sizeof host[n]);
    }
    void *arguments[] = {&device[0], &device[1], &device[2]};
    CUDA(cuLaunchKernel, (void *, int, int, int, int, int, int, int, void *, void **, void **),
         chord, 1, 1, 1, RAYS, 1, 1, 0, NULL, arguments, NULL);
    CUDA(cuMemcpyDtoH_v2, (void *, void *, size_t), absorbance, device[2], sizeof host[2]);

    double total = 0;
    for (int i = 0; i < RAYS; i++) total += absorbance[i];
    printf("mean absorbance %.3f\n", total / RAYS);
}
