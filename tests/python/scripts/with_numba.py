"""Prints the rounding error of a square, which only a fused multiply-add can recover."""

import numpy
from numba import cuda


@cuda.jit(device=True)
def excess(x, rounded):
    return x * x - rounded


@cuda.jit(cache=True)
def residuals(x, squares, out):
    i = cuda.grid(1)
    whole = numpy.float32(i) * numpy.float32(3) + numpy.float32(1)
    out[i] = excess(x[i], squares[i]) * whole


x = numpy.linspace(1.1, 1.9, 32, dtype=numpy.float32)
out = numpy.zeros_like(x)
residuals[1, 32](x, x * x, out)
print(float(out[0]))
