// The user's own arithmetic, which must always be split.

#include <initializer_list>

template <class T> __device__ T number(double value);

template <class T> __device__ T user(T x, T a, T b) { return x * a + b; }

template <class T> __device__ T user_sum(T x, T b) { return x + b; }

template <class T> __device__ T own_polynomial(T x) {
    T sum = number<T>(1.0 / 120);
    for (double term : {1.0 / 24, 1.0 / 6, 0.5, 1.0}) sum = sum * x + number<T>(term);
    return sum;
}
