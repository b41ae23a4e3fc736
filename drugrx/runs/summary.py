"""Runs grouped into experiments, with a mean and spread over seeds."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from drugrx.runs.store import Run


@dataclass(frozen=True)
class Experiment:
    """The runs that share data, settings and code, and differ in seed or fold."""

    runs: list[Run]

    @property
    def record(self) -> dict[str, Any]:
        return self.runs[-1].record

    def per_seed(self, measure: str) -> dict[int, float]:
        """A metric or `fit_seconds`. Folds overlap in training, so they are averaged first."""
        folds = defaultdict(list)
        for run in self.runs:
            value = run.record["metrics"].get(measure, run.record.get(measure))
            if value is not None:
                folds[run.record["seed"]].append(value)
        return {seed: statistics.fmean(folds[seed]) for seed in sorted(folds)}


def experiments(runs: Iterable[Run]) -> list[Experiment]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.record["experiment"]].append(run)
    return [Experiment(group) for group in groups.values()]


def mean_and_sd(values: Iterable[float], digits: int = 3) -> str:
    values = list(values)
    if not values:
        return "–"
    mean = f"{statistics.fmean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


def setting_label(header: Mapping[str, Any]) -> str:
    """A run's setting as overrides, without its seed."""
    names = [f"{key}={header[key]}" for key in ("dataset", "model", "split", "holdout")]
    return " ".join([*names, header["variant"]]).strip()
