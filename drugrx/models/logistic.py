"""One L2-regularised logistic regression per drug."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from drugrx.errors import UnsuitedError
from drugrx.evaluation.folds import Part, Task
from drugrx.evaluation.records import Records
from drugrx.models.base import Model, Session
from drugrx.models.features import (
    case_features,
    cases_per_drug,
    drug_rates,
    log_size,
    n_case_features,
)
from drugrx.settings import positive, require_positives

MAX_WEIGHTS = 100_000_000
CELLS_PER_BLOCK, WEIGHTS_PER_BLOCK = 2_000_000, 500_000
SLIGHT_PENALTY = 0.1  # keeps the intercept and the record's slope finite for a drug never given


@dataclass(kw_only=True)
class Logistic(Model):
    imports: ClassVar[tuple[str, ...]] = ("scipy.optimize",)

    penalties: list[float] = field(default_factory=lambda: [1000, 300, 100, 30, 10, 3, 1, 0.3])
    """scikit-learn's 1/C. Tried from the strongest down, while the validation loss falls."""
    tolerance: float = positive(1e-5)
    """A fit ends when a step lowers its loss by less than this share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positives("model.penalties", self.penalties)

    def check(self, task: Task) -> None:
        drugs = task.schema.n_drugs
        weights = (n_case_features(task.schema) + drugs * (not task.hides_rows)) * drugs
        if weights > MAX_WEIGHTS:
            raise UnsuitedError(
                f"logistic would have {weights:,} weights, past its limit of {MAX_WEIGHTS:,}. "
                "Keep fewer drugs, or drop a kind of event with subset.without."
            )

    def fit(self, task: Task, session: Session) -> None:
        regressions = _Regressions(task)
        weights = np.zeros((regressions.inputs.shape[1] + 2, task.schema.n_drugs), np.float32)
        val_inputs = _inputs(task.val.records, regressions.reads_record)
        best = np.inf
        for penalty in sorted(self.penalties, reverse=True):
            regressions.improve(weights, penalty, self.tolerance)
            arrays = regressions.arrays(weights)
            loss = _validation_loss(arrays, val_inputs, task.val)
            if loss >= best:
                break
            best, self.arrays = loss, arrays
            session.notes["penalty"] = f"{penalty:g}, chosen on validation"

    def score_chunk(self, records: Records) -> np.ndarray:
        inputs = _inputs(records, bool(self.arrays["reads_record"]))
        return expit(_logits(self.arrays, inputs, records.given))


class _Regressions:
    """All the drugs' regressions, which share each pass over the sparse inputs.

    Under `pairs` a drug's regression tells from the rest of each record whether the drug is on it.
    The rows of `weights` are the centred inputs, then the intercept, then the size of that rest.
    """

    def __init__(self, task: Task) -> None:
        train, reads_record = task.train, not task.hides_rows
        self.reads_record, self.given = reads_record, train.records.given
        self.inputs = _inputs(train.records, reads_record)
        self.means = self.inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.variances = (self.inputs.power(2).mean(axis=0) - self.means**2).clip(0)
        self.positive = train.positive.tocsc()
        self.known = None if reads_record or train.known is None else train.known.tocsc()
        self.tested, self.rates = cases_per_drug(task), drug_rates(task)
        # Under `pairs`, scores are for the part's sample of negatives, as other models' are.
        negatives = len(train) * task.schema.n_drugs - self.positive.nnz
        self.shift = reads_record * np.log(negatives / (train.n_cells - self.positive.nnz))

    def arrays(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        intercepts = weights[-2] + logit(self.rates) + self.shift - self.means @ weights[:-2]
        return {
            "weights": weights[:-2].copy(),
            "intercepts": intercepts.astype(np.float32),
            "slopes": weights[-1].copy(),
            "reads_record": np.array(self.reads_record),
        }

    def improve(self, weights: np.ndarray, penalty: float, tolerance: float) -> None:
        cases, columns = self.inputs.shape
        step = max(8, min(CELLS_PER_BLOCK // cases, WEIGHTS_PER_BLOCK // (columns + 2)))
        for drugs in np.array_split(np.arange(weights.shape[1]), -(-weights.shape[1] // step)):
            weights[:, drugs] = self._solved(weights[:, drugs], drugs, penalty, tolerance)

    def _solved(
        self, start: np.ndarray, drugs: np.ndarray, penalty: float, tolerance: float
    ) -> np.ndarray:
        from scipy.optimize import minimize

        labels = self.positive[:, drugs].toarray(order="C")
        known = 1 if self.known is None else self.known[:, drugs].toarray(order="C")
        sizes = log_size(np.diff(self.given.indptr)[:, None] - labels) if self.reads_record else 0
        rates = self.rates[drugs]
        offsets = logit(rates).astype(np.float32)
        penalties = np.r_[np.full(len(self.means), penalty), SLIGHT_PENALTY, SLIGHT_PENALTY][
            :, None
        ]
        # In units of each weight's curvature, rare and common drugs converge together.
        curvature = np.outer(np.r_[self.variances, 1, 1], self.tested[drugs] * rates * (1 - rates))
        units = (curvature + penalties) ** -0.5
        if self.reads_record:
            units[len(self.means) - self.given.shape[1] + drugs, np.arange(len(drugs))] = 0

        def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
            exact = start + steps.reshape(start.shape) * units
            weights = exact.astype(np.float32)
            logits = self.inputs @ weights[:-2]
            logits += weights[-2] + offsets - self.means @ weights[:-2] + sizes * weights[-1]
            losses, errors = _cross_entropy(logits, labels)
            errors *= known
            total = errors.sum(axis=0, dtype=np.float64)
            slopes = (errors * sizes).sum(axis=0) if self.reads_record else 0 * total
            gradient = np.vstack(
                [self.inputs.T @ errors - np.outer(self.means, total), total, slopes]
            )
            loss = (losses * known).sum(dtype=np.float64) + (penalties * exact**2).sum() / 2
            return loss, ((gradient + penalties * exact) * units).ravel()

        options = {"ftol": tolerance, "maxcor": 6, "maxiter": 300}
        found = minimize(
            loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
        )
        return start + found.x.reshape(start.shape) * units


def _inputs(records: Records, reads_record: bool) -> csr_array:
    features = case_features(records)
    return hstack([features, records.given], format="csr") if reads_record else features


def _logits(arrays: dict[str, np.ndarray], inputs: csr_array, given: csr_array) -> np.ndarray:
    sizes = log_size(np.diff(given.indptr))[:, None]
    return inputs @ arrays["weights"] + arrays["intercepts"] + sizes * arrays["slopes"]


def _cross_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's loss and its derivative, from NumPy's vectorised exp and log alone."""
    odds = np.exp(logits.clip(-60, 60))
    return np.log(1 + odds) + (logits - 60).clip(0) - labels * logits, odds / (1 + odds) - labels


def _validation_loss(arrays: dict[str, np.ndarray], inputs: csr_array, val: Part) -> float:
    total, step = 0.0, max(1, CELLS_PER_BLOCK // val.positive.shape[1])
    for start in range(0, len(val), step):
        rows = slice(start, start + step)
        row, drug, label = val.cells(rows)
        logits = _logits(arrays, inputs[rows], val.records.given[rows])[row - start, drug]
        total += _cross_entropy(logits, label)[0].sum(dtype=np.float64)
    return total
