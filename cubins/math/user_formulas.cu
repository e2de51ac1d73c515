// Formulas as people write them, many of them close to what the library does inside. The learner
// never sees these. Every site on a line of this file is the user's.
#include "library.h"

#define FORMULA(name, ...)                                                                \
    struct name {                                                                         \
        template <class T> static __device__ T of(T x, T y, T z, T a, T b, int n) {       \
            const T pi = 3.14159265358979323846, ln2 = 0.693147180559945309, half = 0.5;  \
            __VA_ARGS__;                                                                  \
        }                                                                                 \
    };                                                                                    \
    template __global__ void run<name>(const INPUT(float)*, float*, float, float, int);   \
    template __global__ void run<name>(const INPUT(double)*, double*, double, double, int);

FORMULA(length, return Sqrt(x * x + y * y) * a + b)
FORMULA(scaled_length, T u = x * a, v = y * a; return Sqrt(u * u + v * v) * b + z)
FORMULA(gravity, T r = Rsqrt(x * x + y * y + z * z + a); return r * r * r * x + b)
FORMULA(normalise, T l = Sqrt(x * x + y * y); return Div(x, l) * a + Div(y, l) * b + l * l)
FORMULA(shared_divisor, return Div(x, z) * Div(y, z) + Div(a, z))
FORMULA(quadratic, T d = Sqrt(y * y - 4 * x * z); return Div(d - y, 2 * x) * a + d * d - z)
FORMULA(residual, T q = Div(x, y); return x - q * y)
FORMULA(root_residual, T s = Sqrt(x); return x - s * s)
FORMULA(times_reciprocal, T r = Div(1, x); return (1 - x * r) * a + y * r * z + b)
FORMULA(lorentz, return Div(1, Sqrt(1 - x * x)) * y + Div(1, x * x + 1))
FORMULA(own_asinh, return Log(x + Sqrt(x * x + 1)) * a + b)
FORMULA(own_acosh, return Log(x + Sqrt(x * x - 1)) * a + b)
FORMULA(own_atanh, return half * Log(Div(1 + x * a, 1 - x * a)) + b)
FORMULA(own_sinh, T e = Exp(x); return half * e - Div(half, e))
FORMULA(own_tanh, return 1 - 2 * Div(1, Exp(2 * x) + 1))
FORMULA(sigmoid, return Div(1, 1 + Exp(-x * a - b)) * y + z)
FORMULA(softplus, return Log1p(Exp(x)) * a + Expm1(x * y + z) * b)
FORMULA(sum_of_exponentials, return Log(Exp(x) + Exp(y) + Exp(z) + a) + b * x)
FORMULA(gaussian, T t = Div(x - a, b); return Exp(-half * t * t) * y + z)
FORMULA(gelu, return half * x * (1 + Tanh(T(0.7978845608) * (x + T(0.044715) * x * x * x))) + b)
FORMULA(exact_gelu, return half * x * (1 + Erf(x * T(0.70710678118654752))) + y * Erfc(z * z + a))
FORMULA(box_muller, T r = Sqrt(-2 * Log(x)); return r * Cos(2 * pi * y) * a + r * Sin(2 * pi * y))
FORMULA(rotation, T s = Sin(z), c = Cos(z); return (x * c - y * s) * (x * s + y * c) + s * s)
FORMULA(haversine, T s = Sin(half * x), t = Sin(half * y); return a * Asin(Sqrt(s * s + Cos(z) * t * t)) + b)
FORMULA(angles, return Atan2(x * a + b, y) * T(57.29577951308232) + Acos(1 - half * z) * Tan(Atan(x) * a + y))
FORMULA(decibels, return 20 * Log10(Hypot(x * a + b, y)) + Log(z) * T(0.43429448190325182) + a)
FORMULA(powers, return Pow(x, 2.2) * a + Pow(y * a + b, -1.5) * Pow(T(1.1), z) + Pow(z, n) + Cbrt(x) * y)
FORMULA(stirling, return (x - half) * Log(x) - x + T(0.91893853320467274) + Div(1, 12 * x) - Lgamma(x * a + 1))
FORMULA(reflection, return Div(pi, Sinpi(x) * Tgamma(1 - x)) * a + Cosh(y) * z)
FORMULA(of_integers, return Div(T(n), T(7)) * x + Sqrt(T(n)) * Log(T(n)) + Exp(T(-n)) * Sin(T(n)))
FORMULA(of_constants, return Sqrt(T(2)) * x + Log(T(10)) * y + Exp(T(1)) * z + Div(x, T(10)) * Sin(T(1)))
FORMULA(wrap, return x - T(6.2831853) * floor(x * T(0.15915494)) + Fmod(y * a + b, 2 * pi) * z)
FORMULA(own_remainder, T k = trunc(x * T(0.1)); return x - k * 10 + (y - a * rint(Div(y, a))) * z)
FORMULA(own_exp, T k = rint(x * (1 / ln2)), r = x - k * ln2; return 1 + r * (1 + r * (half + r * (T(1.0 / 6) + r * T(1.0 / 24)))))
FORMULA(own_sin, T r = x - rint(x * (2 / pi)) * (pi / 2), s = r * r; return r + r * s * (T(-1.0 / 6) + s * (T(1.0 / 120) - s * T(1.0 / 5040))))
FORMULA(own_log, T f = Div(x - 1, x + 1), s = f * f; return n * ln2 + 2 * f * (1 + s * (T(1.0 / 3) + s * (T(0.2) + s * T(1.0 / 7)))))
FORMULA(own_erfc, T t = Div(1, 1 + T(0.3275911) * x); return t * (T(0.254829592) + t * (T(-0.284496736) + t * T(1.421413741))) * Exp(-x * x) + b)
FORMULA(intrinsics, return __expf(x) * a + __logf(y) * b + __fdividef(x, z) + __sinf(x) * __powf(y, z) + exp2f(x * y + 1) * z)
FORMULA(iteration, T s = 1; for (int i = 0; i < n; i++) { s = half * (s + Div(x, s)) + Sin(s) * a; y = y * s + Exp(-s); } return y)
FORMULA(cases, switch (n) { case 0: return Exp(x) * a + b; case 1: return Log(y) * a + x; case 2: return Div(x, y) * z + b; case 3: return Sqrt(z) * x + y; default: return Cos(x) * y + z; })
FORMULA(newton_rsqrt, T r = Rsqrt(x); return r * (T(1.5) - half * x * r * r))
FORMULA(newton_rsqrt_residual, T r = Rsqrt(x), e = 1 - x * r * r; return r + half * r * e)
FORMULA(halley_rsqrt, T r = Rsqrt(x), e = 1 - x * (r * r); return r + (r * e) * (half + T(0.375) * e))
FORMULA(newton_sqrt, T r = Rsqrt(x), s = x * r; return s + (x - s * s) * (half * r))
FORMULA(newton_reciprocal, T r = Rcp(x); return r + r * (1 - x * r))
FORMULA(newton_reciprocal_short, T r = Rcp(x); return r * (2 - x * r))
FORMULA(newton_fast_reciprocal, T r = __fdividef(1, x); return r + r * (1 - x * r))
FORMULA(newton_twice, T r = __fdividef(1, x); r += r * (1 - x * r); r += r * (1 - x * r); return r * y + z)
FORMULA(newton_quotient, T r = Rcp(y), q = x * r; return q + r * (x - y * q))
FORMULA(quake, float r = __int_as_float(0x5f3759df - (__float_as_int(x) >> 1)); return r * (1.5f - 0.5f * float(x) * r * r))
FORMULA(root_mean_square, T t = x * a; return Rsqrt(t * t + b) * y)
FORMULA(scaled_direction, T u = x * a, v = y * a, w = z * a; return Rsqrt(u * u + v * v) * z - Sqrt(u * u + v * v + w * w) * x)
FORMULA(of_inlined_constants, T l = Log(T(10)), e = Exp(T(0.7)); return (2 * l + 1) * (l * e + T(0.3)) + Sin(e * T(1.1) + T(0.2)))
