"""Prints the rounding error of a square, which only a fused multiply-add can recover."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 16)], [], cache_results=True)
@triton.jit
def residuals(xs, squares, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    whole = i.to(tl.float32) * 3 + 1
    x = tl.load(xs + i)
    tl.store(out + i, (x * x - tl.load(squares + i)) * whole)


x = torch.linspace(1.1, 1.9, 32).cuda()
out = torch.empty_like(x)
residuals[lambda config: (32 // config["BLOCK"],)](x, x * x, out)
print(float(out[0]))
