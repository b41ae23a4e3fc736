"""Stores of any size: the launcher's own plan, filled with copies of a few real results."""

import copy
import json
import random
import shutil
from datetime import UTC, datetime

from drugrx.runs.planning.config import points
from drugrx.runs.planning.plan import plan
from drugrx.runs.store import PREDICTIONS, RECORD, Run, runs_dir

RATES = ("auc_roc", "auc_pr", "f1_macro", "f1_weighted", "accuracy", "ap_all")


def fill(overrides, templates, **shifts):
    """Store a made-up run for each job that lacks one, from the template with its holdout."""
    by_holdout = {run.record["holdout"]: run for run in templates}
    made = []
    for job in plan(points(overrides)).jobs:
        if (path := runs_dir() / job.id).exists():
            continue
        template = by_holdout[job.payload["header"]["holdout"]]
        record = copy.deepcopy(template.record) | job.payload["header"]
        record |= {"spec": job.payload["spec"], "data": job.payload["spec"]["data"]}
        record["finished"] = datetime.now(UTC).isoformat()
        # The noise depends on the setting alone, since ids change with the code.
        noise = random.Random(job.label)
        for name in RATES:
            record["metrics"][name] += shifts.get(name, 0) + noise.gauss(0, 0.002)
        path.mkdir(parents=True)
        shutil.copy(template.path / PREDICTIONS, path)
        (path / RECORD).write_text(json.dumps(record))
        made.append(Run(path, record))
    return made


def rewrite(run, **fields):
    (run.path / RECORD).write_text(json.dumps(run.record | fields))
