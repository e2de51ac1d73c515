// Arithmetic within one thread.
#include "probe.h"

KERNEL(integers) {
    BEGIN(u32, bits);
    int x = a, y = b, z = c;
    r.put(a + b + c), r.put(a - b - c), r.put(a * b + c), r.put(a * 24 + b), r.put(b - a * c);
    r.put(a / (b | 1)), r.put(a % (b >> 9 | 1)), r.put(x / (y >> 7 & ~1 | 2)), r.put(x % (y >> 20 & ~1 | 2));
    r.put(a / 7), r.put(x / 10), r.put(x % 48), r.put(x / 16);
    r.put(a & b | ~c), r.put(a ^ b ^ c), r.put(a << (b & 31)), r.put(a >> (b & 31)), r.put(x >> (b & 31));
    r.put(min(a, b)), r.put(max(x, y)), r.put(min(max(x, y), z)), r.put(abs(x | 1)), r.put(max(x + y, z));
    r.put(__umulhi(a, b)), r.put(__mulhi(x, y)), r.put(__umulhi(a, b) + c), r.put(__mul24(x, y));
    r.put(__popc(a)), r.put(__popc(~a)), r.put(__clz(a >> (b & 31))), r.put(__ffs(a << (b & 31))), r.put(__brev(a));
    r.put(__byte_perm(a, b, c & 0x7777)), r.put(__funnelshift_l(a, b, c)), r.put(__funnelshift_r(a, b, c));
    r.put(__funnelshift_lc(a, b, c & 63)), r.put(__funnelshift_rc(a, b, c & 63));
    r.put(__sad(x, y, c)), r.put(__usad(a, b, c)), r.put(__dp4a(x, y, z)), r.put(__dp4a(a, b, c));
    r.put(__dp2a_lo(x, y, z)), r.put(__dp2a_hi(a, b, c)), r.put(__vsadu4(a, b)), r.put(__vabsdiffu4(a, b));
    r.put((signed char)a * (short)b), r.put((unsigned short)(a + b) >> 3), r.put(x << 7 >> 19), r.put(a >> 5 & 0x3ff);
    r.put((short)a / (short)(b | 2)), r.put((unsigned char)a % (unsigned char)(b | 1)), r.put((1u << (a & 31)) - 1);
    r.put(a < b), r.put(x < y && b != c), r.put(x >= z || a == b), r.put((a > b) != (y > z) ? a : c);
    r.put((a & 8) ? b : c), r.put((a >> 3) + b), r.put((x >> 3) + y), r.put((a << 4) - b);
    r.put(min(max(x, 0), 255)), r.put(min(max(x, -32768), 32767));
}

KERNEL(long_integers) {
    BEGIN(u64, bits);
    i64 x = a, y = b, z = c;
    r.put(a + b + c), r.put(a - b), r.put(c - a - b), r.put(-a), r.put(a * b + c), r.put(a * 8 + b), r.put(b - a * 32);
    r.put((i64)(int)a * (int)b + z), r.put((u64)(u32)a * (u32)b + c), r.put((i64)(int)a * 4 + y), r.put(y + (int)a);
    r.put(a / (b | 1)), r.put(a % (b >> (c & 63) | 1)), r.put(x / (y >> 20 & ~1 | 2)), r.put(x % (y >> 40 & ~1 | 2));
    r.put(a / 1000), r.put(x / 77), r.put(a << (b & 63)), r.put(a >> (b & 63)), r.put(x >> (b & 63));
    r.put(a << 40), r.put(x >> 35), r.put(a << 13 | a >> 51), r.put(min(a, b)), r.put(max(x, y)), r.put(llabs(x | 1));
    r.put(a < b), r.put(x <= y), r.put(a == b), r.put(x > y && a != c), r.put(x >= 0 ? a : b);
    r.put(__umul64hi(a, b)), r.put(__mul64hi(x, y)), r.put(__popcll(a)), r.put(__clzll(a >> (b & 63)));
    r.put(__ffsll(a << (b & 63))), r.put(__brevll(a));
    unsigned __int128 wide = ((unsigned __int128)a << 64 | b) * c + ((unsigned __int128)c << 64 | a);
    r.put((u64)wide), r.put((u64)(wide >> 64));
}

