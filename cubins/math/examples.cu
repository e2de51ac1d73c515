// What the signatures are learnt from: kernels in which every fused operation is the library's.
// A kernel is named k__ORDER__LABEL__NAME__TYPE__KIND.

// Shows the learner which values are results. Its rounding mode keeps it from being contracted.
__device__ float mark(float result) { return __fmul_rz(result, 77777.0f); }
__device__ double mark(double result) { return __dmul_rz(result, 77777.0); }

#define KERNEL(order, label, name, type, kind) PASTE(order, label, name, type, kind)
#define PASTE(order, label, name, type, kind) \
    extern "C" __global__ void k__##order##__##label##__##name##__##type##__##kind

#define EXAMPLE(label, name, kind, first, second, expression)                 \
    KERNEL(__LINE__, label, name, T, kind)(const T* in, T* out, int n) {      \
        in += 4 * threadIdx.x;                                                \
        T x = first, y = second, z = in[2], w = in[3];                        \
        out[threadIdx.x] = mark(T(expression));                               \
    }

#ifndef KNOWN_ARGUMENTS
#define FUNCTION(label, name, expression) EXAMPLE(label, name, general, in[0], in[1], expression)
#define FOLDED(label, name, expression) EXAMPLE(label, name, folded, in[0], in[1], expression)
#else
// The compiler drops branches that it knows are not taken, and folds only some steps of a constant.
#define FUNCTION(label, name, expression)                                     \
    EXAMPLE(label, name, positive, fabs(in[0]), fabs(in[1]), expression)      \
    EXAMPLE(label, name, folded_small, 0.0371, 1.93, expression)              \
    EXAMPLE(label, name, folded_large, 12.37, 0.713, expression)              \
    EXAMPLE(label, name, folded_one, 1, 1, expression)                        \
    EXAMPLE(label, name, folded_two, 2, 0.5, expression)
#define FOLDED(label, name, expression)
#endif
#include "precisions.h"
