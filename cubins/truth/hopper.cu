// As routes.cu, for the ways that sm_90 has added, and for the other tensor instructions.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#define KERNEL(name, T) extern "C" __global__ void name(const T* in, T* out, int n)
#define RUN(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define SET(field, type, rest, ...) RUN("tensormap.replace.tile." field ".global.b1024." type " [%0], " rest ";", "l"(map), ##__VA_ARGS__)

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }
__device__ void finish_stores() { RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"); }

// `load` fills the third tile from out[0..32]. The first two hold the products, forwards and backwards.
template <class Store, class Load> __device__ void through_tiles(const float* in, float* out, Store store, Load load)
{
    __shared__ alignas(128) float tiles[3][32];
    __shared__ unsigned long long barrier;
    int t = threadIdx.x;
    tiles[0][t] = tiles[1][31 - t] = in[t] * in[32 + t];
    RUN("fence.proxy.async;");
    __syncthreads();
    if (t == 0) {
        store(shared(tiles[0]), shared(tiles[1]));
        finish_stores();
        RUN("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(shared(&barrier)));
        load(shared(tiles[2]), shared(&barrier));
        RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }", "r"(shared(&barrier)));
    }
    __syncthreads();
    out[64 + t] = tiles[2][t];
}

KERNEL(bulk, float)
{
    auto store = [=](unsigned forwards, unsigned backwards) {
        for (int at : {0, 32})
            RUN("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out + at), "r"(forwards));
        finish_stores();
        RUN("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 128;", "l"(out + 32), "r"(backwards));
    };
    through_tiles(in, out, store, [=](unsigned tile, unsigned barrier) {
        RUN("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", "r"(tile), "l"(out), "r"(barrier));
    });
}

// The same, with out[0..64] as a tensor of 8 by 8 and boxes of 8 by 4. Its map is at out[96].
KERNEL(boxes, float)
{
    float* map = out + 96;
    auto store = [=](unsigned forwards, unsigned backwards) {
        SET("global_address", "b64", "%1", "l"(out));
        SET("rank", "b32", "1"); SET("elemtype", "b32", "7"); SET("global_stride", "b64", "0, 32");
        SET("global_dim", "b32", "0, 8"); SET("global_dim", "b32", "1, 8");
        SET("box_dim", "b32", "0, 8"); SET("box_dim", "b32", "1, 4");
        RUN("fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
        for (int y : {0, 4})
            RUN("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, %1}], [%2];", "l"(map), "r"(y), "r"(forwards));
        finish_stores();
        RUN("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {0, 4}], [%1];", "l"(map), "r"(backwards));
    };
    through_tiles(in, out, store, [=](unsigned tile, unsigned barrier) {
        RUN("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], [%2];", "r"(tile), "l"(map), "r"(barrier));
    });
}

// The first block computes, and the second writes.
extern "C" __global__ void __cluster_dims__(2) cluster(const float* in, float* out, int n)
{
    __shared__ float kept[32], sent[32], total;
    auto both = cooperative_groups::this_cluster();
    int t = threadIdx.x;
    total = 0;
    both.sync();
    if (blockIdx.x == 0) {
        kept[t] = both.map_shared_rank(sent, 1)[t] = in[t] * in[32 + t];
        atomicAdd(both.map_shared_rank(&total, 1), kept[t]);
    }
    both.sync();
    if (blockIdx.x == 1)
        out[t] = both.map_shared_rank(kept, 0)[t], out[32 + t] = sent[t], out[64] = total;
    both.sync();
}

// The second swap takes back what the first left, and the third finds other bits than it expects.
KERNEL(swaps, float)
{
    struct alignas(16) Four { float own[4]; } forwards, backwards;
    int t = threadIdx.x;
    if (t >= 8)
        return;
    for (int i = 0; i < 4; i++)
        forwards.own[i] = in[4 * t + i] * in[32 + 4 * t + i], backwards.own[i] = in[31 - 4 * t - i] * in[63 - 4 * t - i];
    Four* cell = (Four*)out + t;
    atomicExch(cell, forwards);
    cell[8] = atomicCAS(cell, forwards, backwards);
    cell[16] = atomicCAS(cell, Four{}, forwards);
}

// Each of these leaves A times B in rows of 8. A is at `in`, row by row, and B follows it, column by column.
__device__ unsigned pair(const float* at)
{
    __half2 both = __floats2half2_rn(at[0], at[1]);
    return *(unsigned*)&both;
}

__device__ void put(float* out, const float (&d)[4])
{
    out += threadIdx.x / 32 * 128 + threadIdx.x % 32 * 2;
    out[0] = d[0], out[1] = d[1], out[64] = d[2], out[65] = d[3];
}

// A has 16 rows of 8, which meet the odd ones of B's 16 rows.
KERNEL(sparse, float)
{
    const float *a = in + 2 * threadIdx.x, *b = in + 128 + threadIdx.x / 4 * 16 + threadIdx.x % 4 * 2;
    float d[4] = {};
    asm("mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%0, %1, %2, %3}, %8, 0;"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(pair(a)), "r"(pair(a + 64)), "r"(pair(b)), "r"(pair(b + 8)), "r"(0xdddddddd));
    put(out, d);
}

// A has 64 rows of 16.
KERNEL(warpgroup, float)
{
    __shared__ alignas(128) __half b[128];
    int t = threadIdx.x;
    b[t % 16 / 8 * 64 + t / 16 * 8 + t % 8] = __float2half(in[1024 + t]);
    RUN("fence.proxy.async;");
    __syncthreads();
    const float* a = in + t / 32 * 256 + t % 32 / 4 * 16 + t % 4 * 2;
    unsigned long long descriptor = shared(b) >> 4 & 0x3fff | 8 << 16 | 16ull << 32;
    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(pair(a)), "r"(pair(a + 128)), "r"(pair(a + 8)), "r"(pair(a + 136)), "l"(descriptor) : "memory");
    put(out, d);
}

// A has 8 rows of 4. Each of its elements has lost 30 bits on the way.
KERNEL(doubles, double)
{
    int t = threadIdx.x;
    double a = __dadd_rn(__dadd_rn(in[t], 0x1p30), -0x1p30), d[2] = {};
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+d"(d[0]), "+d"(d[1]) : "d"(a), "d"(in[32 + t]));
    out[2 * t] = d[0], out[2 * t + 1] = d[1];
}
