// Kernels that the learner never sees, in which the user's own multiply-adds touch each function.
// A block of 32 threads reads up to 256 numbers and writes up to 192.
// -DSHAPE=... picks one of the shapes below. With -lineinfo, the user's sites are those in user.h.
#include "user.h"

#define plain(f) out[i] = user(f(in[i], in[i + 32], in[i + 64], in[i + 96], n), a, b);

#define argument(f)                                                                       \
    T u = in[i], v = in[i + 32];                                                          \
    out[i] = own_polynomial(f(user(u, a, b), user(v, v, u), u, v, n));

// The compiler fuses a function's last product with the user's sum.
#define sums(f)                                                                           \
    T u = in[i], v = in[i + 32];                                                          \
    out[i] = user_sum(f(u, v, a, b, n), in[i + 64]);                                      \
    out[i + 32] = user_sum(f(v, u, a, b, n), number<T>(1));

#define uses(f)                                                                           \
    T u = in[i], y = f(u, in[i + 32], a, b, n);                                           \
    out[i] = user(y, y, u), out[i + 32] = user(y, u, number<T>(-1));                      \
    out[i + 64] = user(y, number<T>(-2), number<T>(1)), out[i + 96] = user(y, number<T>(0.5), y); \
    out[i + 128] = user(y, a, number<T>(0)), out[i + 160] = user(u, a, y);

#define uniform(f) out[i] = user(f(a, b, a, b, n), in[i], in[i + 32]);

// The compiler works out a part of each call, and leaves the rest.
#define constants(f)                                                                      \
    T y = f(number<T>(X), number<T>(Y), number<T>(1.9), number<T>(7), 2);                 \
    out[i] = user(y, number<T>(1.7), number<T>(0.3)), out[i + 32] = user(y, y, y);

#define loop(f)                                                                           \
    T sum = number<T>(0);                                                                 \
    _Pragma("unroll 2") for (int j = i; j < 32 * n; j += 32)                              \
        sum = user(f(in[j] * a, in[j + 1], a, b, n), in[j + 2], sum);                     \
    out[i] = sum;

// Not for halves.
#define guarded(f)                                                                        \
    T u = in[i], v = in[i + 32];                                                          \
    if (u > a) v = f(fabs(u), v, a, b, n);                                                \
    out[i] = user(v, f(user(u, u, number<T>(1)), v, b, a, n), u);

#define KERNEL(name, type) PASTE(name, type)
#define PASTE(name, type) extern "C" __global__ void name##__##type

#define FUNCTION(label, name, expression)                                                 \
    KERNEL(name, T)(const T* in, T* out, T a, T b, int n) {                               \
        auto f = [](T x, T y, T z, T w, int n) -> T { return expression; };               \
        in += 256 * blockIdx.x, out += 192 * blockIdx.x, n += blockIdx.x % 6;             \
        int i = threadIdx.x;                                                              \
        SHAPE(f)                                                                          \
    }
#define FOLDED FUNCTION
#include "precisions.h"
