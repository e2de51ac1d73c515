// Threads that work together. No result depends on the order in which they run.
#include "probe.h"

constexpr u32 ALL = ~0u;

KERNEL(warps) {
    BEGIN(u32, bits);
    r.put(__shfl_sync(ALL, a, b & 31)), r.put(__shfl_sync(ALL, a, 3, 8)), r.put(__shfl_up_sync(ALL, a, 3));
    r.put(__shfl_up_sync(ALL, a, 2, 16)), r.put(__shfl_down_sync(ALL, a, 5, 8)), r.put(__shfl_xor_sync(ALL, in->f64[0][id], 9));
    r.put(__any_sync(ALL, a % 29 == 0)), r.put(__all_sync(ALL, a % 29 != 0)), r.put(__uni_sync(ALL, t < 40));
    r.put(__match_any_sync(ALL, a & 3)), r.put(__match_any_sync(ALL, (u64)(a & 1) << 40 | b & 1));
    int same;
    r.put(__match_all_sync(ALL, t / 48, &same)), r.put(same);
    u32 odd = __ballot_sync(ALL, a & 1);
    if (a & 1) {
        for (u32 n = 0; n < (b & 7); n++) c = c * 5 + in->bits[0][n];
        r.put(__shfl_sync(odd, c, __ffs(odd) - 1));
    } else {
        r.put(__ballot_sync(~odd, b & 2));
    }
    // The two arms meet in one shuffle from different instructions.
    if (b & 1) r.put(__shfl_xor_sync(ALL, a / (c | 1), 1)), r.put(1);
    else r.put(2), r.put(__shfl_xor_sync(ALL, c, 1));
#if __CUDA_ARCH__ >= 800
    r.put(__reduce_add_sync(ALL, a) + __reduce_min_sync(ALL, (int)a) + __reduce_max_sync(ALL, b) + __reduce_xor_sync(ALL, b) +
          __reduce_and_sync(ALL, a | b | 0xffff) + __reduce_or_sync(ALL, a & b & 0xff00ff));
#else
    u32 sum = a, most = b, parity = b, all = a | b | 0xffff, any = a & b & 0xff00ff;
    int least = a;
    for (int d = 16; d; d /= 2) {
        sum += __shfl_xor_sync(ALL, sum, d), least = min(least, __shfl_xor_sync(ALL, least, d));
        most = max(most, __shfl_xor_sync(ALL, most, d)), parity ^= __shfl_xor_sync(ALL, parity, d);
        all &= __shfl_xor_sync(ALL, all, d), any |= __shfl_xor_sync(ALL, any, d);
    }
    r.put(sum + least + most + parity + all + any);
#endif
}

#ifdef __CUDACC__
__device__ void named_sync(int id, int count) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count) : "memory"); }
__device__ void named_arrive(int id, int count) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count) : "memory"); }
#endif

KERNEL(barriers) {
    BEGIN(u32, bits);
    __shared__ u32 scan[BLOCK];
    scan[t] = a;
    for (int d = 1; d < BLOCK; d *= 2) {
        __syncthreads();
        u32 left = t >= d ? scan[t - d] : 0;
        __syncthreads();
        scan[t] += left;
    }
    r.put(scan[t]), r.put(__syncthreads_count(a & 1)), r.put(__syncthreads_and(t != 70 * blockIdx.x + 100));
    r.put(__syncthreads_or(id == 130));
    if (t >= 64) {
        scan[t - 64] = b;
        named_arrive(1, 64);
    } else if (t < 32) {
        named_sync(1, 64);
        r.put(scan[31 - t]);
    }
}

struct Cells {
    u32 add, sub, least, any, all, parity, up, down, lock, guarded, swapped;
    int most;
    u64 wide_add, wide_most, wide_swapped;
    float f32;
    double f64;
};

__device__ __forceinline__ void contend(Cells *cells, Results &r, u64 a, u32 b) {
    if (threadIdx.x == 0) *cells = Cells{}, cells->least = cells->all = ~0u;
    __syncthreads();
    atomicAdd(&cells->add, b), atomicSub(&cells->sub, 3), atomicMin(&cells->least, b | 64), atomicMax(&cells->most, (int)b);
    atomicOr(&cells->any, 1 << b % 23), atomicAnd(&cells->all, ~(1 << b % 19)), atomicXor(&cells->parity, b);
    atomicInc(&cells->up, 36), atomicDec(&cells->down, 40), atomicAdd(&cells->wide_add, a), atomicMax(&cells->wide_most, a);
    atomicAdd(&cells->f32, (float)(b & 255)), atomicAdd(&cells->f64, (double)b);
    for (u64 seen = 0, old; (old = atomicCAS(&cells->wide_swapped, seen, seen + a)) != seen;) seen = old;
    while (atomicCAS(&cells->lock, 0, 1) != 0) SPIN;
    __threadfence();
    *(volatile u32 *)&cells->guarded = *(volatile u32 *)&cells->guarded + b;
    __threadfence();
    atomicExch(&cells->lock, 0);
    __syncthreads();
    r.put(cells->add), r.put(cells->sub), r.put(cells->least), r.put(cells->most), r.put(cells->any), r.put(cells->all);
    r.put(cells->parity), r.put(cells->up), r.put(cells->down), r.put(cells->wide_add), r.put(cells->wide_most);
    r.put(cells->f32), r.put(cells->f64), r.put(cells->wide_swapped), r.put(cells->guarded);
    __syncthreads();
}

__device__ Cells global_cells[BLOCKS];

KERNEL(atomics) {
    BEGIN(u64, bits);
    __shared__ Cells shared_cells;
    contend(&shared_cells, r, a, b), contend(&global_cells[blockIdx.x], r, b, c);
    Cells *volatile generic = blockIdx.x ? &shared_cells : global_cells;
    contend(generic, r, c, a);
}

// Each thread spins until the one after it, in its own warp or the next, has had its turn.
KERNEL(relay) {
    BEGIN(u32, bits);
    __shared__ volatile u32 turn, baton;
    if (t == 0) turn = BLOCK - 1, baton = 0;
    __syncthreads();
    while (turn != t) SPIN;
    baton = baton * 31 + a;
    r.put(baton);
    __threadfence();
    turn = t - 1;
}
