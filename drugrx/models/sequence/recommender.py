"""What GAMENet and SafeDrug share: their inputs, their limits and the parts of their losses."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from drugrx.data.drugs.knowledge import shortfall
from drugrx.errors import UnsuitedError
from drugrx.evaluation.folds import Task
from drugrx.evaluation.records import Records
from drugrx.evaluation.schema import Schema
from drugrx.models.base import Session
from drugrx.models.rows import RowLesson, RowModel
from drugrx.models.sequence.visits import Pooling, Sequences
from drugrx.settings import at_least, positive, rate

MAX_DRUGS = 2000  # the graphs of drugs are dense


@dataclass(kw_only=True)
class Recommender(RowModel):
    pooling: ClassVar[Pooling]

    width: int = positive(64)
    dropout: float = rate(0.2)
    margin_weight: float = rate(0.1)
    interaction_loss: bool = True
    target_rate: float = at_least(0, 0.05)
    """The share of a case's predicted pairs that may interact before the loss steps in."""

    @abstractmethod
    def controlled(self, accuracy: Tensor, expected: Tensor, excess: Tensor) -> Tensor:
        """Each case's loss, from its accuracy loss, its Σ ppᵀ⊙A and its rate over the target."""

    def check(self, task: Task) -> None:
        if task.schema.n_drugs > MAX_DRUGS:
            raise UnsuitedError(
                f"{type(self).__name__} takes at most {MAX_DRUGS:,} drugs, and the cohort has "
                f"{task.schema.n_drugs:,}. Keep only the most common ones."
            )

    def fit(self, task: Task, session: Session) -> None:
        schema, clashes = task.schema, clashing_pairs(task.schema)
        if not schema.has_history:
            session.notes["history"] = "single visits"
        if why_off := without_interaction_loss(schema):
            session.notes["interaction_loss"] = f"off, since {why_off}"
        self.clashes = None
        if self.interaction_loss and not why_off:
            self.clashes = torch.as_tensor(clashes, dtype=torch.float32, device=session.device)
        super().fit(task, session)

    def inputs(self, records: Records) -> Sequences:
        return Sequences(records, self.pooling)

    def forward(self, inputs: Sequences, rows: np.ndarray) -> Tensor:
        return self.network(inputs.batch(rows, self.device))

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        """The papers' loss of each case, averaged with a weight for its number of labels."""
        chances, cells = logits.sigmoid(), known.sum(1)
        losses = self.accuracy_losses(logits, labels, known) / cells
        if self.clashes is not None:
            expected = ((chances @ self.clashes) * chances).sum(1)
            excess = predicted_rates(chances, self.clashes) - self.target_rate
            losses = self.controlled(losses, expected, excess)
        return losses @ cells / cells.sum()

    def accuracy_losses(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        """Cross-entropy and margin loss, summed over each case's labels."""
        entropy = binary_cross_entropy_with_logits(logits, labels, known, reduction="none").sum(1)
        return entropy.lerp(summed_margins(logits.sigmoid(), labels, known), self.margin_weight)


class RecommenderLesson(RowLesson):
    model: Recommender

    def summed_loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        # The margin loss costs calibration, so cross-entropy alone would pick the untrained model.
        return self.model.accuracy_losses(logits, labels, known).sum()


def clashing_pairs(schema: Schema) -> np.ndarray:
    """bool [drugs, drugs]. A bacterium may resist any two drugs, so there are none there."""
    return schema.knowledge.clashes(schema.drugs) & (schema.target == "administration")


def without_interaction_loss(schema: Schema) -> str:
    """Why there can be none, or else empty."""
    if schema.target != "administration":
        return "interactions do not apply to resistance"
    knowledge, drugs = schema.knowledge, schema.drugs
    if knowledge.interactions and (why := shortfall(knowledge.coverage(drugs))):
        return why
    return "" if knowledge.clashes(drugs).any() else "no interaction is known"


def summed_margins(chances: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Each case's hinge, summed over its pairs of a given and a withheld drug.

    Two probabilities never differ by more than the margin of 1, so the sum has a closed form.
    """
    withheld = known - labels
    shortfall, surplus = ((1 - chances) * labels).sum(1), (chances * withheld).sum(1)
    return shortfall * withheld.sum(1) + surplus * labels.sum(1)


def predicted_rates(chances: Tensor, clashes: Tensor) -> Tensor:
    """For each case, the share of the pairs of drugs at 0.5 or more that interact."""
    chosen = (chances >= 0.5).float()
    counts = chosen.sum(1)
    return ((chosen @ clashes) * chosen).sum(1) / (counts * (counts - 1)).clamp(min=1)
