"""Everything that W&B is told. What is not picked here does not leave the machine."""

import re
from collections.abc import Iterator
from typing import Any

from drugrx.runs.record import RunHeader
from drugrx.runs.store import Run

SUPERSEDED = "superseded"
TABLES = {
    "confusion": ["actual", "predicted yes", "predicted no"],
    "per_drug": ["drug", "name", "tp", "fp", "tn", "fn", "auc"],
}
CURVES = {"recall": "pr/recall", "precision": "pr/precision", "fpr": "roc/fpr", "tpr": "roc/tpr"}

_FACTS = ("model", "split", "holdout", "seed", "fold", "simulated", "target")
_NOT_ABOUT_THE_RESULT = ("cluster", "wandb", "report", "checkpoint_seconds")
_WORD = re.compile(r"[\w-]{1,40}")
_PLACE = re.compile(r"path|file|dir(?!ect)|folder|url", re.IGNORECASE)


def describe(header: RunHeader, superseded: bool = False) -> dict[str, Any]:
    """The arguments of `wandb.init` that name and group a run."""
    settings = dict(_shareable(header.config))
    # A value that stays behind still makes a variant, which must not pass for the default.
    changed = (key for key in header.changes if key in settings or not key.startswith("dataset."))
    variant = " ".join(f"{key.removeprefix('model.')}={settings.get(key, '…')}" for key in changed)
    dataset = header.dataset + (" (simulated)" if header.simulated else "")
    setting = " ".join(filter(None, [header.model, variant]))[:60]
    group = f"{setting}, {header.split}, {header.holdout}, {dataset}"[:115]
    # The dashboard cannot address a key that holds a dot.
    config = {key.replace(".", "_"): value for key, value in settings.items()}
    config |= {key: getattr(header, key) for key in _FACTS}
    config |= {"experiment": header.experiment_id, "dataset": dataset, "variant": variant}
    return {
        "id": header.id,
        "name": f"{setting}, {dataset}"[:100] + f", seed {header.seed}, fold {header.fold}",
        "group": f"{group} [{header.experiment_id[:8]}]",
        "tags": ["simulated"] * header.simulated + [SUPERSEDED] * superseded,
        "config": config,
    }


def _shareable(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Numbers, switches and single words. A data set's text and lists can name files, columns
    and patients, so they stay behind."""
    for name, value in config.items():
        key = f"{prefix}{name}"
        if key in _NOT_ABOUT_THE_RESULT or (_PLACE.search(str(name)) and type(value) is not bool):
            continue
        of_data = key.startswith("dataset.")
        if isinstance(value, dict):
            if not of_data:
                yield from _shareable(value, f"{key}.")
        elif isinstance(value, int | float):
            yield key, value
        elif not of_data:
            items = value if isinstance(value, list) else [value]
            if value is not None and all(_WORD.fullmatch(str(item)) for item in items):
                yield key, value


def results_of(run: Run) -> dict[str, Any]:
    from drugrx.runs.wandb.counts import shareable  # heavy, and a launch never needs it

    safe, rows = shareable(run), {}
    if safe.per_drug:
        tp, fp, tn, fn = (safe.metrics.get(name) for name in ("tp", "fp", "tn", "fn"))
        rows["confusion"] = [["yes", tp, fn], ["no", fp, tn]]
        rows["per_drug"] = [[row[key] for key in TABLES["per_drug"]] for row in safe.per_drug]
    return {
        "epochs": _rows(run.record.history),
        "curves": _rows({shown: safe.curves.get(key, []) for key, shown in CURVES.items()}),
        "summary": safe.metrics | {"fit_seconds": run.fit_seconds},
        "tables": {key: {"columns": TABLES[key], "data": data} for key, data in rows.items()},
        "provenance": provenance_of(run),
        "counted": safe.counted,
    }


def provenance_of(run: Run) -> dict[str, Any]:
    return {key: getattr(run.record, key) for key in ("data", "code", "device", "versions")}


def _rows(columns: dict[str, Any]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
