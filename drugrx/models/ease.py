"""EASE (Steck 2019): a ridge regression of each drug on all the others, in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from drugrx.chunks import chunks
from drugrx.errors import UnsuitedError
from drugrx.evaluation.folds import Task
from drugrx.evaluation.ranking import Ranking
from drugrx.evaluation.records import Records
from drugrx.models.base import Model, Session
from drugrx.models.features import cases_per_drug, drug_rates, history_features, unknown_sums
from drugrx.models.tabular.ridge import on_the_others
from drugrx.settings import require_positives

MAX_DRUGS = 3000
TUNING_CELLS = 4_000_000
SOFTNESS = 0.002


@dataclass(kw_only=True)
class Ease(Model):
    """A held-out case has no record, so there the inputs are the drugs of its earlier visits."""

    penalties: list[float] = field(default_factory=lambda: [3, 10, 30, 100, 300, 1000, 3000, 10000])
    """L2. Validation picks one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positives("model.penalties", self.penalties)

    def check(self, task: Task) -> None:
        if task.schema.n_drugs > MAX_DRUGS:
            raise UnsuitedError(
                f"ease inverts a drugs × drugs matrix, and {task.schema.n_drugs:,} drugs is past "
                f"its limit of {MAX_DRUGS:,}. Keep fewer drugs."
            )

    def fit(self, task: Task, session: Session) -> None:
        self.arrays = {"reads_record": np.array(not task.hides_rows)}
        if task.hides_rows and not task.schema.has_history:
            session.notes["record"] = "held-out cases have no drug to go by, so this is popularity"
        rows = next(chunks(len(task.val), task.schema.n_drugs, TUNING_CELLS))
        row, drug, label = task.val.cells(rows)
        best, val_inputs = -np.inf, self._inputs(task.val.records[rows])
        for penalty, weights, intercepts in self._solutions(task):
            scores = (val_inputs @ weights + intercepts)[row, drug]
            auc = Ranking(scores[label], scores[~label]).auc() or 0
            if auc > best:
                best = auc
                self.arrays |= {"weights": weights, "intercepts": intercepts}
                session.notes["penalty"] = f"{penalty:g}, chosen on validation"

    def score_chunk(self, records: Records) -> np.ndarray:
        linear = self._inputs(records) @ self.arrays["weights"] + self.arrays["intercepts"]
        # A clip to [0, 1] with rounded corners, which keeps the order of the scores outside it.
        scaled = linear.astype(np.float64) / SOFTNESS
        clipped = SOFTNESS * (np.logaddexp(0, scaled) - np.logaddexp(0, scaled - 1 / SOFTNESS))
        return clipped.clip(0, 1)

    def _inputs(self, records: Records) -> csr_array:
        if self.arrays["reads_record"]:
            return records.given
        return history_features(records)

    def _solutions(self, task: Task) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """One eigendecomposition serves every penalty, and every drug.

        So an unknown cell cannot be left out. Its target is the drug's rate among the known ones.
        """
        inputs, rates = self._inputs(task.train.records).astype(np.float64), drug_rates(task)
        means, cases = inputs.mean(axis=0), inputs.shape[0]
        gram = (inputs.T @ inputs).toarray() - cases * np.outer(means, means)
        sizes, axes = np.linalg.eigh(gram)
        unknown, filled = unknown_sums(task, inputs), None
        if task.hides_rows:
            expected = cases * means[:, None] - (0 if unknown is None else unknown)
            targets = axes.T @ ((inputs.T @ task.train.positive).toarray() - expected * rates)
        elif unknown is not None:
            filled = (unknown - np.outer(means, cases - cases_per_drug(task))) * rates
        for penalty in self.penalties:
            scaled = axes / (sizes.clip(0) + penalty)
            if task.hides_rows:
                weights = scaled @ targets
            else:
                weights = on_the_others(scaled @ axes.T, filled)
            yield penalty, weights.astype(np.float32), rates - means @ weights
