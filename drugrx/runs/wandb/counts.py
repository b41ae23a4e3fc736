"""The part of an assessment from which no count of too few patients follows.

Counts are of test cells, and a patient can have many. A count may go out if it is zero, or if its
cells belong to enough distinct patients. The same must hold for what is left of a total.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from drugrx.data.cache import open_cohort
from drugrx.errors import InputError
from drugrx.evaluation.disclosure import FEWEST_PATIENTS, Pooled, pool_small_groups
from drugrx.evaluation.measures import FEWEST_POSITIVES
from drugrx.evaluation.metrics import curves
from drugrx.evaluation.ranking import Ranking
from drugrx.runs.predictions import PartCells
from drugrx.runs.store import Run
from drugrx.runs.wandb.shares import SHARES, is_safe, safe_shares
from hpcjobs.damage import warn_once

COUNTS = ("tp", "fp", "tn", "fn")
WITHOUT_THRESHOLD = {"auc_roc", "auc_pr", "ap_all", "recall_at_5", "calibration_error"}
"""Unlike precision or accuracy, these are no ratios of the confusion counts."""
POOL = "other"

_cohort = lru_cache(1)(open_cohort)


@dataclass(frozen=True)
class Shareable:
    metrics: dict[str, int | float]
    per_drug: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    counted: bool = True
    """Whether the patients could be counted."""


def shareable(run: Run) -> Shareable:
    per_drug = run.assessment.per_drug
    try:
        return _counted(run)
    except InputError as error:
        warn_once(f"{error} Without it patients cannot be counted, so no counts go to W&B.")
    tp, fp, tn, fn = (sum(per_drug[name]) for name in COUNTS)
    tiny = min(tp + fn, fp + tn) < FEWEST_PATIENTS
    return Shareable(_picked(run, set() if tiny else WITHOUT_THRESHOLD), counted=False)


def _counted(run: Run) -> Shareable:
    cohort, cells = _cohort(run.data), run.cells()
    per_drug, threshold = run.assessment.per_drug, run.assessment.threshold
    yes, label, rows = cells.said_yes(threshold), cells.label, cells.case_rows(cohort)
    kinds = dict(zip(COUNTS, [yes & label, yes & ~label, ~yes & ~label, ~yes & label], strict=True))
    if (rows < 0).any() or any(
        np.bincount(cells.drug[mask], minlength=len(cells.drugs)).tolist() != per_drug[name]
        for name, mask in kinds.items()
    ):
        raise InputError(f"The test cells in {run.folder} do not give the run's counts.")
    of_case = pd.factorize(cohort.cases["patient"].iloc[rows])[0]
    patient = of_case[cells.case]
    if not (is_safe(patient[label]) and is_safe(patient[~label])):
        return Shareable({})

    pooled = _pooled(cells, patient, list(kinds.values()))
    rest = ~np.isin(cells.drug, pooled.kept)
    # `auc_per_drug`, less the AUCs that are shown, is the mean of the others that enter it.
    averaged = np.add(per_drug["tp"], per_drug["fn"]) >= FEWEST_POSITIVES
    sides = [rest & label, rest & ~label, rest & label & averaged[cells.drug]]
    with_auc = [*pooled.kept, *_pooled(cells, patient, sides).kept]
    names = WITHOUT_THRESHOLD | safe_shares(run, cells, cohort, of_case, pooled.kept)
    averaged[with_auc] = False
    if is_safe(patient[label & averaged[cells.drug]]):
        names.add("auc_per_drug")
    cut = None
    if has_totals := pooled.patients.size > 0:
        # Nothing says whose cases a whole number counts, if it comes from a measure added later.
        fractions = {name for name, value in run.metrics.items() if isinstance(value, float)}
        names |= {*COUNTS, *(fractions - {"auc_per_drug", *SHARES})}
        cut = threshold[0] if len(set(threshold)) == 1 else None
    table = _table(per_drug, pooled, with_auc) if has_totals else []
    return Shareable(_picked(run, names), table, _coarse_curves(cells, patient, cut))


def _picked(run: Run, names: set[str]) -> dict[str, int | float]:
    return {key: value for key, value in run.metrics.items() if key in names and value is not None}


def _pooled(cells: PartCells, patient: np.ndarray, kinds: list[np.ndarray]) -> Pooled:
    """The drugs that have enough patients in each kind of cell, and a pool that has too."""
    samples = [np.flatnonzero(mask) for mask in kinds if mask.any()]
    return pool_small_groups(cells.drug, patient, samples or [np.array([], int)])


def _table(
    per_drug: dict[str, list[Any]], pooled: Pooled, with_auc: list[int]
) -> list[dict[str, Any]]:
    rows, pool = [], {name: sum(per_drug[name]) for name in COUNTS}
    for drug in sorted(with_auc):
        row = {key: column[drug] for key, column in per_drug.items()}
        if drug in pooled.kept:
            pool = {name: count - row[name] for name, count in pool.items()}
            rows.append(row)
        else:
            rows.append(row | dict.fromkeys(COUNTS))
    if pooled.has_pool:
        others = len(per_drug["drug"]) - len(pooled.kept)
        rows.append({"drug": POOL, "name": f"the {others} without counts", **pool, "auc": None})
    return rows


def _coarse_curves(
    cells: PartCells, patient: np.ndarray, threshold: float | None
) -> dict[str, list[float]]:
    """Some points of the run's curves: those between which lie the cells of enough patients.

    The confusion counts are a point too, so no step may reach across their `threshold`.
    """
    steps = np.quantile(cells.score[cells.label], np.linspace(0, 1, 101), method="lower")
    edges = np.unique([*steps.tolist(), *([] if threshold is None else [threshold])])
    band = np.searchsorted(edges, cells.score, "right")
    seen = np.zeros((len(edges) + 1, 2, patient.max() + 1), bool)  # [band, label, patient]
    seen[band, cells.label.astype(np.intp), patient] = True

    def safe(bands: np.ndarray) -> bool:
        return all(is_safe(np.flatnonzero(bands[:, label].any(axis=0))) for label in (0, 1))

    first_yes = 0 if threshold is None else int(np.searchsorted(edges, threshold, "right"))
    starts = [first_yes]
    for low, high in ((0, first_yes), (first_yes, len(seen))):
        for start in range(high - 1, low, -1):
            if safe(seen[start:high]) and safe(seen[low:start]):
                starts.append(high := start)
    coarse = np.searchsorted(sorted(starts), np.arange(len(seen)), "right")[band]
    found = curves(Ranking(coarse[cells.label], coarse[~cells.label]))
    points = dict.fromkeys(zip(*found.values(), strict=True))
    return {name: [point[at] for point in points] for at, name in enumerate(found)}
