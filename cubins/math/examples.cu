// What the signatures are learnt from: kernels in which every fused operation is the library's.
// A kernel is named k__ORDER__LABEL__NAME__TYPE__KIND.

// Shows the learner which values are results. Its rounding mode keeps it from being contracted.
__device__ float mark(float result) { return __fmul_rz(result, 77777.0f); }
__device__ double mark(double result) { return __dmul_rz(result, 77777.0); }

#define KERNEL(order, label, name, type, kind) PASTE(order, label, name, type, kind)
#define PASTE(order, label, name, type, kind) \
    extern "C" __global__ void k__##order##__##label##__##name##__##type##__##kind

// With -DARGUMENT=fabs, the compiler drops the branches for negative numbers.
#ifndef ARGUMENT
#define ARGUMENT
#endif

#define EXAMPLE(label, name, kind, expression)                                \
    KERNEL(__LINE__, label, name, T, kind)(const T* in, T* out, int n) {      \
        in += 4 * threadIdx.x;                                                \
        T x = ARGUMENT(in[0]), y = ARGUMENT(in[1]), z = in[2], w = in[3];     \
        out[threadIdx.x] = mark(T(expression));                               \
    }
#define FUNCTION(label, name, expression) EXAMPLE(label, name, general, expression)
#define FOLDED(label, name, expression) EXAMPLE(label, name, folded, expression)
#include "precisions.h"
