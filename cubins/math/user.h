// The user's own arithmetic, which must always be split.

template <class T> __device__ T user(T x, T a, T b) { return x * a + b; }

template <class T> __device__ T user_sum(T x, T b) { return x + b; }

template <class T> __device__ T own_polynomial(T x) {
    return (((x * T(1.0 / 120) + T(1.0 / 24)) * x + T(1.0 / 6)) * x + T(0.5)) * x + 1;
}
