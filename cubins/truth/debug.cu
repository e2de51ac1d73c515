// Under -G, each of these intrinsics is a function of its own.
extern "C" __global__ void rests(const float* in, float* out, int n)
{
    int t = threadIdx.x;
    float a = in[t], b = in[32 + t], rounder = 0x1.8p23f;
    out[t] = a * b - __fsub_rn(__fmaf_rn(a, b, rounder), rounder);
    out[32 + t] = a * b - __fsub_rn(__fadd_rn(a * b, rounder), rounder);
    out[64 + t] = __fmaf_rn(a, b, 3072);
}

extern "C" __global__ void interest(const float* in, float* out, int n) { out[threadIdx.x] = powf(1 + in[threadIdx.x], n); }
