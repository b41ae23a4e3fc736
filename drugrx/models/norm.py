"""Batch normalisation as a scale and a shift, to be folded into a smaller matrix before it."""

import torch
from torch import Tensor, nn

EPSILON, MOMENTUM = 1e-5, 0.1


class FoldedNorm(nn.Module):
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape))
        self.register_buffer("running_mean", torch.zeros(shape))
        self.register_buffer("running_var", torch.ones(shape))

    def batch_scale(self, mean: Tensor, variance: Tensor, unbias: Tensor | float) -> Tensor:
        """In training, the scale for centred values. `unbias` is n / (n - 1)."""
        self.running_mean.lerp_(mean.detach(), MOMENTUM)
        self.running_var.lerp_(variance.detach() * unbias, MOMENTUM)
        return self.weight * (variance + EPSILON).rsqrt()

    def fixed(self) -> tuple[Tensor, Tensor]:
        """In evaluation, the scale and the shift."""
        scale = self.weight * (self.running_var + EPSILON).rsqrt()
        return scale, self.bias - self.running_mean * scale
