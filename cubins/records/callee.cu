// A device function with a jump table, which nvlink copies into each kernel that calls it.
#include "shared_inline.cuh"

__device__ __noinline__ float pick(float x, float a, unsigned k) {
    asm volatile("{\n"
                 "T: .branchtargets A, B, C;\n"
                 "brx.idx %2, T;\n"
                 "A: fma.rn.f32 %0, %0, %1, %1; bra E;\n"
                 "B: fma.rn.f32 %0, %0, %0, %1; bra E;\n"
                 "C: fma.rn.f32 %0, %1, %1, %0;\n"
                 "E:\n"
                 "}"
                 : "+f"(x) : "f"(a), "r"(k % 3));
    return square_plus<1>(x);
}
