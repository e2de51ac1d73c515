"""Prints the rounding error of a square, which only a fused multiply-add can recover."""

import sys

import cupy
import numpy

RAW = """extern "C" __global__ void residuals(const float* x, const float* squares, float* out) {
    int i = threadIdx.x;
    float whole = i * 3.0f + 1;
    out[i] = (x[i] * x[i] - squares[i]) * whole;
}"""
OPERATION = """T whole = i * T(3) + 1;
out = (x * x - square) * whole"""

x = cupy.asarray(numpy.linspace(1.1, 1.9, 32, dtype=numpy.float32))
out = cupy.zeros_like(x)
if sys.argv[1:] == ["elementwise"]:
    cupy.ElementwiseKernel("T x, T square", "T out", OPERATION, "residuals")(x, x * x, out)
else:
    cupy.RawKernel(RAW, "residuals")((1,), (32,), (x, x * x, out))
print(float(out[0]))
