"""GAMENet (Shang et al. 2019): a query over visits reads a graph memory and the patient's past."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from drugrx.evaluation.folds import Task
from drugrx.evaluation.schema import Schema
from drugrx.models.base import Session
from drugrx.models.features import base_logits
from drugrx.models.nn.tensors import Sparse
from drugrx.models.sequence.recommender import (
    Recommender,
    RecommenderLesson,
    clashing_pairs,
)
from drugrx.models.sequence.visits import Batch, Pooling, VisitEncoder
from drugrx.models.training import Lesson
from drugrx.settings import at_least, positive, rate

GRAPH_DROPOUT = 0.3


class DrugGcn(nn.Module):
    """Two layers on one-hot drugs."""

    adjacency: Tensor

    def __init__(self, drugs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(drugs, width), nn.Linear(width, width)
        nn.init.normal_(self.first.weight, std=0.3)
        self.dropout = nn.Dropout(GRAPH_DROPOUT)
        self.register_buffer("adjacency", torch.eye(drugs))

    def connect(self, edges: np.ndarray) -> None:
        looped = edges | np.eye(len(edges), dtype=bool)
        self.adjacency.copy_(torch.as_tensor(looped / looped.sum(axis=1, keepdims=True)))

    def forward(self) -> Tensor:
        return self.second(self.adjacency @ self.dropout(self.first(self.adjacency).relu()))


class GameNetwork(nn.Module):
    def __init__(self, schema: Schema, width: int, state_width: int, dropout: float) -> None:
        super().__init__()
        self.encoder = VisitEncoder(schema, width, state_width, dropout)
        self.together, self.clashing = (DrugGcn(schema.n_drugs, width) for _ in range(2))
        # Nearly all drugs are given together, so at 0 the memory could not tell them apart.
        self.clash_weight = nn.Parameter(torch.ones(()))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(3 * width, 2 * width), nn.ReLU())
        self.out = nn.Linear(2 * width, schema.n_drugs)

    def forward(self, batch: Batch) -> Tensor:
        keys, query = self.encoder(batch).split([batch.n_earlier, len(batch.lengths)])
        memory = self.together() - self.clash_weight * self.clashing()
        recalled = looked_up = (query @ memory.T).softmax(1) @ memory
        if batch.n_earlier:
            case = batch.case[: batch.n_earlier]
            earlier = batch.padded(torch.ones_like(keys[:, :1])) > 0
            likeness = batch.padded((keys * query[case]).sum(1, keepdim=True))
            attention = likeness.masked_fill(~earlier, torch.finfo().min).softmax(1)
            past = batch.padded(Sparse(batch.past_drugs, query.device) @ memory)
            recalled = (attention * past).sum(1).where(earlier[:, 0], looked_up)
        return self.out(self.hidden(torch.cat([query, looked_up, recalled], dim=1)))


@dataclass(kw_only=True)
class GameNet(Recommender):
    pooling: ClassVar[Pooling] = "mean"

    epochs: int = positive(60)
    lr: float = positive(0.005)
    plateau_patience: int = at_least(0, 5)
    stop_patience: int = at_least(0, 12)
    dropout: float = rate(0.4)
    margin_weight: float = rate(0.01)
    interaction_weight: float = at_least(0, 1.0)
    temperature: float = positive(0.5)
    cooling: float = positive(0.85)

    def measure(self, task: Task, session: Session) -> dict[str, Any]:
        return {"state_width": 2 * self.width}

    def build(self, schema: Schema) -> nn.Module:
        state_width = self.shapes.get("state_width", self.width)  # runs of 0.1.0 have none
        return GameNetwork(schema, self.width, state_width, self.dropout)

    def lesson(self, task: Task, session: Session) -> Lesson:
        given = task.train.positive
        self.network.together.connect((given.T @ given).toarray() > 0)
        self.network.clashing.connect(clashing_pairs(task.schema))
        self.network.out.bias.data.copy_(torch.from_numpy(base_logits(task)))
        return _CoolingLesson(self, task)

    def cool_to(self, epoch: int) -> None:
        self.heat = max(self.temperature * min(self.cooling, 1) ** epoch, 1e-12)

    def controlled(self, accuracy: Tensor, expected: Tensor, excess: Tensor) -> Tensor:
        swapped = (excess > 0) & (torch.rand_like(excess) < (-excess / self.heat).exp())
        return torch.where(
            swapped, self.interaction_weight * expected / self.network.out.out_features**2, accuracy
        )


class _CoolingLesson(RecommenderLesson):
    model: GameNet

    def losses(self, epoch: int) -> Iterator[Tensor]:
        self.model.cool_to(epoch)
        return super().losses(epoch)
