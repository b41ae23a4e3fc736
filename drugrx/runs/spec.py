"""Everything that decides a run's result, and so its id."""

from __future__ import annotations

import importlib
import json
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from drugrx.data.cache import open_cohort
from drugrx.data.cohort import Cohort
from drugrx.data.drugs.knowledge import Knowledge
from drugrx.errors import InputError, UnsuitedError
from drugrx.evaluation.assessment import Criterion
from drugrx.evaluation.folds import Fold
from drugrx.evaluation.splits import Protocol, assign
from drugrx.fingerprint import code_fingerprint, digest
from drugrx.models.base import Model
from drugrx.paths import results_dir
from drugrx.runs.protected import is_protected
from drugrx.settings import at_least
from hpcjobs.atomic import write_atomically

LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "torch")


@dataclass(frozen=True, kw_only=True)
class Subset:
    """The part of a cohort that a run uses."""

    cases: int = at_least(0, 0)
    drugs: Literal["all", "mapped"] = "all"
    without: list[str] = field(default_factory=list)
    protected: bool = True

    def of(self, cohort: Cohort, knowledge: Knowledge, seed: int) -> Cohort:
        dropped = list(self.without)
        if not self.protected:
            dropped += filter(is_protected, cohort.attributes + cohort.event_kinds)
        try:
            cohort = cohort.without(dropped) if dropped else cohort
        except InputError as error:
            raise UnsuitedError(f"subset.without: {error}") from error
        if self.drugs == "mapped":
            if not knowledge.smiles:
                why = knowledge.notes.get("structures", "none was looked up")
                raise UnsuitedError(f"No drug has a known structure: {why}")
            cohort = cohort.keep_drugs(cohort.drugs["drug"].isin(knowledge.smiles).to_numpy())
        if self.cases > len(cohort.scored):
            raise UnsuitedError(f"subset.cases={self.cases}, of {len(cohort.scored):,} cases.")
        if 0 < self.cases < len(cohort.scored):
            rng = np.random.default_rng([seed, 1])
            cohort = cohort.scoring_only(rng.permutation(cohort.scored)[: self.cases])
        return cohort


@dataclass(frozen=True, kw_only=True)
class Spec:
    data: str
    """The fingerprint of a prepared cohort."""
    knowledge: str
    subset: Subset
    protocol: Protocol
    criterion: Criterion
    model: dict[str, Any]
    """`_target_` and every setting."""
    threads: int

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Spec:
        nested = {"subset": Subset(**fields["subset"]), "protocol": Protocol(**fields["protocol"])}
        return cls(**{**fields, **nested})

    @property
    def code(self) -> str:
        module = model_class(self.model["_target_"]).__module__
        return code_fingerprint("drugrx.runs.compute", module)

    @property
    def experiment(self) -> str:
        """Shared by the seeds and folds of one setting, and by nothing else."""
        setting = asdict(self)
        del setting["protocol"]["seed"], setting["protocol"]["fold"]
        series = {name: number.split(".")[:2] for name, number in library_versions().items()}
        return digest([setting, self.code, series])

    def new_model(self) -> Model:
        return new_model(self.model)

    def open(self) -> tuple[Cohort, Fold]:
        knowledge = Knowledge(
            **json.loads((results_dir() / "knowledge" / self.knowledge).read_text())
        )
        cohort = self.subset.of(open_cohort(self.data), knowledge, self.protocol.seed)
        return cohort, Fold.of(cohort, assign(cohort, self.protocol), knowledge)


def run_id(experiment: str, seed: int, fold: int) -> str:
    return digest([experiment, seed, fold])


def keep_knowledge(knowledge: Knowledge) -> str:
    """Store it for the workers, which then need neither the user's files nor the lookup."""
    path = results_dir() / "knowledge" / digest(vars(knowledge))
    if not path.exists():
        write_atomically(path, json.dumps(vars(knowledge)))
    return path.name


def model_class(target: str) -> type[Model]:
    module, _, name = target.rpartition(".")
    return getattr(importlib.import_module(module), name)


def new_model(config: dict[str, Any]) -> Model:
    settings = {key: value for key, value in config.items() if key != "_target_"}
    return model_class(config["_target_"])(**settings)


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
