// A site of each kind that a selection must find in PTX too. Tests go by its line numbers.
#include <cuda_fp16.h>

__device__ __forceinline__ float inner(float a, float b) { return a * b + a; }
__device__ __forceinline__ float outer(float a, float b) { return inner(a, b); }
__device__ __noinline__ float leaf(float a, float b) { return a * b + 3.0f; }
__device__ __noinline__ float shared(float a, float b) { return leaf(a, b) / b; }

extern "C" __global__ void first(float* x, __half2* h) {
    float a = x[0], b = x[1], c = x[2];
    float product = a * b;
    x[3] = product + c;
    x[4] = product - x[9];
    x[5] = outer(b, c);
    x[6] = outer(x[7], c) - a * x[8];
    h[0] = h[1] * h[2] + h[3];
    x[10] = shared(a, c);
    x[11] = fmaf(x[12], a, b), x[13] = fmaf(x[14], b, c);
}

extern "C" __global__ void second(float* x) {
    x[0] = shared(x[1], x[2]);
    x[3] = x[4] * x[5] + x[6];
}
