// The library's functions under other names, so that line tables tell their sites from the caller's.

#define UNARY(wrapper, expression) \
    template <class T> __device__ T wrapper(T x) { return expression; }
#define BINARY(wrapper, expression) \
    template <class T, class U> __device__ auto wrapper(T x, U y) { return expression; }

BINARY(Div, x / y)
BINARY(Pow, pow(x, T(y)))
BINARY(Atan2, atan2(x, y))
BINARY(Hypot, hypot(x, y))
BINARY(Fmod, fmod(x, T(y)))
UNARY(Rcp, sizeof(T) == 4 ? T(__frcp_rn(x)) : T(__drcp_rn(x)))
UNARY(Sqrt, sqrt(x))
UNARY(Rsqrt, rsqrt(x))
UNARY(Cbrt, cbrt(x))
UNARY(Exp, exp(x))
UNARY(Expm1, expm1(x))
UNARY(Log, log(x))
UNARY(Log1p, log1p(x))
UNARY(Log10, log10(x))
UNARY(Sin, sin(x))
UNARY(Cos, cos(x))
UNARY(Tan, tan(x))
UNARY(Sinpi, sinpi(x))
UNARY(Asin, asin(x))
UNARY(Acos, acos(x))
UNARY(Atan, atan(x))
UNARY(Tanh, tanh(x))
UNARY(Cosh, cosh(x))
UNARY(Erf, erf(x))
UNARY(Erfc, erfc(x))
UNARY(Lgamma, lgamma(x))
UNARY(Tgamma, tgamma(x))

// With -DINTEGERS the inputs are converted, and so put together from bits, as in the library.
#ifdef INTEGERS
#define INPUT(type) short
#else
#define INPUT(type) type
#endif

// Subroutines have no lines of their own, and take the kernel's last, so that lies here too.
template <class Formula, class T> __global__ void run(const INPUT(T)* in, T* out, T a, T b, int n) {
    in += 256 * blockIdx.x + threadIdx.x, out += 192 * blockIdx.x, n += blockIdx.x % 6;
    out[threadIdx.x] = Formula::template of<T>(in[0], in[32], in[64], a, b, n);
}
