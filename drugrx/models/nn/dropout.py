"""ReLU and dropout for large batches, where a fresh mask costs more than the layer it follows."""

import numpy as np
import torch
from torch import Tensor, nn

OFFSETS = 1 << 16
_pools: dict[tuple[float, torch.device], Tensor] = {}


class ReluDropout(nn.Module):
    """`nn.Sequential(nn.ReLU(inplace=True), nn.Dropout(rate))`, which can take its place.

    Each mask is a window at random into draws that are made once.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if self.training:  # the two commute, and in this order autograd needs no copy of x
            x = x.mul_(mask(x, self.rate))
        return x.relu_()


def mask(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate`, and else 1 / (1 - rate). It is a view, so never write to it."""
    needed, key = like.numel() + OFFSETS, (rate, like.device)
    if key not in _pools or len(_pools[key]) < needed:
        # A longer pool starts with the shorter one, so no run depends on what ran before it.
        kept = np.random.default_rng(0).random(needed, np.float32) >= rate
        _pools[key] = torch.from_numpy(kept / np.float32(1 - rate)).to(like.device)
    start = int(torch.randint(OFFSETS, ()))
    return _pools[key][start : start + like.numel()].view_as(like)
