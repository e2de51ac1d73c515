// Expands functions.h for float and for double.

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
