// Expands the lists of functions: for float and double, or with -DHALVES or -DQUADS for those.

template <class T> __device__ T number(double value) { return T(value); }

template <class T, class... Others> __device__ T choose(int n, T first, Others... others) {
    if constexpr (sizeof...(others) > 0) {
        if (n != 0) return choose(n - 1, others...);
    }
    return first;
}

#if defined HALVES
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <> __device__ half2 number(double value) { return __float2half2_rn(value); }
template <> __device__ nv_bfloat162 number(double value) { return __float2bfloat162_rn(value); }

#define H(name) h##name
#define T half
#include "halves.h"
#undef T
#define T nv_bfloat16
#include "halves.h"
#undef T
#undef H

#define H(name) h2##name
#define T half2
#include "halves.h"
#undef T
#define T nv_bfloat162
#include "halves.h"

#elif defined QUADS
#include <crt/device_fp128_functions.h>

using quad = __float128;
#define T double
#include "quads.h"

#else
template <class T> __device__ T sin_or_cos(T x, int n) {
    T s, c;
    sincos(x, &s, &c);
    return n & 1 ? s : c;
}

template <class T> __device__ T sinpi_or_cospi(T x, int n) {
    T s, c;
    sincospi(x, &s, &c);
    return n & 1 ? s : c;
}

template <class T> __device__ T remquo_or_quotient(T x, T y, int n) {
    int quotient;
    T rest = remquo(x, y, &quotient);
    return n & 1 ? rest : quotient;
}

template <class T> __device__ T fraction_of(T x) {
    T whole;
    return modf(x, &whole);
}

template <class T> __device__ T mantissa_of(T x) {
    int exponent;
    return frexp(x, &exponent);
}

template <class T> struct Array { T values[32]; };
template <class T> __device__ Array<T> array_of(T x, T y, T z, T w) { return {x, y, z, w}; }

#define T float
#define M(name) name##f
#define R(name) __f##name
#include "functions.h"
#undef T
#undef M
#undef R

#define T double
#define M(name) name
#define R(name) __d##name
#include "functions.h"
#endif
