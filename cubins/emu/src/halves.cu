// Half and bfloat16 arithmetic. The host runs the toolkit's own portable versions.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "probe.h"

template <class Pair> __device__ void put_pair(Results &r, Pair pair) { r.put((float)pair.x), r.put((float)pair.y); }

template <class One, class Pair> __device__ void arithmetic(Results &r, float a, float b, float c) {
    One x = a, y = b, z = c;
    r.put((float)x), r.put((float)(x + y)), r.put((float)(x * z)), r.put((float)(y - z)), r.put((float)__habs(-x));
    r.put(x < y), r.put(x == z), r.put(__hgeu(x, y)), r.put(__hisnan(x)), r.put((float)__hmax(x, y) + 0);
    Pair p{x, y}, q{z, x};
    put_pair(r, __hadd2_rn(p, q)), put_pair(r, __hmul2_rn(p, q)), put_pair(r, __hsub2_rn(p, Pair{y, y}));
    put_pair(r, __hadd2_sat(p, q)), put_pair(r, __hmul2_rn(p, Pair{1.5f, -3.0f})), put_pair(r, __hlt2(p, q));
    r.put(__hbgt2(p, q)), r.put(__hne2_mask(p, q));
}

KERNEL(halves) {
    BEGIN(float, f32);
    arithmetic<__half, __half2>(r, a, b, c);
    put_pair(r, __hfma2(__half2{a, b}, __half2{c, a}, __half2{b, c})), r.put((float)__hfma(__half(a), -__half(b), __half(c)));
    r.put((float)__float2half_rz(a)), r.put((float)__float2half_ru(a)), r.put((float)__float2half_rd(a));
    r.put((float)__double2half(in->f64[0][id])), put_pair(r, __floats2half2_rn(b, c));
    r.put((float)__int2half_rn((int)in->bits[0][id] >> 15)), r.put(__half2int_rz(a)), r.put(__half2short_rz(b));
}

KERNEL(bfloats) {
    BEGIN(float, f32);
    arithmetic<__nv_bfloat16, __nv_bfloat162>(r, a, b, c);
    r.put((float)__float2bfloat16_rz(a)), r.put((float)__double2bfloat16(in->f64[0][id]));
    put_pair(r, __floats2bfloat162_rn(b, c)), r.put(__bfloat162int_rz(a));
    r.put((float)__int2bfloat16_rn(in->bits[0][id]));
}
