// Accesses and integers of more than a word, from sm_90.
typedef unsigned __int128 u128;
typedef long long i64;

extern "C" __global__ void atomics(float4 *sums, u128 *cells) {
    unsigned t = threadIdx.x;
    sums[1 + t] = atomicAdd(sums, make_float4(1, 2, t, -1));
    cells[2 + t] = atomicExch(cells, (u128)(t + 1) << 96 | t);
    // Only the high half tells the threads apart.
    atomicCAS(cells + 1, (u128)(t == 5 ? 0 : 1) << 64, (u128)t << 64 | 9);
}

__device__ void mix(i64 *out, i64 a, i64 b) {
    int sum, difference;
    asm("add.sat.s32 %0, %2, %3; sub.sat.s32 %1, %2, %3;" : "=&r"(sum), "=r"(difference) : "r"((int)a), "r"((int)b));
    u128 x = (u128)a << 64 | (unsigned long long)b, y = (u128)b << 64 | (unsigned long long)a;
    out[0] = min(a, b), out[1] = max((unsigned long long)a, (unsigned long long)b), out[2] = a < b ? a + 3 : -5;
    out[3] = a - b - 7, out[4] = sum, out[5] = difference, out[6] = (x + y) >> 64, out[7] = (x - y) >> 64;
}

// The last eight results come of the parameters, and so of the uniform datapath.
extern "C" __global__ void longs(const i64 *in, i64 *out, i64 a, i64 b) {
    mix(out + 8 * threadIdx.x, in[threadIdx.x / 8], in[threadIdx.x % 8]);
    mix(out + 8 * blockDim.x, a, b);
}

#if __CUDA_ARCH__ >= 1000
struct __align__(32) Sector {
    double parts[4];
};

extern "C" __global__ void sectors(Sector *all) {
    unsigned a, b, c, d;
    all[1] = all[0];
    asm volatile("ld.global.v8.u32 {_, %0, _, _, %1, %2, _, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(all));
    asm volatile("st.global.v8.u32 [%4], {%0, _, %1, %2, _, _, %3, _};" ::"r"(a), "r"(b), "r"(c), "r"(d), "l"(all + 2));
}
#endif
