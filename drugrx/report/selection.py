"""Finding the runs behind a cell. One cell has one experiment, and one table one cohort."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from drugrx.errors import unknown
from drugrx.report.blocks import Cell, Gap
from drugrx.runs.planning.plan import as_typed
from drugrx.runs.store import Run, stored_runs, unsuited
from drugrx.runs.summary import Experiment, experiments

LAUNCH = "python -m drugrx.launch -m"
SPLIT = "60-20-20"
LOOKUPS = ("interactions", "structures")  # noted by every run, whether or not its model reads them
Record = Mapping[str, Any]
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Pick:
    """An experiment, or why there is none."""

    found: Experiment | Gap

    @property
    def gap(self) -> Gap | None:
        return self.found if isinstance(self.found, Gap) else None

    @property
    def runs(self) -> list[Run]:
        """In order of seed and fold."""
        runs = [] if isinstance(self.found, Gap) else self.found.runs
        return sorted(runs, key=lambda run: (run.record["seed"], run.record["fold"]))

    def cell(self, measure: str, published: str = "", digits: int = 3) -> Cell:
        if isinstance(self.found, Gap):
            return Cell(gap=self.found, published=published)
        values = self.found.per_seed(measure)
        runs = [
            run for run in self.runs if run.record["seed"] in values
        ]  # others had too few cells
        return Cell.of(values.values(), runs, digits, published)

    def label(self, text: str) -> Cell:
        """A row's name, with what its model lacked as a footnote."""
        records = [run.record for run in self.runs]
        notes = [
            f"{topic.replace('_', ' ').capitalize()}: {note.rstrip('.')}."
            for topic, note in (records[0]["notes"] if records else {}).items()
            if all(record["notes"].get(topic) == note for record in records)
            and topic not in LOOKUPS
        ]
        return Cell(text, note=" ".join(notes))


@dataclass(frozen=True)
class Data:
    """The experiments on one prepared cohort, oldest first. There may be none."""

    name: str
    fingerprint: str = ""
    experiments: Sequence[Experiment] = ()
    unsuited: Sequence[Record] = ()
    sweep: str = ""

    @property
    def record(self) -> Record:
        """That of the latest run."""
        return self.experiments[-1].record if self.experiments else {}

    @property
    def changes(self) -> list[str]:
        changes = self.record.get("changes", {})
        return overrides({k: v for k, v in changes.items() if k.startswith("dataset.")})

    @property
    def label(self) -> str:
        name = " ".join([self.name, *self.changes])
        if not self.experiments:
            return f"{name}, no runs"
        simulated = ", simulated data" * self.record["simulated"]
        return f"{name}{simulated}, fingerprint {self.fingerprint[:8]}"

    def filled_by(self, sweep: str) -> Data:
        """The same, with this sweep in the command of each missing cell."""
        return replace(self, sweep=sweep)

    def pick(
        self,
        model: str,
        settings: Settings | None = None,
        *,
        split: str = SPLIT,
        holdout: str = "pairs",
    ) -> Pick:
        """The newest experiment that has these dotted settings, and defaults for all others."""
        settings = settings or {}

        def matches(record: Record) -> bool:
            return (
                (record["model"], record["split"], record["holdout"]) == (model, split, holdout)
                and own_changes(record).keys() <= settings.keys()
                and all(_setting(record, key) == value for key, value in settings.items())
            )

        for experiment in reversed(self.experiments):
            if matches(experiment.record):
                return Pick(experiment)
        for record in filter(matches, reversed(self.unsuited)):
            return Pick(Gap(record["reason"].rstrip(".") + "."))
        single = {"model": model, **settings, "split": split, "holdout": holdout, "seed": "0..9"}
        return Pick(Gap("No runs.", self.command({"sweep": self.sweep} if self.sweep else single)))

    def command(self, settings: Settings) -> str:
        path = _setting(self.record, "dataset.path")
        dataset = [f"dataset={self.name}", *self.changes, *[f"dataset.path={path}"] * bool(path)]
        return f"{LAUNCH} {shlex.join([*overrides(settings), *dataset])}"


@dataclass(frozen=True)
class Catalogue:
    """The run store, by cohort."""

    cohorts: Sequence[Data]
    """Every cohort that has a run, the most recently used first."""
    main: Data
    """The one that the main paper's tables stand on."""

    @classmethod
    def open(cls, dataset: str | None = None) -> Catalogue:
        """`dataset` is a name, or the start of a fingerprint."""
        grouped = defaultdict(list)
        for experiment in sorted(experiments(stored_runs()), key=lambda e: e.record["finished"]):
            grouped[experiment.record["data"]].append(experiment)
        refused = unsuited()
        cohorts = [
            Data(
                found[-1].record["dataset"], data, found, [r for r in refused if r["data"] == data]
            )
            for data, found in grouped.items()
        ]
        cohorts.sort(key=lambda data: data.record["finished"], reverse=True)
        if dataset is None:
            return cls(cohorts, _best(cohorts))
        named = [data for data in cohorts if data.name == dataset]
        named = named or [data for data in cohorts if data.fingerprint.startswith(dataset)]
        if not named:
            raise unknown("data set in the store", dataset, sorted({d.name for d in cohorts}))
        return cls(cohorts, _fullest(named))

    def named(self, *names: str) -> Data:
        """The cohort of the first of these data sets that has runs, or else an empty one."""
        for name in names:
            if found := [data for data in self.cohorts if data.name == name]:
                return _fullest(found)
        return Data(names[0])


def own_changes(record: Record) -> dict[str, Any]:
    """What was changed of the model and the protocol. The fingerprint covers the data set."""
    changes = record["changes"].items()
    return {k: v for k, v in changes if not k.startswith("dataset.") and k != "threads"}


def _fullest(cohorts: Sequence[Data]) -> Data:
    """Of each recipe its newest cohort, and of those the one with the most experiments."""
    newest: dict[str, Data] = {}
    for data in cohorts:
        newest.setdefault(data.command({}), data)
    return max(newest.values(), key=lambda data: len(data.experiments))


def _best(cohorts: Sequence[Data]) -> Data:
    fitting = [d for d in cohorts if any(e.record["holdout"] == "pairs" for e in d.experiments)]
    paper = [data for data in fitting if data.name == "paper"]
    return _fullest(paper or fitting) if fitting else Data("paper")


def _setting(record: Record, key: str) -> Any:
    return reduce(lambda node, part: (node or {}).get(part), key.split("."), record.get("config"))


def overrides(settings: Settings) -> list[str]:
    return [f"{key}={as_typed(value)}" for key, value in settings.items()]
