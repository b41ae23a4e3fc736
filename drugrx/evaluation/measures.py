"""Every measure. To add one, write a function of a `Trial` and mark it with `@measure`.

No model imports this file. After an edit, stored runs are measured again and nothing is trained.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from drugrx.data.drugs.knowledge import LEAST_COVERAGE
from drugrx.evaluation import metrics
from drugrx.evaluation.metrics import Scored
from drugrx.evaluation.ranking import Ranking
from drugrx.evaluation.recommendation import recommendation_rates
from drugrx.evaluation.schema import Schema
from drugrx.evaluation.sets import MATCHES, SetChoice, always, exact_match, mean_match

FEWEST_POSITIVES = 10  # for a drug's AUC to enter the mean
Values = Mapping[str, float | None]


class NotStoredError(LookupError):
    """A run did not keep the scores that a measure asks for."""


@dataclass(frozen=True)
class AllPairs:
    """Under `pairs`: the test positives against every charted pair that is positive nowhere."""

    cells: Scored
    has_record: np.ndarray
    """For each case, whether it has a training positive."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A run's test cells at the threshold that validation chose: all that a measure reads."""

    schema: Schema
    cells: Scored
    threshold: np.ndarray
    sets: dict[str, SetChoice]
    """For each measure of sets, how validation chose to make them. Empty under `pairs`."""
    whole_cases: bool
    train_positives: list[int]
    all_pairs: AllPairs | None = None
    prescribed: np.ndarray | None = None
    """bool [cases, drugs]: the doctors' choice of antibiotic, where the data has it."""

    @property
    def candidates(self) -> Scored:
        """The test positives and all that they compete with, not only a sample of it."""
        if self.whole_cases:
            return self.cells
        if self.all_pairs is None:
            raise NotStoredError
        return self.all_pairs.cells

    @cached_property
    def ranking(self) -> Ranking:
        return self.cells.ranking()

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        return metrics.confusion(self.cells, self.threshold)

    @cached_property
    def bins(self) -> dict[str, list[float]]:
        return metrics.reliability(self.cells) if self.whole_cases else {}

    @cached_property
    def drug_aucs(self) -> list[tuple[float | None, int]]:
        """Each drug's AUC and number of positives."""
        # Else a drug's AUC would mostly reward knowing which cases have any record.
        cases = np.flatnonzero(self.all_pairs.has_record) if self.all_pairs else slice(None)
        return [(drug.auc(), drug.n_positive) for drug in self.candidates.drug_rankings(cases)]


Measure = Callable[[Trial], Values | float | None]
MEASURES: list[Measure] = []


def measure(function: Measure) -> Measure:
    """A number takes the function's name. A dict gives several values, or none."""
    MEASURES.append(function)
    return function


@measure
def auc_roc(trial: Trial) -> float | None:
    return trial.ranking.auc()


@measure
def auc_pr(trial: Trial) -> float:
    return metrics.average_precision(trial.ranking)


@measure
def decisions(trial: Trial) -> Values:
    totals = {name: int(per_drug.sum()) for name, per_drug in trial.counts.items()}
    return metrics.decision_measures(**totals) | totals


@measure
def ap_all(trial: Trial) -> float:
    ranking = trial.ranking if trial.whole_cases else trial.candidates.ranking()
    return metrics.average_precision(ranking)


@measure
def recall_at_5(trial: Trial) -> float:
    return metrics.recall_at(trial.candidates, 5)


@measure
def auc_per_drug(trial: Trial) -> float | None:
    aucs = [auc for auc, count in trial.drug_aucs if auc is not None and count >= FEWEST_POSITIVES]
    return float(np.mean(aucs)) if aucs else None


@measure
def predicted_sets(trial: Trial) -> Values:
    found = {}
    for name, choice in trial.sets.items():
        found[name] = mean_match(MATCHES[name], trial.cells, choice.rule)
        found[f"constant_{name}"] = mean_match(MATCHES[name], trial.cells, always(choice.constant))
    if found:  # the three measures agree on it
        found["no_drug_match"] = mean_match(exact_match, trial.cells, always([]))
    return found


@measure
def calibration(trial: Trial) -> Values:
    return {"calibration_error": metrics.calibration_error(trial.bins)} if trial.bins else {}


@measure
def interactions(trial: Trial) -> Values:
    knowledge, drugs = trial.schema.knowledge, trial.schema.drugs
    if not (trial.whole_cases and knowledge.interactions) or trial.schema.target == "resistance":
        return {}
    rate, coverage = None, knowledge.coverage(drugs)
    if coverage >= LEAST_COVERAGE:
        clashes, checked = knowledge.clashes(drugs), knowledge.checked(drugs)
        rate = metrics.interaction_rate(trial.cells, trial.threshold, clashes, checked)
    return {"interaction_rate": rate, "interaction_coverage": coverage}


@measure
def recommendations(trial: Trial) -> Values:
    return recommendation_rates(trial.schema, trial.cells, trial.threshold, trial.prescribed)


@dataclass(frozen=True, kw_only=True)
class Assessment:
    threshold: list[float]
    """One per drug, and all the same unless chosen per drug."""
    metrics: dict[str, int | float | None]
    curves: dict[str, list[float]]
    reliability: dict[str, list[float]]
    per_drug: dict[str, list[Any]]
    sets: dict[str, SetChoice] = field(default_factory=dict)

    @classmethod
    def of(cls, trial: Trial) -> "Assessment":
        """What needs scores that were not stored is left out."""
        values: dict[str, Any] = {}
        for function in MEASURES:
            with suppress(NotStoredError):
                found = function(trial)
                values |= found if isinstance(found, Mapping) else {function.__name__: found}
        per_drug: dict[str, list[Any]] = {
            "drug": trial.schema.drugs,
            "name": trial.schema.drug_names,
            **{name: counts.tolist() for name, counts in trial.counts.items()},
            "train_positives": trial.train_positives,
        }
        with suppress(NotStoredError):
            per_drug["auc"] = [auc for auc, _ in trial.drug_aucs]
        return cls(
            threshold=trial.threshold.tolist(),
            metrics={name: _plain(value) for name, value in values.items()},
            curves=metrics.curves(trial.ranking),
            reliability=trial.bins,
            per_drug=per_drug,
            sets=trial.sets,
        )


def _plain(value: Any) -> int | float | None:
    return np.asarray(value).item() if value is not None and math.isfinite(value) else None