#define ROUNDED(name, ...) \
    r.put(name##_rn(__VA_ARGS__)), r.put(name##_rz(__VA_ARGS__)), r.put(name##_ru(__VA_ARGS__)), r.put(name##_rd(__VA_ARGS__))

template <class T> __device__ void common(Results &r, T a, T b, T c) {
    r.put(a + b), r.put(a * b), r.put(-a * fabs(b)), r.put(fma(a, -b, fabs(c))), r.put(a * 4 * b), r.put(a - T(1.5));
    r.put(a / b), r.put(1 / a), r.put(sqrt(a)), r.put(a / 3), r.put(fmod(a, b)), r.put(copysign(a, b != b ? 1 : b));
    r.put(fmin(a, b) + 0), r.put(fmax(a, -c) + 0), r.put(floor(a)), r.put(ceil(a)), r.put(trunc(a)), r.put(rint(a));
    r.put(round(a)), r.put(a < b), r.put(!(a >= b)), r.put(a == b || b > c), r.put(a != b && fabs(c) <= 1);
    r.put(isnan(a)), r.put((bool)isinf(a)), r.put(a > b ? c : a), r.put(T(a <= c)), r.put(ldexp(a, (int)threadIdx.x - 40));
}

KERNEL(floats) {
    BEGIN(float, f32);
    common(r, a, b, c);
    ROUNDED(__fadd, a, b), ROUNDED(__fmul, a, b), ROUNDED(__fmaf, a, b, c);
    ROUNDED(__fdiv, a, b), ROUNDED(__fsqrt, a), ROUNDED(__frcp, a);
    r.put(__saturatef(a)), r.put(__saturatef(fmaf(a, b, c)));
}

KERNEL(doubles) {
    BEGIN(double, f64);
    common(r, a, b, c);
    ROUNDED(__dadd, a, b), ROUNDED(__dmul, a, b), ROUNDED(__fma, a, b, c);
    ROUNDED(__ddiv, a, b), ROUNDED(__dsqrt, a), ROUNDED(__drcp, a);
}

KERNEL(conversions) {
    BEGIN(u64, bits);
    float f = in->f32[0][id];
    double d = in->f64[0][id];
    ROUNDED(__int2float, a), ROUNDED(__uint2float, a), ROUNDED(__ll2float, a), ROUNDED(__ull2float, a);
    ROUNDED(__ll2double, a), ROUNDED(__ull2double, a), ROUNDED(__double2float, d);
    r.put((double)(int)a), r.put((double)(u32)a), r.put((double)f), r.put((float)(short)a), r.put((float)(short)(a >> 16));
    r.put((float)(unsigned char)(a >> 8)), r.put((float)(signed char)(a >> 24)), r.put((double)(unsigned short)b);
    f = f == f ? f : 2.5f, d = d == d ? d : -3.5;
    ROUNDED(__float2int, f), ROUNDED(__float2uint, f), ROUNDED(__float2ll, f), ROUNDED(__float2ull, f);
    ROUNDED(__double2int, d), ROUNDED(__double2uint, d), ROUNDED(__double2ll, d), ROUNDED(__double2ull, d);
}

// Values that are the same in a whole block go through the uniform datapath from sm_75.
KERNEL(uniform) {
    BEGIN(u32, bits);
    u32 x = blockIdx.x * 0x9e3779b9u + gridDim.x, y = blockDim.x * 0x85ebca6bu;
    u64 sum = x;
#pragma unroll 1
    for (int n = 0; n < blockDim.x / 8; n++) {
        x = (x << 5 | x >> 27) ^ y & 0xff00ff, y += x * 5 + __popc(x) + __clz(y | 1) + ((int)x >> 7);
        sum = sum * 4 + (u64)x * y + (int)y + (sum >> 9);
        y ^= sum > (u64)x << 30 && n != 3 ? __brev(x) : __byte_perm(x, y, 0x5140);
        a = a * x + y + (u32)(sum >> 32);
    }
    r.put(a), r.put(sum + b);
}
