// The functions of halves and of bfloat16, as in functions.h. H(name) is the one for the type's lanes.

FUNCTION(division, div, x / y)
FOLDED(division, div_xc, x / number<T>(12.34))
FOLDED(division, div_cx, number<T>(12.34) / x)
FOLDED(division, div_1x, number<T>(1) / x)
FUNCTION(reciprocal, rcp, H(rcp)(x))
FUNCTION(sqrt, sqrt, H(sqrt)(x))
FUNCTION(rsqrt, rsqrt, H(rsqrt)(x))
FUNCTION(exp, exp, H(exp)(x))
FUNCTION(exp2, exp2, H(exp2)(x))
FUNCTION(exp10, exp10, H(exp10)(x))
FUNCTION(log, log, H(log)(x))
FUNCTION(log2, log2, H(log2)(x))
FUNCTION(log10, log10, H(log10)(x))
FUNCTION(sin_cos, sin, H(sin)(x))
FUNCTION(sin_cos, cos, H(cos)(x))
FUNCTION(rounding, rounding, choose(n, H(rint)(x), H(trunc)(x), H(floor)(x), H(ceil)(x)))
#if CUDART_VERSION >= 12080
FUNCTION(tanh, tanh, H(tanh)(x))
FUNCTION(tanh, tanh_approx, H(tanh_approx)(x))
#endif
