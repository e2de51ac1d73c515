// Kernels that must stop, and kernels whose blocks depend on each other.
#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(int *data, int n)

KERNEL(past_global) { data[threadIdx.x + n] = 1; }
KERNEL(misaligned) { data[0] = *(int *)((char *)data + n); }
KERNEL(past_shared) {
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x] = n;
    __syncthreads();
    data[threadIdx.x] = dynamic[0];
}
KERNEL(past_stack) {
    volatile int own[8];
    own[n] = 1;
    data[0] = own[n];
}
__constant__ int table[4];
KERNEL(past_constant) { data[0] = table[threadIdx.x + n]; }
KERNEL(endless) { while (((volatile int *)data)[1] != n) {} }
KERNEL(two_barriers) { asm volatile("bar.sync %0, 64;" ::"r"(threadIdx.x / 32 * n)); }
KERNEL(two_syncs) {
    if (threadIdx.x & n) asm volatile("barrier.sync 1;");
    else asm volatile("barrier.sync 0;");
    data[threadIdx.x] = n;
}
KERNEL(asserts) {
    printf("%d\n", n);
    assert(threadIdx.x < n);
}
KERNEL(counter) {
    if (n) asm volatile("mov.u32 %0, %%pm3;" : "=r"(data[0]));
}

KERNEL(chain) { data[blockIdx.x + 1] = data[blockIdx.x] * n + 1; }
KERNEL(tickets) { data[atomicAdd(data, 1) + 1] = blockIdx.x; }
KERNEL(look_back) {
    volatile int *done = data;
    while (blockIdx.x && !done[blockIdx.x - 1]) {}
    done[blockIdx.x] = blockIdx.x + n;
}
KERNEL(last_wins) { ((char *)data)[blockIdx.x % n] = blockIdx.x; }
KERNEL(before_shared) { extern __shared__ int dynamic[]; data[0] = dynamic[-n]; }
