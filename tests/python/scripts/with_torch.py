"""Prints the rounding error of a square, which only a fused multiply-add can recover."""

import torch

x = torch.linspace(1.1, 1.9, 32).cuda()
whole = torch.arange(32.0, device="cuda") * 3 + 1
out = torch.addcmul(-(x * x), x, x) * whole
print(float(out[0]))
