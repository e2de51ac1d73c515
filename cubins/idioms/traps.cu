// A trap ends one routine right before the next begins, and one routine never returns.
__device__ __noinline__ void give_up(float* p, float x) { p[0] = x * x + p[1]; __trap(); }
__device__ __noinline__ float checked(float* p, float x) {
    if (x < 0) { for (int i = 0; i < 8; i++) p[i] = p[i + 9] * x + p[i + 20]; __trap(); }
    return x * p[0] + p[1];
}
extern "C" __global__ void traps(float* p) {
    float x = checked(p, p[threadIdx.x]) * p[2] + p[3];
    if (x > 5) give_up(p, x);
    p[0] = checked(p, x) / x;
    if (p[7] > 5) give_up(p + 1, x);
}
