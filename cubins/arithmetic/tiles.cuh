// d = a * b + c through wmma, a tile for each block. All four are plain arrays, row after row, unless the name ends
// in `_cols`: then a is stored column after column, and b row after row, which are the less usual ways.
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

// Each block has 1,024 bytes of each array.
template <class T> __device__ T *own(T *all) { return all + blockIdx.x * 1024 / sizeof(T); }

// `In` is the type in a fragment, and `Stored` that in memory.
template <int M, int N, int K, class In, class Stored, class Sum, class ALayout, class BLayout>
__device__ void tile(const Stored *a, const Stored *b, const Sum *c, Sum *d) {
    constexpr bool a_rows = std::is_same<ALayout, row_major>::value, b_rows = std::is_same<BLayout, row_major>::value;
    fragment<matrix_a, M, N, K, In, ALayout> x;
    fragment<matrix_b, M, N, K, In, BLayout> y;
    fragment<accumulator, M, N, K, Sum> z;
    load_matrix_sync(x, a, a_rows ? K : M);
    load_matrix_sync(y, b, b_rows ? N : K);
    load_matrix_sync(z, c, N, mem_row_major);
    if constexpr (K == 128) bmma_sync(z, x, y, z);
    else mma_sync(z, x, y, z);
    store_matrix_sync(d, z, N, mem_row_major);
}

#define TILE(name, M, N, K, In, Stored, Sum, ...)                                                     \
    extern "C" __global__ void name(const Stored *a, const Stored *b, const Sum *c, Sum *d) {         \
        tile<M, N, K, In, Stored, Sum, __VA_ARGS__>(own(a), own(b), own(c), own(d));                  \
    }
#define USUAL row_major, col_major
#define UNUSUAL col_major, row_major

TILE(f16_f32, 16, 16, 16, half, half, float, USUAL)
TILE(f16_f16, 16, 16, 16, half, half, half, USUAL)
TILE(f16_f32_cols, 32, 8, 16, half, half, float, UNUSUAL)
TILE(f16_f16_cols, 8, 32, 16, half, half, half, UNUSUAL)
#if __CUDA_ARCH__ >= 720
TILE(s8_s32, 16, 16, 16, signed char, signed char, int, USUAL)
TILE(u8_s32_cols, 16, 16, 16, unsigned char, unsigned char, int, UNUSUAL)
#endif
#if __CUDA_ARCH__ >= 750
TILE(s4_s32, 8, 8, 32, experimental::precision::s4, int, int, USUAL)
#endif
#if __CUDA_ARCH__ >= 750 && __CUDA_ARCH__ <= 900
TILE(b1_s32, 8, 8, 128, experimental::precision::b1, int, int, USUAL)
#endif
#if __CUDA_ARCH__ >= 800
TILE(bf16_f32, 16, 16, 16, __nv_bfloat16, __nv_bfloat16, float, USUAL)
TILE(tf32_f32, 16, 16, 8, precision::tf32, float, float, USUAL)
TILE(f64_f64, 8, 8, 4, double, double, double, USUAL)
#endif

// The same as f16_f32_cols, from shared memory, which takes LDSM.
extern "C" __global__ void f16_f32_cols_staged(const half *a, const half *b, const float *c, float *d) {
    __shared__ __align__(32) half x[32 * 16], y[16 * 8];
    for (int i = threadIdx.x; i < 32 * 16; i += 32) x[i] = own(a)[i];
    for (int i = threadIdx.x; i < 16 * 8; i += 32) y[i] = own(b)[i];
    __syncwarp();
    tile<32, 8, 16, half, half, float, UNUSUAL>(x, y, own(c), own(d));
}
