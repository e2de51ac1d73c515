// Two kernels, one with so many unlike sites that its compressed size grows when they are split.
extern "C" __global__ void axpy(float* y, const float* x, float a, double* z) {
    int i = threadIdx.x;
    y[i] = a * x[i] + y[i];
    z[i] = z[i] * z[i + 32] + 1.0;
}

extern "C" __global__ void mix(float* x) {
    float v[8];
#pragma unroll
    for (int i = 0; i < 8; i++) v[i] = x[threadIdx.x + 32 * i];
#pragma unroll
    for (int i = 0; i < 64; i++) v[i % 8] = v[(i * 3 + i / 8) % 8] * v[(i * 5 + i / 7) % 8] + v[i % 8];
#pragma unroll
    for (int i = 0; i < 8; i++) x[threadIdx.x + 32 * i] = v[i];
}
