"""A small classifier for each drug, on a representation that all drugs share."""

import numpy as np
import torch
from torch import Tensor, nn

from drugrx.errors import UnsuitedError
from drugrx.evaluation.folds import Part

MAX_WEIGHTS = 50_000_000


class DrugHeads(nn.Module):
    """[cases, inputs] to logits [cases, drugs], through a hidden layer of each drug's own."""

    def __init__(self, inputs: int, width: int, drugs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs, drugs * width)
        self.weight = nn.Parameter(torch.empty(drugs, width).uniform_(-1, 1) / width**0.5)
        self.bias = nn.Parameter(torch.zeros(drugs))

    def forward(self, shared: Tensor) -> Tensor:
        hidden = self.hidden(shared).relu().unflatten(1, self.weight.shape)
        return (hidden * self.weight).sum(dim=2) + self.bias


def base_logits(part: Part) -> list[float]:
    """Each drug's log odds. Starting from them spares the epochs that a rare drug needs to sink."""
    positives = part.positive.sum(axis=0)
    labelled = len(part) if part.known is None else part.known.sum(axis=0)
    return np.log((positives + 0.5) / (labelled - positives + 0.5)).tolist()


def require_few_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise UnsuitedError(
            f"The network would have about {count:,} weights, past the limit of {MAX_WEIGHTS:,}. "
            "Lower model.width, keep fewer drugs, or drop a kind of event with subset.without."
        )
