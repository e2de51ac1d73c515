// One mma.sync each, on registers as they lie in memory. A thread reads WORDS of them: a from word 0, b from 16,
// c from 24 and the indices of a sparse a at 32. It writes 8.
constexpr int WORDS = 36;

#define A1 "{%8}"
#define A2 "{%8,%9}"
#define A4 "{%8,%9,%10,%11}"
#define B1 "{%12}"
#define B2 "{%12,%13}"
#define B4 "{%12,%13,%14,%15}"
#define D2 "{%0,%1}"
#define D4 "{%0,%1,%2,%3}"
#define D8 "{%0,%1,%2,%3,%4,%5,%6,%7}"

#define KERNEL(name, text)                                                                                   \
    extern "C" __global__ void name(const unsigned *in, unsigned *out) {                                     \
        int t = blockIdx.x * blockDim.x + threadIdx.x;                                                       \
        const unsigned *a = in + t * WORDS, *b = a + 16;                                                     \
        unsigned d[8];                                                                                       \
        for (int i = 0; i < 8; i++) d[i] = a[24 + i];                                                        \
        asm volatile(text ";"                                                                                \
            : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]) \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(a[32])); \
        for (int i = 0; i < 8; i++) out[8 * t + i] = d[i];                                                   \
    }
#define MMA(name, form, D, A, B) KERNEL(name, "mma.sync.aligned." form " " D "," A "," B "," D)
#define SPARSE(name, form, D, A, B, selector) \
    KERNEL(name, "mma.sp::ordered_metadata.sync.aligned." form " " D "," A "," B "," D ",%16," #selector)

MMA(m8n8k4_f16_f32, "m8n8k4.row.col.f32.f16.f16.f32", D8, A2, B2)
MMA(m8n8k4_f16_f16_cols, "m8n8k4.col.row.f16.f16.f16.f16", D4, A2, B2)
KERNEL(m8n8k4_f16_mixed, "mma.sync.aligned.m8n8k4.row.row.f32.f16.f16.f16 " D8 "," A2 "," B2 "," D4)
#if __CUDA_ARCH__ >= 750
MMA(m16n8k8_f16_f32, "m16n8k8.row.col.f32.f16.f16.f32", D4, A2, B1)
MMA(m16n8k8_f16_f16, "m16n8k8.row.col.f16.f16.f16.f16", D2, A2, B1)
MMA(m8n8k16_s8_u8, "m8n8k16.row.col.satfinite.s32.s8.u8.s32", D2, A1, B1)
KERNEL(transpose, "movmatrix.sync.aligned.m8n8.trans.b16 %0, %8")
#endif
#if __CUDA_ARCH__ >= 800
MMA(m16n8k16_f16_f32, "m16n8k16.row.col.f32.f16.f16.f32", D4, A4, B2)
MMA(m16n8k16_f16_f16, "m16n8k16.row.col.f16.f16.f16.f16", D2, A4, B2)
MMA(m16n8k16_bf16_f32, "m16n8k16.row.col.f32.bf16.bf16.f32", D4, A4, B2)
MMA(m16n8k8_tf32_f32, "m16n8k8.row.col.f32.tf32.tf32.f32", D4, A4, B2)
MMA(m16n8k32_u8_s8, "m16n8k32.row.col.s32.u8.s8.s32", D4, A4, B2)
MMA(m16n8k64_s4_u4, "m16n8k64.row.col.s32.s4.u4.s32", D4, A4, B2)
#if __CUDA_ARCH__ <= 900
MMA(m16n8k256_b1_and, "m16n8k256.row.col.s32.b1.b1.s32.and.popc", D4, A4, B2)
#endif
SPARSE(sparse_m16n8k16_f16_f32, "m16n8k16.row.col.f32.f16.f16.f32", D4, A2, B2, 3)
SPARSE(sparse_m16n8k32_f16_f32, "m16n8k32.row.col.f32.f16.f16.f32", D4, A4, B4, 1)
SPARSE(sparse_m16n8k8_tf32_f32, "m16n8k8.row.col.f32.tf32.tf32.f32", D4, A2, B2, 2)
SPARSE(sparse_m16n8k16_tf32_f32, "m16n8k16.row.col.f32.tf32.tf32.f32", D4, A4, B4, 0)
SPARSE(sparse_m16n8k32_s8_s8, "m16n8k32.row.col.s32.s8.s8.s32", D4, A2, B2, 1)
SPARSE(sparse_m16n8k64_s8_s8, "m16n8k64.row.col.s32.s8.s8.s32", D4, A4, B4, 0)
SPARSE(sparse_m16n8k64_s4_s4, "m16n8k64.row.col.s32.s4.s4.s32", D4, A2, B2, 1)
SPARSE(sparse_m16n8k128_s4_s4, "m16n8k128.row.col.s32.s4.s4.s32", D4, A4, B4, 0)
#endif
#if __CUDA_ARCH__ >= 890
MMA(m16n8k32_e4m3_f32, "m16n8k32.row.col.f32.e4m3.e5m2.f32", D4, A4, B2)
#endif
#if __CUDA_ARCH__ == 900
// Here ptxas makes products of halves of it.
SPARSE(sparse_m16n8k64_e4m3_f32, "m16n8k64.row.col.f32.e4m3.e5m2.f32", D4, A4, B4, 0)
#endif

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void m16n8k8_f64_f64(const double *in, double *out) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    const double *a = in + t * WORDS / 2, *b = a + 8, *c = a + 12;
    double *d = out + 4 * t;
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%10,%11,%12,%13};"
        : "=d"(d[0]), "=d"(d[1]), "=d"(d[2]), "=d"(d[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]), "d"(c[0]), "d"(c[1]), "d"(c[2]), "d"(c[3]));
}

// Stores four matrices of 8 by 8 transposed, and copies out shared memory.
extern "C" __global__ void store_transposed(const unsigned *in, unsigned *out) {
    __shared__ __align__(16) unsigned staged[128];
    const unsigned *a = in + (blockIdx.x * 32 + threadIdx.x) * WORDS;
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};"
        :: "r"(unsigned(__cvta_generic_to_shared(staged + 4 * threadIdx.x))), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]) : "memory");
    __syncwarp();
    for (int i = threadIdx.x; i < 128; i += 32) out[256 * blockIdx.x + i] = staged[i];
}
#endif
