"""From composed configs to checked jobs, before any training."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from drugrx.data.cache import open_cohort, prepare_cohort
from drugrx.data.cohort import About
from drugrx.data.drugs.lookup import Lookup
from drugrx.data.source import Source
from drugrx.errors import UnsuitedError
from drugrx.evaluation.assessment import Criterion
from drugrx.evaluation.splits import FOLDS, Holdout, Protocol, split_name
from drugrx.models.base import Model
from drugrx.runs.planning.config import Point, build
from drugrx.runs.spec import Spec, Subset, keep_knowledge, run_id
from drugrx.runs.store import keep_unsuited, runs_dir
from drugrx.runs.summary import setting_label
from drugrx.runs.wandb.mirror import WandbSettings
from drugrx.settings import at_least, positive
from hpcjobs.job import Job

SECTIONS = ("dataset", "model", "cluster", "subset", "knowledge", "wandb")
DECIDING = ("dataset.", "model.", "subset.", "threshold", "threads")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The top-level values of a config."""

    sweep: None = None
    split: str | int
    holdout: Holdout | None
    seed: int = at_least(0, 0)
    threshold: Criterion | None
    device: Literal["auto", "cpu", "cuda"]
    threads: int = positive(1)
    checkpoint_seconds: float = at_least(0, 120.0)
    report: bool

    @classmethod
    def of(cls, point: Point) -> "Options":
        return build({k: v for k, v in point.config.items() if k not in SECTIONS}, cls, "")


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    unsuited: dict[str, str] = field(default_factory=dict)
    """Why each setting that is left out cannot work."""
    imports: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=lambda: {"drugrx", "hpcjobs"})


@dataclass(frozen=True)
class _Planned:
    point: Point
    spec: Spec
    header: dict[str, Any]


def plan(points: Sequence[Point], prepare: Callable[[Source], str] = prepare_cohort) -> Plan:
    for point in points:  # every typing error shows before any data is read
        split_name(Options.of(point).split)
        for key, kind in _KINDS.items():
            build(point.config[key], kind, key)
    cohorts = _Cohorts(prepare)
    by_fold: dict[str, dict[str, list[_Planned]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        planned = _planned(point, cohorts)
        spec = planned.spec
        shared = (
            spec.data,
            spec.knowledge,
            spec.subset,
            spec.protocol.split,
            spec.protocol.holdout,
        )
        by_fold[repr(shared)][planned.header["experiment"]].append(planned)

    result = Plan()
    for experiments in by_fold.values():
        task = None
        for runs in experiments.values():
            first, jobs = runs[0], [job for planned in runs for job in _jobs(planned)]
            if not all((runs_dir() / job.id).exists() for job in jobs):
                model = first.spec.new_model()
                try:
                    task = task or first.spec.open()[1].task
                    model.check(task)
                except UnsuitedError as error:
                    result.unsuited[setting_label(first.header)] = str(error)
                    keep_unsuited(first.header | {"data": first.spec.data, "reason": str(error)})
                    continue
                result.imports |= {type(model).__module__, *model.imports}
                result.packages.add(type(model).__module__.partition(".")[0])
            result.jobs += jobs
    result.jobs = list({job.id: job for job in result.jobs}.values())
    return result


_KINDS: dict[str, Any] = {
    "dataset": Source,
    "model": Model,
    "subset": Subset,
    "knowledge": Lookup,
    "wandb": WandbSettings,
}


class _Cohorts:
    """Prepares each data set, and looks up its drugs, once for the whole sweep."""

    def __init__(self, prepare: Callable[[Source], str]) -> None:
        self.prepare = prepare
        self.prepared: dict[str, tuple[str, About, Any]] = {}
        self.looked_up: dict[str, str] = {}

    def of(self, point: Point, structures: bool) -> tuple[str, About, str]:
        dataset, lookup = point.config["dataset"], point.config["knowledge"]
        if (key := repr(dataset)) not in self.prepared:
            data = self.prepare(build(dataset, _KINDS["dataset"], "dataset"))
            cohort = open_cohort(data)
            self.prepared[key] = data, cohort.about, cohort.drugs
        data, about, drugs = self.prepared[key]
        if (key := repr((data, lookup, structures))) not in self.looked_up:
            knowledge = build(lookup, Lookup, "knowledge").find(drugs, structures=structures)
            self.looked_up[key] = keep_knowledge(knowledge)
        return data, about, self.looked_up[key]


def _planned(point: Point, cohorts: _Cohorts) -> _Planned:
    config, options = point.config, Options.of(point)
    model, subset = (build(config[key], _KINDS[key], key) for key in ("model", "subset"))
    data, about, knowledge = cohorts.of(point, model.needs_structures or subset.drugs == "mapped")
    holdout = options.holdout or about.holdout
    usual: Criterion = "f1" if about.holdout == "pairs" else "f1_per_drug"
    spec = Spec(
        data=data,
        knowledge=knowledge,
        subset=subset,
        protocol=Protocol(split=split_name(options.split), holdout=holdout, seed=options.seed),
        criterion=options.threshold or ("accuracy" if holdout == "pairs" else usual),
        model={"_target_": config["model"]["_target_"], **asdict(model)},
        threads=options.threads,
    )
    changes = {
        key: value
        for key, value in point.changes.items()
        if key.startswith(DECIDING) and not key.endswith(("path", "url"))
    }
    header = {
        "experiment": spec.experiment,
        "dataset": point.names["dataset"],
        "model": point.names["model"],
        "changes": changes,
        "variant": " ".join(f"{key}={as_typed(value)}" for key, value in changes.items()),
        "split": spec.protocol.split,
        "holdout": holdout,
        "seed": options.seed,
        "simulated": about.simulated,
        "target": about.target,
        "config": {k: v for k, v in config.items() if k not in ("cluster", "wandb", "sweep")},
    }
    return _Planned(point, spec, header)


def _jobs(planned: _Planned) -> list[Job]:
    point, spec, options = planned.point, planned.spec, Options.of(planned.point)
    uses_gpu = build(point.config["model"], _KINDS["model"], "model").uses_gpu
    jobs, folded = [], spec.protocol.split == "5fold"
    for fold in range(FOLDS if folded else 1):
        header = {"id": run_id(planned.header["experiment"], options.seed, fold), "fold": fold}
        fields = asdict(spec)
        fields["protocol"]["fold"] = fold
        payload = {
            "spec": fields,
            "header": header | planned.header,
            "device": options.device if uses_gpu else "cpu",
            "checkpoint_seconds": options.checkpoint_seconds,
            "wandb": point.config["wandb"],
        }
        label = f"{setting_label(planned.header)} seed={options.seed}" + folded * f" fold {fold}"
        gpu = payload["device"] != "cpu"
        jobs.append(Job(str(header["id"]), label, payload, gpu, options.threads, spec.data))
    return jobs


def as_typed(value: object) -> str:
    """As it is written on the command line."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace('"', "")
