// Blocks that run together: a whole grid, and from sm_90 a cluster. Also tiles larger than a warp.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

// Each step reads what a distant block wrote in the step before. The `deserter` leaves at once.
extern "C" __global__ void circulate(unsigned *levels, int steps, int deserter) {
    __shared__ unsigned own;
    cg::grid_group grid = cg::this_grid();
    unsigned n = grid.size(), i = grid.thread_rank();
    if (grid.block_rank() == deserter) return;
    if (threadIdx.x == 0) own = grid.block_rank();
    __syncthreads();
    for (int t = 0; t < steps; t++) {
        unsigned *now = levels + t % 2 * n, *next = levels + (t + 1) % 2 * n;
        next[i] = now[(i + n / 2 + 1) % n] * 3 + now[(i + n - 1) % n] + own + i;
        grid.sync();
    }
}

extern "C" __global__ void tiles(unsigned *values) {
    __shared__ cg::block_tile_memory<128> scratch;
    auto tile = cg::tiled_partition<64>(cg::this_thread_block(scratch));
    unsigned *own = values + blockIdx.x * 128 + threadIdx.x, value = *own;
    *own = cg::reduce(tile, value, cg::plus<unsigned>()) + 1000000 * tile.shfl(value, 40);
}

#if __CUDA_ARCH__ >= 900
__device__ unsigned digits(dim3 at) { return at.x * 100 + at.y * 10 + at.z; }

// Thread 0 of each block puts eight results. The other block is `distance` ranks on.
extern "C" __global__ void __cluster_dims__(3, 2, 1) neighbours(unsigned *out, unsigned distance, unsigned ring) {
    __shared__ unsigned names[64], total;
    cg::cluster_group cluster = cg::this_cluster();
    unsigned rank = cluster.block_rank(), t = threadIdx.x;
    names[t] = digits(blockIdx) * 100 + t, total = 0;
    cluster.sync();
    unsigned *volatile theirs = cluster.map_shared_rank(names, (rank + distance) % ring);
    atomicAdd(cluster.map_shared_rank(&total, 5), theirs[63 - t]);
    cluster.barrier_arrive();
    unsigned seen = theirs[63];
    cluster.barrier_wait();
    if (t == 0) {
        out += 8 * ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x);
        out[0] = seen, out[1] = total, out[2] = rank * 10 + cluster.num_blocks();
        out[3] = digits(cluster.block_index()), out[4] = digits(cluster.dim_blocks());
        out[5] = digits(cg::this_grid().cluster_index()), out[6] = digits(cg::this_grid().dim_clusters());
        out[7] = __isShared(theirs) * 10 + __isClusterShared(theirs);
    }
    cluster.sync();
}
#endif
