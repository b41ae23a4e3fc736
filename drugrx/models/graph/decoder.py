"""The paper's MLP, which scores a pair from its patient's and its drug's embedding.

It is Linear, BatchNorm, ReLU, Dropout twice over and a last Linear, on the concatenated
embeddings. The first Linear and BatchNorm are affine, so they are applied to the few nodes and
not to the many pairs. A bias in front of a BatchNorm has no effect, so there is none.
"""

import math
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from drugrx.models.graph.pairs_lesson import Pairs
from drugrx.models.nn.dropout import relu_and_drop_, where_active_
from drugrx.models.nn.norm import EPSILON, FoldedNorm
from drugrx.models.nn.tensors import dense

CELLS_IN_CACHE = {"cpu": 4096, "cuda": 1 << 20}


class Decoder(nn.Module):
    """Its `patients` and `drugs` are embeddings that have been through `patient` and `drug`."""

    edge_basis: Tensor

    def __init__(
        self,
        embedding: int,
        hidden: int = 32,
        dropouts: tuple[float, float] = (0.3, 0.2),
        edge_dropout: float = 0.2,
        has_edges: bool = False,
    ) -> None:
        super().__init__()
        self.dropouts, self.edge_dropout = dropouts, edge_dropout
        self.patient, self.drug = (nn.Linear(embedding, hidden, bias=False) for _ in range(2))
        self.edge = nn.Linear(2, hidden, bias=False) if has_edges else None
        bound = 1 / math.sqrt(2 * embedding + 2 * has_edges)  # as for the one layer that they are
        for block in filter(None, (self.patient, self.drug, self.edge)):
            nn.init.uniform_(block.weight, -bound, bound)
        self.first_norm, self.second_norm = FoldedNorm(hidden), FoldedNorm(hidden)
        self.second, self.out = nn.Linear(hidden, hidden, bias=False), nn.Linear(hidden, 1)
        self.register_buffer("edge_basis", torch.eye(2))
        self._scratch = torch.empty(4, 0, hidden)

    def scratch(self, rows: int, like: Tensor) -> tuple[Tensor, ...]:
        """Four [rows, hidden] matrices, kept because fresh memory costs more than a pass over it.

        So a training pass has to be followed by its backward pass before any other.
        """
        if self._scratch.shape[1] < rows or self._scratch.device != like.device:
            self._scratch = like.new_empty(4, rows, like.shape[1])
        return self._scratch[:, :rows].unbind()

    def fit_edge_basis(self, features: Tensor, pca: bool) -> None:
        """Scale training edges' features [edges, 2], and turn them to their principal axes."""
        if len(features) > 1:
            values = features.cpu().double().numpy()
            basis = np.diag(1 / np.maximum(np.sqrt((values**2).mean(axis=0)), EPSILON))
            if pca:
                basis = basis @ np.linalg.eigh(np.cov((values @ basis).T))[1][:, ::-1]
            self.edge_basis.copy_(torch.from_numpy(basis))

    def forward(self, patients: Tensor, drugs: Tensor, pairs: Pairs) -> Tensor:
        """Logits [pairs]. Evaluation mode has no gradient."""
        edges = []
        if self.edge is not None:
            features = pairs.edge_features @ self.edge_basis
            if self.training:
                features = features * (torch.rand_like(features[:, :1]) >= self.edge_dropout)
            edges = [self.edge(features)]
        if not self.training:
            scale, shift = self.first_norm.fixed()
            table = torch.cat([patients, drugs, *edges]).mul_(scale)
            table[len(patients) : len(patients) + len(drugs)] += shift
            hidden, spare, *_ = self.scratch(len(pairs.labels), table)
            return _fixed_tail(pairs.gather.times(table, out=hidden), spare, self._fixed_weights())
        first, second = (1 - rate for rate in self.dropouts)
        return self.out.bias + _Training.apply(
            torch.cat([patients, drugs, *edges]),
            *(self.first_norm.weight, self.first_norm.bias, self.second.weight / first),
            *(self.second_norm.weight, self.second_norm.bias, self.out.weight[0] / second),
            *(self, pairs, slice(len(patients), len(patients) + len(drugs))),
        )

    def all_pairs(self, patients: Tensor, drugs: Tensor, history: list[csr_array]) -> Tensor:
        """Logits [patients, drugs] in evaluation mode, given the patients' `history_edges`."""
        scale, shift = self.first_norm.fixed()
        patients, drugs, weights = patients * scale, drugs * scale + shift, self._fixed_weights()
        if self.edge is not None:
            features = torch.stack([dense(values, drugs.device) for values in history], dim=2)
            edge_weights = self.edge(self.edge_basis) * scale
        logits = patients.new_empty(len(patients), len(drugs))
        step = max(1, CELLS_IN_CACHE[drugs.device.type] // len(drugs))
        for start in range(0, len(patients), step):
            rows = slice(start, start + step)
            hidden, spare, *_ = self.scratch(logits[rows].numel(), drugs)
            torch.add(patients[rows, None], drugs, out=hidden.view(-1, *drugs.shape))
            if self.edge is not None:
                hidden.addmm_(features[rows].flatten(0, 1), edge_weights)
            logits[rows] = _fixed_tail(hidden, spare, weights).view(-1, len(drugs))
        return logits

    def _fixed_weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        scale, shift = self.second_norm.fixed()
        out = self.out.weight[0]
        # relu(x + shift) is max(x, -shift) + shift, which saves a pass.
        return self.second.weight.T * scale, -shift, out, self.out.bias + out @ shift


def _fixed_tail(hidden: Tensor, spare: Tensor, weights: tuple[Tensor, ...]) -> Tensor:
    second, floor, out, bias = weights
    return torch.mm(hidden.relu_(), second, out=spare).clamp_(min=floor).mv(out).add_(bias)


class _Training(torch.autograd.Function):
    """The decoder in training mode. Its gradient is written out to halve the passes over pairs."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, *arguments: Any) -> Tensor:
        _, beta1, second, _, beta2, out, decoder, pairs, drugs = arguments
        n = len(pairs.labels)
        first, mixed, last, ctx.spare = decoder.scratch(n, table)
        # Every pair has one drug, so a shift of the drugs' rows is a shift of all pairs.
        mean = pairs.shares @ table
        table[drugs] -= mean
        spread = pairs.overlaps.times(table)
        variance = (table * spread).sum(0).clamp_(min=0)
        scale = decoder.first_norm.batch_scale(mean, variance, n)
        normed = table * scale
        normed[drugs] += beta1
        relu_and_drop_(pairs.gather.times(normed, out=first), decoder.dropouts[0])

        torch.mm(first, second.T, out=mixed)
        mean2 = mixed.sum(0) / n
        variance2 = torch.mul(mixed.sub_(mean2), mixed, out=last).sum(0) / n
        scale2 = decoder.second_norm.batch_scale(mean2, variance2, n)
        relu_and_drop_(torch.addcmul(beta2, mixed, scale2, out=last), decoder.dropouts[1])
        ctx.pairs, ctx.drugs = pairs, drugs
        ctx.first = table, spread, variance, scale, first, second
        ctx.second = mixed, last, variance2, scale2, out
        return last @ out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        table, spread, variance, scale, first, second = ctx.first
        mixed, last, variance2, scale2, out = ctx.second
        del ctx.first, ctx.second
        # Whatever is constant down a column is left out here, and put on the weights below.
        n, precision2 = len(last), 1 / (variance2 + EPSILON)
        d_out = gradient @ last
        active = where_active_(gradient[:, None].expand_as(last), last)
        total = active.sum(0)
        by_mixed = torch.mul(active, mixed, out=ctx.spare).sum(0)
        d_mixed = active.addcmul_(mixed, by_mixed * precision2, value=-1 / n).sub_(total / n)
        column = (scale2 * out)[:, None]
        d_second = (d_mixed.T @ first) * column
        d_first = where_active_(torch.mm(d_mixed, second * column, out=mixed), first)

        d_normed = ctx.pairs.gather.transposed.times(d_first)
        d_beta1, d_scale = d_normed[ctx.drugs].sum(0), (d_normed * table).sum(0)
        precision = 1 / (variance + EPSILON)
        d_table = d_normed.mul_(scale).addcmul_(spread, -d_scale * scale * precision)
        d_table.addr_(ctx.pairs.shares, -d_beta1 * scale)
        return (
            *(d_table, d_scale * precision.sqrt(), d_beta1, d_second),
            *(by_mixed * precision2.sqrt() * out, total * out, d_out),
            *(None, None, None),
        )
