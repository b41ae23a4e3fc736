"""How many cases of a subgroup would get a drug if only their case mix mattered."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from drugrx.clinical.calibration import expit
from drugrx.clinical.explanation import blocks
from drugrx.data.cohort import Cohort
from drugrx.data.drugs.knowledge import Knowledge
from drugrx.evaluation.records import Records, ones_at
from drugrx.evaluation.schema import Schema
from drugrx.models.features import attribute_features, scaled_numbers

FOLDS, MOST_FITTED, RIDGE = 3, 20_000, 2.0
MOST_FEATURES, RAREST_FEATURE, CASES_PER_FEATURE = 300, 10, 10
KNOTS = (-1.0, 0.0, 1.0)  # standard deviations at which a number's effect may bend


@dataclass(frozen=True)
class Comparison:
    """[subgroups, drugs] each. `variance` is that of `observed - expected`."""

    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray


class CaseMix:
    """A logistic regression per drug on all attributes and events but those `left_out`.

    It is fitted here, and is not the run's model, which may have seen the attribute under study
    or earlier prescriptions that carry the same disparity. No case's own patient is in its fit.
    """

    def __init__(self, cohort: Cohort, left_out: Collection[str]) -> None:
        cohort, rows = cohort.without(left_out), cohort.scored
        schema = Schema.fit(cohort, rows, rows[:0], Knowledge())
        everything = np.ones(len(cohort.outcomes), bool)
        records = Records.of(cohort, schema, everything, ~everything)[rows]
        self.given, self.features = records.given, _features(records)
        patient, patients = pd.factorize(cohort.cases["patient"].iloc[rows])
        self.by_patient = ones_at(patient, np.arange(len(rows)), (len(patients), len(rows)))
        self.chances = np.empty(self.given.shape, np.float32)
        rng = np.random.default_rng(0)
        fold = (rng.permutation(len(patients)) % FOLDS)[patient]
        for number in range(FOLDS):
            fitted = rng.permutation(np.flatnonzero(fold != number))[:MOST_FITTED]
            for drugs in blocks(schema.n_drugs, len(fitted)):
                weights = _logistic(self.features[fitted], self.given[fitted][:, drugs].toarray())
                self.chances[fold == number, drugs] = expit(self.features[fold == number] @ weights)

    def compare(self, groups: np.ndarray) -> Comparison:
        """`groups` is a bool [cases, subgroups] matrix.

        The excess is the sum of (membership - its prediction) × (use - its prediction), both from
        the case mix. A small error in either prediction cancels, so the sum's variance needs no
        term for their being estimated.
        """
        features = self.features.astype(np.float64)
        gram = (features.T @ features).toarray()
        surprises = groups - features @ np.linalg.lstsq(gram, features.T @ groups, rcond=1e-9)[0]
        excess, variance = np.empty((2, groups.shape[1], self.given.shape[1]))
        for drugs in blocks(self.given.shape[1], len(groups)):
            chances = self.chances[:, drugs]
            errors, spreads = (
                self.given[:, drugs].toarray() - chances,
                np.sqrt(chances * (1 - chances)),
            )
            alike = self._likeness(errors, spreads)
            excess[:, drugs] = surprises.T @ errors
            apart = np.square(surprises).T @ np.square(spreads)
            for group, surprise in enumerate(surprises.T.astype(np.float32)):
                summed = csr_array(self.by_patient * surprise)
                seen, together = (
                    np.square(summed @ cells).sum(axis=0) for cells in (errors, spreads)
                )
                # The patients' own scatter is too small where a subgroup has had a drug by chance
                # too seldom, and the model's where too often. The larger is safe in both.
                variance[group, drugs] = np.maximum(
                    seen, alike * together + (1 - alike) * apart[group]
                )
        observed = (self.given.T @ groups.astype(np.float64)).T
        return Comparison(observed, observed - excess, variance)

    def _likeness(self, errors: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """For each drug, the correlation between two admissions of one patient."""
        shared, most = (
            np.square(self.by_patient @ cells).sum(axis=0, dtype=float)
            - np.square(cells).sum(axis=0, dtype=float)
            for cells in (errors, spreads)
        )
        return np.clip(shared / np.maximum(most, 1e-9), 0, 1)


def _features(records: Records) -> csr_array:
    """A constant, the numbers with their bends, and the commonest categories and events."""
    bends = [np.maximum(scaled_numbers(records) - knot, 0) for knot in KNOTS]
    parts = [attribute_features(records), *map(csr_array, bends), records.events]
    candidates = hstack(parts, format="csr", dtype=np.float32)
    uses = candidates.count_nonzero(axis=0)
    kept = np.argsort(-uses, kind="stable")[: min(MOST_FEATURES, len(records) // CASES_PER_FEATURE)]
    constant = csr_array(np.ones((len(records), 1), np.float32))
    return hstack([constant, candidates[:, kept[uses[kept] >= RAREST_FEATURE]]], format="csr")


def _logistic(features: csr_array, labels: np.ndarray) -> np.ndarray:
    """Ridge regressions for all drugs at once: weights [features, drugs]. The constant is first."""
    from scipy.optimize import minimize

    rates = (labels.sum(axis=0, dtype=float) + 0.5) / (len(labels) + 1)
    start = np.zeros((features.shape[1], len(rates)))
    start[0] = np.log(rates / (1 - rates))
    penalty = np.r_[0.01, np.full(len(start) - 1, RIDGE)][:, None]
    # In these coordinates the curvature at the start is one in every direction, for every drug.
    bends, axes = np.linalg.eigh((features.T @ features).toarray().astype(np.float64))
    scales = 1 / np.sqrt(bends.clip(0)[:, None] * rates * (1 - rates) + RIDGE)

    def shift(steps: np.ndarray) -> np.ndarray:
        return axes @ (steps.reshape(start.shape) * scales)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        moved = shift(steps)
        logits = (features @ (start + moved).astype(np.float32)).clip(-30, 30)
        chances = expit(logits)
        value = ((1 - labels) * logits - np.log(chances)).sum(dtype=float)
        slope = features.T @ (chances - labels) + penalty * moved
        return value + (penalty * moved**2).sum() / 2, (axes.T @ slope * scales).ravel()

    limits = {"maxiter": 60, "gtol": 0.02}
    found = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=limits)
    return (start + shift(found.x)).astype(np.float32)
