// Kernels whose lines do harm of different kinds.

// With y equal to x, a residual is zero when split.
extern "C" __global__ void near_zero(const float* in, const float* same, float* tiny, float* real) {
    float x = in[threadIdx.x], y = same[threadIdx.x];
    float small = x * 1e-11f, other = y * 1e-11f, rounded = __fmul_rn(small, small);
    tiny[threadIdx.x] = small * other - rounded;
    float most = __fmul_rn(__fmul_rn(x, x), 0.999f);
    real[threadIdx.x] = x * y - most;
}

extern "C" __global__ void faults_when_split(const float* in, float* out) {
    float square = __fmul_rn(in[0], in[1]);
    float residual = in[0] * in[2] - square;
    out[residual == 0 ? 1000 : 0] = in[1] * in[2] + 1;
}

extern "C" __global__ void hangs_when_fused(const volatile float* in, float* out) {
    float square = __fmul_rn(in[0], in[1]);
    while (in[0] * in[2] - square != 0) {}
    out[0] = square;
}

// Each of 200 lines moves last bits, and one among them cancels.
extern "C" __global__ void ordinary(const float* in, float* out) {
    float x = in[threadIdx.x], y = in[32 + threadIdx.x];
    out += threadIdx.x;
#include "ordinary.inc"
}
