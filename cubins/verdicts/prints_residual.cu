#include <cstdio>
extern "C" __global__ void k(const float* in, float* out) {
    float x = in[threadIdx.x];
    out[threadIdx.x] = x;
    printf("%a\n", x * x - __fmul_rn(x, x));
}
