// What the signatures are learnt from: kernels in which every fused operation is the library's.
// A kernel is named k__ORDER__LABEL__NAME__TYPE__KIND.

// Shows the learner which values are results. Its rounding mode keeps it from being contracted.
__device__ float mark(float result) { return __fmul_rz(result, 77777.0f); }
__device__ double mark(double result) { return __dmul_rz(result, 77777.0); }
template <class T> __device__ T mark(T result) { return result; }

#define KERNEL(order, label, name, type, kind) PASTE(order, label, name, type, kind)
#define PASTE(order, label, name, type, kind) \
    extern "C" __global__ void k__##order##__##label##__##name##__##type##__##kind

// With -DARGUMENT=fabs or square, the compiler drops the branches for negative numbers.
template <class T> __device__ T square(T x) { return x * x * 77777; }
#ifndef ARGUMENT
#define ARGUMENT
#endif

#define EXAMPLE(label, name, kind, expression, ...)                           \
    KERNEL(__LINE__, label, name, T, kind)(const T* in, T* out, int n) {      \
        auto f = [](T x, T y, T z, T w, int n) -> T { return expression; };   \
        in += 4 * threadIdx.x;                                                \
        out[threadIdx.x] = mark(f(__VA_ARGS__));                              \
    }
#define VARIABLES ARGUMENT(in[0]), ARGUMENT(in[1]), in[2], in[3], n

// With -DX=... -DY=..., every argument is a constant, and the compiler works out a part of the call.
#ifndef N
#define N 3
#endif
#ifdef X
#define FUNCTION(label, name, expression) \
    EXAMPLE(label, name, constant, expression, number<T>(X), number<T>(Y), number<T>(2.7), number<T>(0.6), N)
#define FOLDED(label, name, expression)
#else
#define FUNCTION(label, name, expression) EXAMPLE(label, name, general, expression, VARIABLES)
#define FOLDED(label, name, expression) EXAMPLE(label, name, folded, expression, VARIABLES)
#endif
#include "precisions.h"
