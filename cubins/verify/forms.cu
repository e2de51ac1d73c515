// Sites that are no plain FFMA or DFMA, for the verifier's tests.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class Pair> __device__ Pair chain(const Pair* in, Pair k) {
    Pair a = in[threadIdx.x], b = in[threadIdx.x + 32], c = in[threadIdx.x + 64];
    c = __hfma2(a, b, c);
    a = __hfma2(a, c, k);
    b = __hfma2_relu(a, __hneg2(b), c);
    return __hfma2_relu(b, a, k);
}

extern "C" __global__ void halves(__half2* out, const __half2* in, __half2 k) {
    __half2 x = chain(in, k);
    out[threadIdx.x] = __hfma2_sat(__low2half2(x), x, __habs2(in[0]));
}

extern "C" __global__ void bfloats(__nv_bfloat162* out, const __nv_bfloat162* in, __nv_bfloat162 k) {
    out[threadIdx.x] = chain(in, k);
}

#if __CUDA_ARCH__ == 1000
extern "C" __global__ void pairs(float2* out, const float2* in, float2 k) {
    float2 a = in[threadIdx.x], c = __ffma2_rn(a, in[threadIdx.x + 32], in[0]);
    out[threadIdx.x] = __ffma2_rz(make_float2(a.x, a.x), c, k);
}
#endif

#if __CUDA_ARCH__ == 1200
extern "C" __global__ void uniform(float* out, float a, int n) {
    for (int i = threadIdx.x; i < n; i += 32) out[i] *= expf(a);
}
#endif

#if __CUDA_ARCH__ == 900
// The product goes on reading `a` while the site runs.
extern "C" __global__ void warpgroup(float* out, const uint4* in, unsigned long long b, float x) {
    uint4 a = in[threadIdx.x];
    float d[4] = {}, y = out[threadIdx.x];
    asm volatile("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));
    asm volatile("wgmma.commit_group.sync.aligned;");
#pragma unroll 1
    for (int i = 0; i < 9; i++) y = fmaf(x, y, y);
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(y));
    out[threadIdx.x] = d[0] + d[1] + d[2] + d[3] + y;
}
#endif
