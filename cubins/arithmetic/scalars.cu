// One PTX instruction each, after which the kernel is named. A thread reads three operands and writes one result,
// each in the low bits of eight bytes.
typedef unsigned long long u64;
typedef unsigned short h;
typedef unsigned r;
typedef u64 l;

#define ONE " %0, %1;"
#define TWO " %0, %1, %2;"
#define THREE " %0, %1, %2, %3;"
// The types are those of the result, of the first two operands and of the third, named by their constraints.
#define KERNEL(name, text, Out, In, Last)                                          \
    extern "C" __global__ void name(const u64 *in, u64 *out) {                     \
        int t = blockIdx.x * blockDim.x + threadIdx.x;                             \
        In a = in[3 * t], b = in[3 * t + 1];                                       \
        Last c = in[3 * t + 2];                                                    \
        Out result;                                                                \
        asm(text : "=" #Out(result) : #In(a), #In(b), #Last(c));                   \
        out[t] = result;                                                           \
    }

KERNEL(rcp_approx_ftz_f32, "rcp.approx.ftz.f32" ONE, r, r, r)
KERNEL(rsqrt_approx_ftz_f32, "rsqrt.approx.ftz.f32" ONE, r, r, r)
KERNEL(sqrt_approx_ftz_f32, "sqrt.approx.ftz.f32" ONE, r, r, r)
KERNEL(ex2_approx_ftz_f32, "ex2.approx.ftz.f32" ONE, r, r, r)
KERNEL(lg2_approx_ftz_f32, "lg2.approx.ftz.f32" ONE, r, r, r)
KERNEL(sin_approx_ftz_f32, "sin.approx.ftz.f32" ONE, r, r, r)
KERNEL(cos_approx_ftz_f32, "cos.approx.ftz.f32" ONE, r, r, r)
KERNEL(rcp_approx_ftz_f64, "rcp.approx.ftz.f64" ONE, l, l, l)
KERNEL(rsqrt_approx_ftz_f64, "rsqrt.approx.ftz.f64" ONE, l, l, l)
KERNEL(mul_rn_ftz_f32, "mul.rn.ftz.f32" TWO, r, r, r)
KERNEL(mul_rp_ftz_f32, "mul.rp.ftz.f32" TWO, r, r, r)
KERNEL(fma_rn_ftz_f32, "fma.rn.ftz.f32" THREE, r, r, r)
KERNEL(mul_rn_ftz_f16, "mul.rn.ftz.f16" TWO, h, h, h)
KERNEL(add_rn_f64, "add.rn.f64" TWO, l, l, l)
KERNEL(sub_rn_f64, "sub.rn.f64" TWO, l, l, l)
KERNEL(mul_rn_f64, "mul.rn.f64" TWO, l, l, l)
KERNEL(fma_rn_f64, "fma.rn.f64" THREE, l, l, l)
KERNEL(cvt_rn_f16_f64, "cvt.rn.f16.f64" ONE, h, l, l)
KERNEL(cvt_f64_f16, "cvt.f64.f16" ONE, l, h, h)
KERNEL(cvt_rn_ftz_f32_f64, "cvt.rn.ftz.f32.f64" ONE, r, l, l)
KERNEL(cvt_ftz_f64_f32, "cvt.ftz.f64.f32" ONE, l, r, r)
#if __CUDA_ARCH__ >= 750
KERNEL(tanh_approx_f32, "tanh.approx.f32" ONE, r, r, r)
KERNEL(tanh_approx_f16, "tanh.approx.f16" ONE, h, h, h)
KERNEL(ex2_approx_f16, "ex2.approx.f16" ONE, h, h, h)
#endif
#if __CUDA_ARCH__ >= 900
KERNEL(tanh_approx_bf16x2, "tanh.approx.bf16x2" ONE, r, r, r)
KERNEL(cvt_rn_bf16_f64, "cvt.rn.bf16.f64" ONE, h, l, l)
KERNEL(cvt_f64_bf16, "cvt.f64.bf16" ONE, l, h, h)
KERNEL(cvt_rn_tf32_f32, "cvt.rn.tf32.f32" ONE, r, r, r)
KERNEL(cvt_rn_satfinite_f16x2_f32, "cvt.rn.satfinite.f16x2.f32" TWO, r, r, r)
KERNEL(cvt_rn_satfinite_e4m3x2_f32, "cvt.rn.satfinite.e4m3x2.f32" TWO, h, r, r)
KERNEL(cvt_rn_satfinite_relu_e5m2x2_f16x2, "cvt.rn.satfinite.relu.e5m2x2.f16x2" ONE, h, r, r)
KERNEL(cvt_rn_f16x2_e4m3x2, "cvt.rn.f16x2.e4m3x2" ONE, r, h, h)
KERNEL(min_xorsign_abs_f32, "min.xorsign.abs.f32" TWO, r, r, r)
KERNEL(max_xorsign_abs_f16x2, "max.xorsign.abs.f16x2" TWO, r, r, r)
// ptxas makes one instruction of the two.
KERNEL(max_max_f16x2, "max.f16x2 %0, %1, %2; max.f16x2 %0, %0, %3;", r, r, r)
#endif
#if __CUDA_ARCH__ >= 1000
KERNEL(min_f32, "min.f32" THREE, r, r, r)
KERNEL(fma_rn_f32x2, "fma.rn.f32x2" THREE, l, l, l)
KERNEL(fma_rn_f32_f16, "fma.rn.f32.f16" THREE, r, h, r)
// The first factor is swapped, and its new high half negated, which ptxas folds into the operand.
KERNEL(swap_mul_rn_f32x2, "{.reg .f32 x, y; .reg .b64 s; mov.b64 {x, y}, %1; neg.f32 x, x; mov.b64 s, {y, x};"
                          "mul.rn.f32x2 %0, s, %2;}", l, l, l)
#endif
