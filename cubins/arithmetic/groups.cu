// wgmma: d = a * b + c of 64 by 16 by 16 halves, from an image of shared memory. The descriptors count from its start.
#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
#define GROUP(name, text)                                                                                  \
    extern "C" __global__ void name(const unsigned *image, unsigned long long a, unsigned long long b,     \
                                    int accumulate, float *sums) {                                         \
        __shared__ __align__(1024) unsigned staged[4096];                                                  \
        for (int i = threadIdx.x; i < 4096; i += 128) staged[i] = image[i];                                \
        asm volatile("fence.proxy.async;" ::: "memory");                                                   \
        __syncthreads();                                                                                   \
        unsigned start = __cvta_generic_to_shared(staged) >> 4;                                            \
        uint4 own = ((uint4 *)image)[threadIdx.x];                                                         \
        float d[8];                                                                                        \
        for (int i = 0; i < 8; i++) d[i] = sums[8 * threadIdx.x + i];                                      \
        asm volatile("{.reg .pred p; setp.ne.s32 p, %10, 0; wgmma.fence.sync.aligned;"                     \
                     "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}," text  \
                     "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}"                \
                     : SUMS : "l"(a + start), "l"(b + start), "r"(accumulate), "r"(own.x), "r"(own.y),     \
                       "r"(own.z), "r"(own.w) : "memory");                                                 \
        for (int i = 0; i < 8; i++) sums[8 * threadIdx.x + i] = d[i];                                      \
    }

GROUP(both_shared, "%8, %9, p, 1, 1, 0, 0")
GROUP(transposed_and_negated, "%8, %9, p, -1, 1, 1, 1")
// A is the first four words of the image for each thread.
GROUP(from_registers, "{%11,%12,%13,%14}, %9, p, 1, 1, 0")
