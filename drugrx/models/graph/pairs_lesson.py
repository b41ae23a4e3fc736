"""Training on labelled patient-drug pairs, one step an epoch."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from drugrx.evaluation.folds import Part, Task
from drugrx.evaluation.records import Records, ones_at
from drugrx.models.nn.tensors import Sparse
from drugrx.models.training import auc_of


def history_edges(records: Records) -> list[csr_array]:
    """Log count and log amount [cases, drugs] of each drug over the patient's earlier cases.

    A pair's own count and amount exist only where its label is 1, so they are never an input.
    """
    features = []
    for doses, unknown in ((records.past.count, 1), (records.past.amount, 0)):
        values = np.nan_to_num(doses.data, nan=unknown).clip(0)
        filled = csr_array((values, doses.indices, doses.indptr), shape=doses.shape)
        features.append((records.history @ filled).log1p())
    return features


class Pairs:
    """Pairs as sums of rows of one table: patients, then drugs, then the edges with a history."""

    def __init__(
        self,
        cells: tuple[np.ndarray, np.ndarray, np.ndarray],
        shape: tuple[int, int],
        history: list[csr_array],
        device: torch.device,
    ) -> None:
        patient, drug, label = cells
        features = np.zeros((len(label), 2), np.float32)
        for column, values in enumerate(history):
            features[:, column] = values[patient, drug]
        (edges,), every = np.nonzero(features.any(axis=1)), np.arange(len(label))
        nodes = sum(shape)
        columns = np.concatenate([patient, shape[0] + drug, nodes + np.arange(len(edges))])
        incidence = ones_at(np.r_[every, every, edges], columns, (len(label), nodes + len(edges)))
        self.gather = Sparse(incidence, device)
        self.edge_features = torch.as_tensor(features[edges], device=device)
        self.drug = torch.as_tensor(drug, dtype=torch.int64, device=device)
        self.labels = torch.as_tensor(label, dtype=torch.float32, device=device)


class PairLesson:
    """Weighted cross-entropy. Past `most` pairs, each step takes a fresh sample of that many.

    `logits(pairs, records)` scores pairs whose patients are the cases of `records`.
    """

    def __init__(
        self,
        task: Task,
        logits: Callable[[Pairs, Records], Tensor],
        most: int,
        device: torch.device,
    ) -> None:
        self.task, self.logits, self.most, self.device = task, logits, most, device
        self.validation_auc: float | None = None
        self.history = self._history(task.train)
        self.train = self._pairs(task.train, self.history, 0)
        self.val = self._pairs(task.val, self._history(task.val), 0)
        positives = task.train.positive.nnz
        # The weight would only spoil the probabilities of whole cases, which are at real rates.
        alpha = 1.0 if task.hides_rows else (task.train.n_cells - positives) / positives
        self.alpha = None if alpha == 1 else torch.tensor(alpha, device=device)

    def losses(self, epoch: int) -> Iterator[Tensor]:
        if epoch and self.task.train.n_cells > self.most:
            self.train = self._pairs(self.task.train, self.history, int(torch.randint(2**62, ())))
        yield self._loss(self.logits(self.train, self.task.train.records), self.train)

    def validation_loss(self) -> float:
        logits = self.logits(self.val, self.task.val.records)
        # Balanced pairs are judged by their order and a threshold, not by their probabilities.
        if not self.task.hides_rows:
            self.validation_auc = auc_of(logits, self.val.labels)
        return self._loss(logits, self.val).item()

    def _loss(self, logits: Tensor, pairs: Pairs) -> Tensor:
        return binary_cross_entropy_with_logits(logits, pairs.labels, pos_weight=self.alpha)

    def _history(self, part: Part) -> list[csr_array]:
        history = history_edges(part.records) if self.task.schema.has_history else []
        for values in history:
            values.sort_indices()  # for quick look-ups
        return history

    def _pairs(self, part: Part, history: list[csr_array], seed: int) -> Pairs:
        return Pairs(self._cells(part, seed), part.positive.shape, history, self.device)

    def _cells(self, part: Part, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if part.n_cells <= self.most:
            return part.cells()
        places = np.sort(np.random.default_rng(seed).integers(part.n_cells, size=self.most))
        if part.known is None:
            patient, drug = np.divmod(places, part.positive.shape[1])
        else:
            patient = np.searchsorted(part.known.indptr, places, "right") - 1
            drug = part.known.indices[places]
        return patient, drug, part.positive[patient, drug] > 0
