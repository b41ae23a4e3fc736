"""Batch normalisation as a scale and a shift, to be folded into a smaller matrix before it."""

import torch
from torch import Tensor, nn

EPSILON = 1e-5


class FoldedNorm(nn.Module):
    """Evaluation uses the statistics of the last step, whose batch is the whole training set.

    A moving average would lag for dozens of steps, and mislead the plateau schedule meanwhile.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def batch_scale(self, mean: Tensor, variance: Tensor, rows: int) -> Tensor:
        """In training, the scale for centred values."""
        self.running_mean.copy_(mean)
        self.running_var.copy_(variance * (rows / (rows - 1)))
        return self.weight * (variance + EPSILON).rsqrt()

    def fixed(self) -> tuple[Tensor, Tensor]:
        """In evaluation, the scale and the shift."""
        scale = self.weight * (self.running_var + EPSILON).rsqrt()
        return scale, self.bias - self.running_mean * scale
