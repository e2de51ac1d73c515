// Functions of arguments that have been rounded: in[t] * in[64] and in[32 + t] * in[64].
template <class T> __device__ void apply(const T* in, T* out)
{
    T x = in[threadIdx.x] * in[64], y = in[32 + threadIdx.x] * in[64];
    T results[] = {x / y / y, sqrt(x), exp(-x), log(x), sin(9 * x), cos(9 * x), pow(x, y), atan2(x, -y),
                   tanh(x), log10(y), erf(x), exp(x * T(-0x1p-30)) - 1, 1 - cos(x * T(0x1p-12))};
    for (int i = 0; i < 13; i++)
        out[32 * i + threadIdx.x] = results[i];
}

extern "C" __global__ void floats(const float* in, float* out, int n) { apply(in, out); }
extern "C" __global__ void doubles(const double* in, double* out, int n) { apply(in, out); }
extern "C" __global__ void interest(const float* in, float* out, int n) { out[threadIdx.x] = powf(1 + in[threadIdx.x], n); }
