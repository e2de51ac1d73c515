// mbarriers, and the copies that report to them.
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// Thread 0 fetches four tiles in turn, and the 63 others add up each. The last one drops out half way.
extern "C" __global__ void conveyor(const int *in, int *out) {
    __shared__ alignas(16) int tile[64];
    __shared__ Barrier filled, emptied;
    int t = threadIdx.x, sum = 0;
    if (t == 0) init(&filled, 64), init(&emptied, 64);
    __syncthreads();
    for (int round = 0; round < 4; round++) {
        if (t == 63 && round == 2) {
            filled.arrive_and_drop(), emptied.arrive_and_drop();
            break;
        }
        if (t == 0) cuda::memcpy_async(tile, in + 64 * round, cuda::aligned_size_t<16>(sizeof tile), filled);
        filled.arrive_and_wait();
        sum = sum * 7 + tile[63 - t];
        emptied.wait(emptied.arrive());
    }
    out[t] = sum;
}

__device__ unsigned shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// Each thread gives the count that it found pending.
extern "C" __global__ void pending(int *out) {
    __shared__ unsigned long long barrier;
    unsigned long long state;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 100;" ::"r"(shared(&barrier)) : "memory");
    __syncthreads();
    asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(state) : "r"(shared(&barrier)) : "memory");
    asm("mbarrier.pending_count.b64 %0, %1;" : "=r"(out[threadIdx.x]) : "l"(state));
}

#if __CUDA_ARCH__ >= 900
#define RUN(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define TO_CLUSTER ".shared::cluster.mbarrier::complete_tx::bytes"

__device__ unsigned in_block(const void *pointer, unsigned rank) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
    return address;
}

__device__ void wait(const void *barrier, int parity) {
    RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(shared(barrier)), "r"(parity));
}

__device__ void sync_cluster() { RUN("barrier.cluster.arrive; barrier.cluster.wait;"); }

// Each of two blocks fetches its 16 words and hands them to the other, whose lanes already wait. There they are
// joined by two words from a store, a sum from reductions, and 4 words that block 0 fetched for both. All 24 go to
// the block's part of `out`, and are added to the part after both.
extern "C" __global__ void __cluster_dims__(2) exchange(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned fetched[16], received[24];
    __shared__ unsigned long long local, remote;
    unsigned t = threadIdx.x, other = 1 - blockIdx.x, is_elected, barrier = in_block(&remote, other);
    if (t < 24) received[t] = 0;
    if (t == 0) RUN("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 2;", "r"(shared(&local)), "r"(shared(&remote)));
    sync_cluster();
    asm volatile("{ .reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p; }" : "=r"(is_elected));
    RUN("red.async.relaxed.cluster" TO_CLUSTER ".add.u32 [%0], %1, [%2];", "r"(in_block(received + 18, other)), "r"(t + other), "r"(barrier));
    if (is_elected) {
        RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 64;", "r"(shared(&local)));
        RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 64 + 8 + 32 * 4 + 16;", "r"(shared(&remote)));
        RUN("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 64, [%2];",
            "r"(shared(fetched)), "l"(in + 16 * blockIdx.x), "r"(shared(&local)));
        wait(&local, 0);
        RUN("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(barrier));
        RUN("st.async" TO_CLUSTER ".v2.b32 [%0], {%1, 78}, [%2];", "r"(in_block(received + 16, other)), "r"(other), "r"(barrier));
        RUN("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 64, [%2];",
            "r"(in_block(received, other)), "r"(shared(fetched)), "r"(barrier));
#if __CUDA_ARCH__ < 1200
        if (blockIdx.x == 0)
            RUN("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 16, [%2], %3;",
                "r"(shared(received + 20)), "l"(in + 32), "r"(shared(&remote)), "h"((short)3));
#else
        RUN("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];",
            "r"(shared(received + 20)), "l"(in + 32), "r"(shared(&remote)));
#endif
    }
    wait(&remote, 0);
    if (t == 31) {
        RUN("fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 96;", "l"(out + 24 * blockIdx.x), "r"(shared(received)));
        RUN("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 96;", "l"(out + 48), "r"(shared(received)));
        RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
    }
    sync_cluster();
}
#endif
