"""ReLU and dropout in one pass. Drawing a fresh mask would cost more than the layer it follows."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

OFFSETS = 1 << 16
_pools: dict[tuple[float, torch.device], Tensor] = {}


def ceiling(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate` and else infinity: a window at random into draws made once."""
    needed, key = like.numel() + OFFSETS, (rate, like.device)
    if key not in _pools or len(_pools[key]) < needed:
        # A longer pool starts with the shorter one, so no run depends on what ran before it.
        kept = np.random.default_rng(0).random(needed, np.float32) >= rate
        _pools[key] = torch.from_numpy(np.where(kept, np.float32(math.inf), 0)).to(like.device)
    start = int(torch.randint(OFFSETS, ()))
    return _pools[key][start : start + like.numel()].view_as(like)


def relu_and_drop_(values: Tensor, rate: float) -> Tensor:
    """In place and with no gradient. The caller folds 1 / (1 - rate) into its next weights."""
    return values.clamp_(values.new_zeros(()), ceiling(values, rate))


def where_active_(gradient: Tensor, output: Tensor) -> Tensor:
    """The backward pass of `relu_and_drop_`, written over its output."""
    return torch.ops.aten.threshold_backward.grad_input(gradient, output, 0, grad_input=output)


class ReluAndDrop(torch.autograd.Function):
    """`relu_and_drop_` with its gradient."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float) -> Tensor:
        ctx.mark_dirty(values)
        ctx.save_for_backward(relu_and_drop_(values, rate))
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return torch.ops.aten.threshold_backward(gradient, *ctx.saved_tensors, 0), None
