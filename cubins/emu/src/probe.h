// What the kernels share. Each is compiled twice: by nvcc, and for the host through host.h.
// A kernel runs as BLOCKS blocks of BLOCK threads, and each thread puts up to SLOTS results.
#pragma once
#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(const Inputs *in, u64 *out)
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#define SPIN
#endif

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr int BLOCK = 96, BLOCKS = 2, THREADS = BLOCK * BLOCKS, SLOTS = 96, DYNAMIC_BYTES = 1024;

struct Inputs {
    u64 bits[3][THREADS];
    double f64[3][THREADS];
    float f32[3][THREADS];
};

struct Results {
    u64 *next;
    template <class T> __device__ void put(T value) {
        *next = (u64)value;
        next += THREADS;
    }
    // The host's NaNs are not the GPU's.
    __device__ void put(float value) { put(value != value ? ~0u : __float_as_uint(value)); }
    __device__ void put(double value) { put(value != value ? -1ll : __double_as_longlong(value)); }
};

#define BEGIN(type, field)                                                                        \
    const int t = threadIdx.x, id = blockIdx.x * BLOCK + t;                                       \
    [[maybe_unused]] type a = in->field[0][id], b = in->field[1][id], c = in->field[2][id];       \
    Results r{out + id}
