"""From a fold's scores to its threshold and all its measures."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from drugrx.evaluation import metrics
from drugrx.evaluation.folds import Fold, Part
from drugrx.evaluation.metrics import Scored

Criterion = Literal["accuracy", "f1", "f1_per_drug"]
FEWEST_POSITIVES = 10  # for a drug's AUC to enter the mean


@dataclass(frozen=True, kw_only=True)
class Assessment:
    threshold: list[float]
    """One per drug, and all the same unless chosen per drug."""
    metrics: dict[str, float | None]
    curves: dict[str, list[float]]
    reliability: dict[str, list[float]]
    per_drug: dict[str, list[Any]]


def scored_cells(part: Part, scores: np.ndarray) -> Scored:
    positive = part.positive.astype(bool).toarray()
    if part.known is None:
        return Scored(scores, positive, ~positive)
    return Scored(scores, positive, (part.known - part.positive).astype(bool).toarray())


def choose_threshold(val: Scored, criterion: Criterion) -> np.ndarray:
    overall = val.ranking().best_threshold("accuracy" if criterion == "accuracy" else "f1")
    if criterion != "f1_per_drug":
        return np.full(val.scores.shape[1], overall)
    return np.array(
        [drug.best_threshold("f1") if drug.n_positive else overall for drug in val.drug_rankings()]
    )


def assess(
    fold: Fold, val_scores: np.ndarray, test_scores: np.ndarray, criterion: Criterion
) -> Assessment:
    task, schema = fold.task, fold.task.schema
    threshold = choose_threshold(scored_cells(task.val, val_scores), criterion)
    test = scored_cells(fold.test, test_scores)
    ranking, counts = test.ranking(), metrics.confusion(test, threshold)
    totals = {name: int(per_drug.sum()) for name, per_drug in counts.items()}
    found: dict[str, float | None] = {
        "auc_roc": ranking.auc(),
        "auc_pr": ranking.average_precision(),
        **metrics.decision_measures(**totals),
        **totals,
    }

    bins: dict[str, list[float]] = {}
    cases: np.ndarray | slice = slice(None)
    if task.hides_rows:
        bins = metrics.reliability(test)
        found |= metrics.set_measures(test, threshold)
        found |= {"calibration_error": metrics.calibration_error(bins), "ap_all": found["auc_pr"]}
        if schema.knowledge.interactions and schema.target == "administration":
            clashes = schema.knowledge.clashes(schema.drugs)
            found["interaction_rate"] = metrics.interaction_rate(test, threshold, clashes)
    else:
        # The harder measures rank the test positives against every pair that is positive nowhere.
        test.negative[:] = True
        for part in (task.train, task.val, fold.test):
            test.negative[part.positive.nonzero()] = False
        found["ap_all"] = test.ranking().average_precision()
        # Else a drug's AUC would mostly reward knowing which cases have any record.
        cases = np.flatnonzero(np.diff(task.train.positive.indptr))

    drugs = [(drug.auc(), drug.n_positive) for drug in test.drug_rankings(cases)]
    counted = [auc for auc, positives in drugs if auc is not None and positives >= FEWEST_POSITIVES]
    found["recall_at_5"] = metrics.recall_at(test, 5)
    found["auc_per_drug"] = float(np.mean(counted)) if counted else None
    return Assessment(
        threshold=threshold.tolist(),
        metrics=found,
        curves=ranking.curves(),
        reliability=bins,
        per_drug={
            "drug": schema.drugs,
            "name": schema.drug_names,
            **{name: per_drug.tolist() for name, per_drug in counts.items()},
            "auc": [auc for auc, _ in drugs],
            "train_positives": task.train.positive.count_nonzero(axis=0).tolist(),
        },
    )
