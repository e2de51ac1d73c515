// The maths library, on x[0..n]. Function number f writes y[f * n ...].
template <class T> __device__ void all(const T *x, T *y, int n) {
    int i = threadIdx.x;
    T v = x[i];
    T results[] = {sin(v), cos(v * 1000000), exp(v), log(v), pow(v, T(2.7)), tanh(v), atan(v), erf(v), cbrt(v)};
    for (T result : results) y[i] = result, i += n;
}

extern "C" __global__ void in_float(const float *x, float *y, int n) { all(x, y, n); }
extern "C" __global__ void in_double(const double *x, double *y, int n) { all(x, y, n); }

extern "C" __global__ void approximate(const float *x, float *y, int n) {
    int i = threadIdx.x;
    float v = x[i];
    float results[] = {__sinf(v), __cosf(v), __expf(v), __log2f(v), rsqrtf(v), __fdividef(3, v)};
    for (float result : results) y[i] = result, i += n;
}
