"""A small classifier for each drug, on a representation that all drugs share."""

import torch
from torch import Tensor, nn

from drugrx.errors import UnsuitedError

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


def require_few_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise UnsuitedError(
            f"The network would have about {count:,} weights, past the limit of {MAX_WEIGHTS:,}. "
            "Lower model.width, keep fewer drugs, or drop a kind of event with subset.without."
        )
