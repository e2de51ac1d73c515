// Kernels that use their first parameter in ways that tell its type, or must not seem to.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL guarded(const float* in, float* out, int n, float scale) {
    float x = in[threadIdx.x];
    for (int i = 0; i < n; i++) x = x * scale + in[32 + threadIdx.x];
    out[threadIdx.x] = x;
}
KERNEL writes_float(float* out, const float* in) { out[I] = in[I] * in[I + 32] + 1; }
KERNEL divides_double(const double* in, double* out) { out[I] = in[I] / in[I + 32]; }
KERNEL writes_double(double* out, const float* in) { out[I] = in[I]; }
KERNEL reads_half(const __half* in, float* out) { out[I] = __half2float(in[I]) * 3; }
KERNEL reads_half2(const __half2* in, __half2* out) { out[I] = __hfma2(in[I], in[I], out[I]); }
KERNEL reads_bf16(const __nv_bfloat16* in, float* out) { out[I] = __bfloat162float(in[I]) * 3; }
KERNEL gathers(const int* index, const float* in, float* out) { out[I] = in[index[I]] * 3; }
KERNEL gathers_narrowed(const long* index, const float* in, float* out) { out[I] = in[(int)index[I]]; }
KERNEL reads_float4(float4* p) { float4 v = p[I]; v.x = v.x * v.y + v.z; v.y *= 2; v.z *= 3; p[I] = v; }
KERNEL adds_atomically(float* sum, const float* in) { atomicAdd(sum, in[I]); }
KERNEL through_shared(const float* in, float* out) {
    __shared__ float tile[64];
    tile[threadIdx.x] = in[I];
    __syncthreads();
    out[I] = tile[threadIdx.x ^ 1] * tile[threadIdx.x ^ 2];
}
KERNEL copies(const double* in, double* out) { out[I] = in[I]; }
KERNEL upper_word(const double* in, int* out) { out[I] = __double2hiint(in[I]) >> 20; }
KERNEL packs_key(long long* key, const float* in) { key[I] = (long long)__float_as_int(in[I] * 3) << 32 | (I + 1); }
KERNEL switches(const void* in, float* out, int type) {
    out[I] = 3 * (type == 0 ? ((float*)in)[I] : type == 1 ? (float)((double*)in)[I] : (float)((long*)in)[I]);
}

struct Body { double mass; float x, y; };
KERNEL whole_struct(const Body* b, double* out) { out[I] = b[I].mass * (b[I].x * b[I].y); }
KERNEL one_field(const Body* b, float* out) { out[I] = b[I].x * 3; }

__global__ void declared(const float* in, float* out, int n) { if (I < n) out[I] = in[I]; }
__global__ void declared_long(const long* in, long* out) { out[I] = in[I]; }
__global__ void cast_to_double(const float* in, double* out) { out[I] = ((const double*)in)[I] * 3; }
__global__ void wide_move(const float4* in, float4* out) { out[I] = in[I]; }
__global__ void float_maximum(int* most, const float* in) { atomicMax(most, __float_as_int(in[I] * 3)); }
