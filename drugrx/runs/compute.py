"""One run, from its spec to its folder in the store."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from drugrx.evaluation.assessment import assess
from drugrx.evaluation.recommendation import recommendation_rates
from drugrx.evaluation.splits import SPLITS
from drugrx.models.base import Model, Session
from drugrx.runs import store
from drugrx.runs.predictions import write_predictions
from drugrx.runs.spec import Spec, library_versions
from hpcjobs.atomic import atomic_folder


def compute(
    spec: Spec,
    header: dict[str, Any],
    session: Session,
    derive: Callable[..., None] = lambda *_: None,
) -> store.Run:
    """Fit, score and store. `header` holds the run's id and the names that it goes by."""
    cohort, fold = spec.open()
    task, model = fold.task, spec.new_model()
    model.check(task)
    started = time.perf_counter()
    model.fit(task, session)
    fit_seconds = time.perf_counter() - started

    val = _checked(model, model.score(task.val.records))
    test = _checked(model, model.score(fold.test.records)) if task.hides_rows else val
    assessment = assess(fold, val, test, spec.criterion)
    assessment.metrics.update(recommendation_rates(cohort, fold, test, assessment.threshold))
    record = {
        "format": store.FORMAT,
        **header,
        "spec": asdict(spec),
        "data": spec.data,
        "code": spec.code,
        "versions": {"drugrx": version("drugrx"), **library_versions()},
        "device": session.device,
        "fit_seconds": fit_seconds,
        "finished": datetime.now(UTC).isoformat(),
        "size": {"cases": len(cohort.scored), "drugs": len(cohort.drugs)},
        "notes": task.schema.knowledge.notes | session.notes,
        **vars(assessment),
        "history": {key: [row[key] for row in session.history] for key in _keys(session.history)},
    }
    path = store.runs_dir() / header["id"]
    with atomic_folder(path) as folder:
        write_predictions(folder / store.PREDICTIONS, cohort, fold, val, test)
        task.schema.save(folder / store.SCHEMA)
        derive(folder, cohort, fold, model, SPLITS[spec.protocol.split])
        (folder / store.MODEL).mkdir()
        model.save(folder / store.MODEL)
        (folder / store.RECORD).write_text(json.dumps(record))
    return store.Run(path, record)


def _checked(model: Model, scores: np.ndarray) -> np.ndarray:
    if not 0 <= scores.min() <= scores.max() <= 1:  # false for NaN too
        raise ValueError(f"{type(model).__name__} gave scores that are not probabilities.")
    return scores


def _keys(rows: list[dict[str, float]]) -> list[str]:
    return list(rows[0]) if rows else []
