// Every way that a value can travel. Each output is `in[t] * in[32 + t]` of some thread t, or a sum
// of those, so its shadow must be the exact product.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>
#define KERNEL(name, T) extern "C" __global__ void name(const T* in, T* out, int n)
#define ALL 0xffffffff

template <class T> __device__ __noinline__ T through(const T* pointer) { return *pointer; }

template <class T> __device__ void travel(const T* in, T* out, int n)
{
    __shared__ T tile[32], copy[32], total;
    int t = threadIdx.x;
    T product = in[t] * in[32 + t], own[8];
    tile[t] = product, total = 0;
    for (int i = 0; i < n; i++)
        own[(i + t) % 8] = i == 3 ? product : 0;
    __syncthreads();
    out[t] = tile[31 - t];
    out[32 + t] = __shfl_xor_sync(ALL, product, 5);
    out[64 + t] = own[(n - 5 + t) % 8];
    out[96 + t] = through(t % 2 ? tile + t : own + (3 + t) % 8);
    out[128 + t] = t % 2 ? copysign(product, (T)-n) : fabs(-product);
    atomicAdd(out + 160, product);
    atomicAdd(&total, product);
    __syncthreads();
    out[161] = total;
    __pipeline_memcpy_async(copy + t, out + t, sizeof(T));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[192 + t] = copy[t];
}

KERNEL(floats, float) { travel(in, out, n); }
KERNEL(doubles, double) { travel(in, out, n); }

KERNEL(integers, float)
{
    int t = threadIdx.x, bits = __float_as_int(in[t] * in[32 + t]), *words = (int*)out;
    words[t] = bits ^ n << 28;
    words[32 + t] = bits + n;
    words[64 + t] = max(bits, n);
    atomicMax(words + 96, bits);
    atomicExch(words + 128 + t, bits);
}

KERNEL(halves, __half)
{
    __shared__ __half tile[32];
    int t = threadIdx.x;
    __half2 pair = ((const __half2*)in)[t % 16] * ((const __half2*)in)[16 + t % 16];
    if (t < 16)
        ((__half2*)tile)[t] = __lowhigh2highlow(pair);
    __syncthreads();
    out[t] = tile[t ^ 1];
    out[32 + t] = __float2half(2 * __half2float(t < 16 ? __low2half(pair) : __high2half(pair)));
    atomicAdd(out + 64, tile[t]);
}

#if __CUDA_ARCH__ >= 800
KERNEL(bfloats, float)
{
    int t = threadIdx.x;
    __nv_bfloat162 pair = __floats2bfloat162_rn(in[t], in[32 + t]);
    out[t] = __low2float(pair) * __high2float(pair);
}
#endif

// The square of a matrix whose elements have been rounded to halves.
KERNEL(tensor, float)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half tile[256];
    for (int i = threadIdx.x; i < 256; i += 32)
        tile[i] = __float2half(in[i]);  // narrowed
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fragment<accumulator, 16, 16, 16, __half> d;
    fill_fragment(c, 0.0f), fill_fragment(d, __half(0));
    load_matrix_sync(a, tile, 16), load_matrix_sync(b, tile, 16);
    for (int i = 0; i < 2; i++)
        mma_sync(c, a, b, c), mma_sync(d, a, b, d);
    store_matrix_sync(out, c, 16, mem_row_major);
    __syncthreads();
    store_matrix_sync(tile, d, 16, mem_row_major);
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += 32)
        out[256 + i] = __half2float(tile[i]);
}

// Blocks that each add to one total, after enough work to be run side by side.
KERNEL(blocks, float)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[(i + k) % 64] * in[k % 64];
    out[1 + i] = expf(sum / n) - 1;
    if (n % 2)
        atomicAdd(out, sum);
}
