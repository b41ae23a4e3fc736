"""One stored run's assessment, from its scores and today's measures."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from drugrx.data.cache import open_cohort
from drugrx.errors import InputError
from drugrx.evaluation.assessment import doctors_choices
from drugrx.evaluation.measures import Assessment, Trial
from drugrx.evaluation.metrics import choose_threshold
from drugrx.evaluation.schema import Schema
from drugrx.evaluation.sets import choose_sets
from drugrx.evaluation.signatures import signatures
from drugrx.runs import format1
from drugrx.runs.predictions import PartCells, read_all_pairs
from drugrx.runs.store import SCHEMA, Run, read_json

_cohort = lru_cache(1)(open_cohort)


def reassessed(folder: str) -> Assessment | InputError:
    """Where scores are gone, a stored value stays only if today's code would still give it."""
    try:
        run = Run.open(folder)
        then, stored = run.record.signatures or format1.SIGNATURES[run.kind], run.assessment
    except InputError as error:
        return error
    same = {name for name, now in signatures(run.kind).items() if then.get(name) == now}
    valid = {name: value for name, value in stored.metrics.items() if name in same}
    try:
        fresh = Assessment.of(_stored_trial(run))
    except InputError as error:
        if same >= {"threshold", "curves", "reliability", "per_drug"}:
            return replace(stored, metrics=valid, sets=stored.sets if "sets" in same else {})
        return InputError(f"{error} The measures have changed, so its run cannot be shown.")
    aucs = stored.per_drug["auc"] if "per_drug" in same else [None] * len(stored.threshold)
    return replace(fresh, metrics=valid | fresh.metrics, per_drug={"auc": aucs} | fresh.per_drug)


def _stored_trial(run: Run) -> Trial:
    schema, record = read_json(run.path / SCHEMA, Schema), run.record
    val, whole_cases = run.cells("val").scored(), record.holdout != "pairs"
    threshold = choose_threshold(val, record.spec["criterion"])
    sets = choose_sets(val) if whole_cases else {}
    del val  # it is as large as the test cells
    test = run.cells("test")
    return Trial(
        schema=schema,
        cells=test.scored(),
        threshold=threshold,
        sets=sets,
        whole_cases=whole_cases,
        train_positives=run.assessment.per_drug["train_positives"],
        all_pairs=None if whole_cases else read_all_pairs(run.id, schema.n_drugs),
        prescribed=_prescribed(run, test) if schema.preference else None,
    )


def _prescribed(run: Run, test: PartCells) -> np.ndarray | None:
    try:
        cohort = _cohort(run.data)
    except InputError:
        return None
    choices = doctors_choices(cohort, test.case_rows(cohort))
    return None if choices is None else choices[:, test.drug_rows(cohort)]
