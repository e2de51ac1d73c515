// Two kernels that call into another object, and one that calls nothing.
#include "shared_inline.cuh"

__device__ float pick(float x, float a, unsigned k);

extern "C" __global__ void first(float *p, unsigned k) { p[0] = pick(outer(p[1]), p[2], k); }

extern "C" __global__ void second(float *p, unsigned k) {
    float x = square_plus<1>(p[1]);
    p[0] = pick(x, p[2], k) * x + p[3];
}

extern "C" __global__ void __launch_bounds__(256) alone(float *p, char c, double d) {
    __shared__ float tile[100];
    tile[threadIdx.x % 100] = outer(p[threadIdx.x]);
    __syncthreads();
    p[0] = tile[c] + (float)d;
}
